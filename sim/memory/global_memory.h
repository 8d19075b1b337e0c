#pragma once

#include <unordered_map>

#include "compiler/ir/kernel.h"
#include "sim/arguments.h"

namespace ptolab {

/// The GM of one run: a buffer for each parameter, and more for FIFO slots. Arguments are left untouched,
/// and a page takes memory only once it is used. Outside a buffer, reads give zeros and writes are dropped.
class GlobalMemory {
 public:
  GlobalMemory(const Kernel& kernel, const Arguments& arguments, int64_t byte_limit);

  void read(int buffer, int64_t offset, int64_t size, char* into);
  void write(int buffer, int64_t offset, int64_t size, const char* from);
  Word read_element(int buffer, int64_t offset, Element element);

  /// The size that was given, by contents or as Argument::room. Any other buffer is as large as its views
  /// say.
  std::optional<int64_t> given_bytes(int buffer) const;
  /// Records that the buffer holds at least `end` bytes, seen as a dense array of `shape` if that is known.
  void note_extent(int buffer, int64_t end, std::span<const int64_t> shape = {});

  /// Says that contents() will be asked for, so that a buffer too large for that is refused at its first
  /// view.
  void mark_wanted(int buffer) { buffer_at(buffer).wanted = true; }
  /// What the buffer holds now, in the shape that it was given in or else that of its largest view.
  Tensor contents(int buffer);
  /// The same, as it was before the run.
  Tensor starting_contents(int buffer);

 private:
  struct Buffer {
    Element element = Element::U8;
    const Argument* argument = nullptr;
    int64_t extent = 0;
    bool wanted = false;
    std::vector<int64_t> shape;
    std::unordered_map<int64_t, std::unique_ptr<char[]>> pages;
  };

  Buffer& buffer_at(int index);
  char* page(Buffer& buffer, int64_t number);
  static void initial_bytes(const Buffer& buffer, int64_t offset, int64_t size, char* into);
  void charge(int64_t bytes) const;

  std::vector<Buffer> buffers_;
  int64_t byte_limit_;
  int64_t bytes_used_ = 0;
};

}  // namespace ptolab
