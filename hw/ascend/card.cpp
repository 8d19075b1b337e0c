#include "hw/ascend/card.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "hw/ascend/torch_queue.h"
#include "support/number_in.h"

namespace ptolab {
namespace {

/// For a stream that should be idle already.
constexpr int kLastWaitMs = 10'000;
constexpr int kWaitForEver = -1;
constexpr int kUnsupported = 207000;

/// One aclFinalize undoes every aclInit, so only the last card of a process may call it.
struct RuntimeUsers {
  std::mutex mutex;
  int count = 0;
  bool is_ours = false;
};
RuntimeUsers runtime_users;

int32_t milliseconds_of(double seconds) {
  return static_cast<int32_t>(std::clamp(std::ceil(seconds * 1e3), 1.0, double{INT32_MAX}));
}

std::optional<Arch> arch_of_soc(std::string_view soc) {
  if (soc.starts_with("Ascend910B") || soc.starts_with("Ascend910_93")) return Arch::A2A3;
  if (soc.starts_with("Ascend950")) return Arch::A5;
  return std::nullopt;
}

}  // namespace

Card::Card(const Cann& cann, int id, Role role) : acl_(load_acl(cann)), id_(id) {
  try {
    open(role);
  } catch (...) {
    close();
    throw;
  }
}

void Card::open(Role role) {
  bool is_ours = false;
  {
    const std::scoped_lock lock(runtime_users.mutex);
    if (runtime_users.count == 0) {
      const int code = acl_.init.call(nullptr);
      if (code != 0 && code != Acl::kAlreadyInitialised) throw MissingError(failure(acl_.init.name, code));
      runtime_users.is_ours = code == 0;
    }
    if (role == Role::Guest) runtime_users.is_ours = false;
    ++runtime_users.count;
    counted_ = true;
    is_ours = runtime_users.is_ours;
  }
  uint32_t count = 0;
  call(acl_.device_count, &count);
  if (std::cmp_greater_equal(id_, count))
    throw MissingError(fmt::format(
        "there is no Ascend card {}: the runtime sees {} (ASCEND_RT_VISIBLE_DEVICES may hide some)", id_,
        count));
  if (const std::optional<int> current = current_device(); current != id_) displaced_ = current;
  call(acl_.set_device, id_);
  resets_ = is_ours;
  query();
  void* created = nullptr;
  call(acl_.create_stream, &created);
  stream_ = created;
  for (void*& event : events_) {
    call(acl_.create_event, &created);
    event = created;
  }
}

void Card::query() {
  const char* soc = acl_.soc_name.call();
  facts_.soc = soc == nullptr ? "unnamed" : soc;
  const std::optional<Arch> arch = arch_of_soc(facts_.soc);
  if (!arch)
    throw MissingError(
        fmt::format("card {} is an {}; PTO kernels need an Ascend 910B, 910_93 or 950", id_, facts_.soc));
  facts_.arch = *arch;
  facts_.source = acl_.is_stand_in ? TimeSource::StandIn : TimeSource::Measured;
  const auto ask = [&](int attribute, int old_attribute) {
    int64_t value = 0;
    if (acl_.device_info.call != nullptr && acl_.device_info.call(id_, attribute, &value) == 0) return value;
    return acl_.capability.call != nullptr && acl_.capability.call(id_, old_attribute, &value) == 0 ? value
                                                                                                    : 0;
  };
  facts_.cube_cores = ask(Acl::kCubeCores, Acl::kOldCubeCores);
  facts_.vector_cores = ask(Acl::kVectorCores, Acl::kOldVectorCores);
  facts_.l2_bytes = ask(Acl::kL2Bytes, Acl::kOldL2Bytes);
}

void Card::abort() const {
  if (acl_.abort_stream.call != nullptr) acl_.abort_stream.call(stream_);
}

// A step that fails must not keep the later ones from being tried, so no status is looked at.
void Card::close() noexcept {
  if (stream_ != nullptr) bind();
  if (stream_ != nullptr && !faulted_) {
    faulted_ = acl_.synchronise.call(stream_, kLastWaitMs) != 0;
    if (faulted_) abort();
  }
  // The ordinary calls would wait for a kernel that never ends.
  const auto forcing = [&](const auto& forced, const auto& ordinary) {
    return faulted_ && forced.call != nullptr ? forced.call : ordinary.call;
  };
  const auto destroy_events = [&] {
    for (void*& event : events_)
      if (event != nullptr) acl_.destroy_event.call(std::exchange(event, nullptr));
  };
  if (!faulted_) destroy_events();
  if (stream_ != nullptr) forcing(acl_.force_destroy_stream, acl_.destroy_stream)(stream_);
  destroy_events();
  for (void* memory : allocations_) acl_.free.call(memory);

  const std::scoped_lock lock(runtime_users.mutex);
  const bool last = counted_ && --runtime_users.count == 0;
  if (resets_) (last ? forcing(acl_.force_reset_device, acl_.reset_device) : acl_.reset_device.call)(id_);
  if (last && runtime_users.is_ours) acl_.finalize.call();
}

std::string Card::failure(const char* function, int code) const {
  const char* said = acl_.recent_error.call != nullptr ? acl_.recent_error.call() : nullptr;
  std::string detail = said == nullptr ? "" : said;
  std::ranges::replace(detail, '\n', ' ');
  return fmt::format("{} failed with {}{}{}", function, describe_acl_error(code), detail.empty() ? "" : ": ",
                     detail);
}

void Card::require_arch(Arch arch, std::string_view chip) const {
  if (arch != facts_.arch)
    fail("the kernel is compiled for {} ({}), but card {} is an {} ({}); name that chip with --chip", chip,
         kArchNames[arch], id_, facts_.soc, kArchNames[facts_.arch]);
}

std::optional<int> Card::current_device() const {
  int32_t bound = -1;
  if (acl_.get_device.call == nullptr || acl_.get_device.call(&bound) != 0) return std::nullopt;
  return bound;
}

std::optional<int> Card::bind() {
  const std::optional<int> current = current_device();
  if (acl_.get_device.call == nullptr || current == id_) return std::nullopt;
  bind_other(id_);
  return current;
}

void* Card::allocate(int64_t bytes) {
  // A transfer moves whole blocks of 32 bytes, and the runtime refuses a size of 0.
  constexpr int64_t kSlack = 64;
  void* memory = nullptr;
  if (const int code = acl_.malloc.call(&memory, bytes + kSlack, Acl::kHugePagesFirst))
    throw MissingError(fmt::format("cannot allocate {} bytes: {}", bytes, failure(acl_.malloc.name, code)));
  return allocations_.emplace_back(memory);
}

void Card::release(void* memory) {
  // Work that has not ended may still use it, and close() frees it then.
  if (!busy_ && std::erase(allocations_, memory) > 0) acl_.free.call(memory);
}

void Card::fill(void* memory, int64_t bytes, std::string_view contents) {
  if (!contents.empty())
    call(acl_.memcpy, memory, bytes, contents.data(), contents.size(), Acl::kHostToDevice);
  if (const int64_t rest = bytes - std::ssize(contents); rest > 0)
    call(acl_.memset, static_cast<char*>(memory) + contents.size(), rest, 0, rest);
}

std::string Card::read(const void* memory, int64_t bytes) {
  std::string contents(bytes, '\0');
  if (bytes > 0) call(acl_.memcpy, contents.data(), bytes, memory, bytes, Acl::kDeviceToHost);
  return contents;
}

void Card::copy(void* to, const void* from, int64_t bytes) {
  call(acl_.memcpy, to, bytes, from, bytes, Acl::kDeviceToDevice);
}

void Card::enqueue_clear(void* memory, int64_t bytes) {
  call(acl_.memset_async, memory, bytes, 0, bytes, use_stream());
}

void Card::require_prefetch() const {
  if (acl_.operate_on_cache.call == nullptr)
    throw MissingError(
        fmt::format("the ACL runtime has no {}, so it cannot rid L2 of written lines for --l2 cold; give "
                    "--l2 dirty, or use a later CANN",
                    acl_.operate_on_cache.name));
}

void Card::enqueue_prefetch(void* memory, int64_t bytes) {
  call(acl_.operate_on_cache, memory, bytes, Acl::kPrefetch, use_stream());
}

void* Card::sync_address() {
  void* address = nullptr;
  if (acl_.sync_address.call != nullptr) {
    call(acl_.sync_address, &address);
    return address;
  }
  if (acl_.old_sync_address.call == nullptr)
    throw MissingError(
        fmt::format("the kernel's cores signal each other, but the runtime has neither {} nor {}",
                    acl_.sync_address.name, acl_.old_sync_address.name));
  uint32_t length = 0;
  call(acl_.old_sync_address, reinterpret_cast<uint64_t*>(&address), &length);
  return address;
}

uint64_t Card::cache_offset() {
  uint64_t offset = 0;
  const int code = acl_.cache_offset.call == nullptr ? kUnsupported : acl_.cache_offset.call(id_, &offset);
  if (code != 0 && code != kUnsupported) throw MissingError(failure(acl_.cache_offset.name, code));
  return code == 0 ? offset : 0;
}

void Card::limit_kernels(double timeout_s) {
  if (!resets_ || acl_.limit_kernels.call == nullptr) return;
  uint64_t granted = 0;
  const int code = acl_.limit_kernels.call(uint64_t{1000} * milliseconds_of(timeout_s), &granted);
  if (code != 0 && code != kUnsupported) throw MissingError(failure(acl_.limit_kernels.name, code));
}

void Card::wait(double timeout_s) {
  const int code = acl_.synchronise.call(stream_, milliseconds_of(timeout_s));
  busy_ = faulted_ = code != 0;
  if (code == 0) return;
  const std::string message = failure(acl_.synchronise.name, code);
  abort();
  if (!is_acl_timeout(code)) throw KernelFault(FaultKind::Crashed, message);
  throw KernelFault(FaultKind::Hung,
                    fmt::format("no end within {} s (--kernel-timeout): {}", timeout_s, message));
}

void Card::wait_for_others() {
  if (acl_.synchronise_device.call == nullptr)
    throw MissingError(fmt::format(
        "the ACL runtime has no {}, so the call cannot follow earlier work; a later CANN is needed",
        acl_.synchronise_device.name));
  finish_torch_work();
  call(acl_.synchronise_device, kWaitForEver);
}

double Card::time(const std::function<void()>& enqueue, double timeout_s) {
  call(acl_.record_event, events_[0], use_stream());
  enqueue();
  call(acl_.record_event, events_[1], stream_);
  wait(timeout_s);
  float milliseconds = 0;
  call(acl_.elapsed_ms, &milliseconds, events_[0], events_[1]);
  if (!std::isfinite(milliseconds) || milliseconds <= 0)
    throw MissingError(fmt::format("{} gave {} ms, which is no time", acl_.elapsed_ms.name, milliseconds));
  return 1e3 * milliseconds;
}

std::optional<int> ascend_card_of(std::string_view device) {
  constexpr std::string_view kPrefix = "ascend:";
  if (device == "ascend") return 0;
  if (!device.starts_with(kPrefix)) return std::nullopt;
  const int id = number_in<int>(device.substr(kPrefix.size())).value_or(-1);
  if (id < 0) fail("--device ascend:N needs a card's number from 0 on, but is '{}'", device);
  return id;
}

}  // namespace ptolab
