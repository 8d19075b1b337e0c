// The bytes of GM that one launch reads and writes.
#pragma once

#include <map>

#include "hw/device/device.h"

namespace ptolab {

/// Takes memory only near the bytes that it has.
class ByteSet {
 public:
  void add(int64_t begin, int64_t end);
  bool includes(const ByteSet& other) const;
  bool empty() const { return pages_.empty(); }
  std::string hash() const;
  /// A byte for each of a tensor's first elements, which is 1 if the set has the element's first byte.
  std::string elements(Element element, size_t count) const;

 private:
  static constexpr int64_t kWordBytes = 64, kPageWords = 64, kPageBytes = kWordBytes * kPageWords;

  std::map<int64_t, std::array<uint64_t, kPageWords>> pages_;
};

struct Footprint {
  std::vector<ByteSet> read, written;  ///< By parameter. An atomic add only writes.
  /// A hash of the ops that were executed, with their sizes and places in GM. It is blind to their order, to
  /// names, to flags and to where tiles lie.
  uint64_t work = 0;
};

/// Of a .pto kernel's task. Throws InputError as a run does.
Footprint footprint_of(const Task& task, const Chip& chip, const RunRequest& request);

}  // namespace ptolab
