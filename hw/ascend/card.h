// One NPU, from aclInit to aclFinalize.
#pragma once

#include <functional>
#include <vector>

#include "hw/ascend/acl.h"
#include "hw/device/measuring.h"
#include "sim/finding.h"

namespace ptolab {

/// A kernel crashed, hung or gave wrong values. After the first two, the card is of no use until reopened.
class KernelFault : public std::runtime_error {
 public:
  KernelFault(FaultKind fault_kind, const std::string& message)
      : std::runtime_error(message), kind(fault_kind) {}
  FaultKind kind;
};

/// A count is 0 if the runtime does not tell it.
struct CardFacts {
  std::string soc;
  Arch arch = Arch::A2A3;
  int64_t cube_cores = 0, vector_cores = 0, l2_bytes = 0;
  TimeSource source = TimeSource::Measured;
};

/// Owns a stream, two events and its allocations, and releases them in the documented order on every path.
/// A call that the runtime refuses throws MissingError.
class Card {
 public:
  /// A guest leaves the device and the runtime up, as does anyone who finds the runtime initialised by
  /// others.
  enum class Role : uint8_t { Owner, Guest };

  Card(const Cann& cann, int id, Role role = Role::Owner);
  Card(const Card&) = delete;
  ~Card() { close(); }

  const CardFacts& facts() const { return facts_; }
  /// Throws InputError if kernels for `chip` cannot run here.
  void require_arch(Arch arch, std::string_view chip) const;
  /// For enqueueing work, which wait() must follow.
  void* use_stream() {
    busy_ = true;
    return stream_;
  }

  /// Makes this the calling thread's device. Returns the one that it had, if that is another.
  std::optional<int> bind();
  /// The other device that the opening thread had, if any.
  std::optional<int> displaced() const { return displaced_; }
  void bind_other(int id) const { acl_.set_device.call(id); }

  void* allocate(int64_t bytes);
  void release(void* memory);
  /// Writes `contents`, and zeros from there up to `bytes`.
  void fill(void* memory, int64_t bytes, std::string_view contents);
  std::string read(const void* memory, int64_t bytes);
  void copy(void* to, const void* from, int64_t bytes);
  void enqueue_clear(void* memory, int64_t bytes);
  /// Throws MissingError unless the runtime can do the next.
  void require_prefetch() const;
  /// Reads those bytes into L2.
  void enqueue_prefetch(void* memory, int64_t bytes);
  /// What the cores of A2 and A3 need to signal each other.
  void* sync_address();
  /// From a tensor to its uncached alias. If the runtime has none it is 0, and loads use the cache.
  uint64_t cache_offset();

  /// Has the card itself end a kernel that takes longer. That limit is the whole process's, so it is left
  /// alone where the runtime is another's.
  void limit_kernels(double timeout_s);
  /// Waits for the stream. Throws KernelFault.
  void wait(double timeout_s);
  /// Waits for every stream, and for what PyTorch has yet to put on one.
  void wait_for_others();
  /// The microseconds that the card spends on what `enqueue` puts on the stream. Throws KernelFault.
  double time(const std::function<void()>& enqueue, double timeout_s);

 private:
  template <class Signature, class... Args>
  void call(const AclFunction<Signature>& function, Args... arguments) const {
    if (const int code = function.call(arguments...)) throw MissingError(failure(function.name, code));
  }
  std::string failure(const char* function, int code) const;
  void open(Role role);
  void query();
  std::optional<int> current_device() const;
  /// After a wait that failed, a kernel may still be running.
  void abort() const;
  void close() noexcept;

  const Acl acl_;
  const int id_;
  CardFacts facts_;
  std::optional<int> displaced_;
  bool counted_ = false;
  bool resets_ = false;
  bool busy_ = false;
  bool faulted_ = false;
  void* stream_ = nullptr;
  std::array<void*, 2> events_{};
  std::vector<void*> allocations_;
};

/// The N of "ascend:N", or 0 for "ascend"; nothing for another device. Throws InputError for a bad N.
std::optional<int> ascend_card_of(std::string_view device);

}  // namespace ptolab
