#include "hw/ascend/bench.h"

#include <dlfcn.h>

#include <algorithm>
#include <cmath>

#include "compiler/emit/cpp.h"
#include "hw/ascend/card_chip.h"
#include "hw/ascend/output_check.h"
#include "hw/ascend/source_launch.h"

namespace ptolab {
namespace {

/// With a warm L2, an event pair spans about this long, so that its own cost counts for little.
constexpr double kSampleUs = 1000;
constexpr double kMostLaunchesPerSample = 50;
/// Writing this many times the size of L2 is taken to leave nothing of the tensors in it.
constexpr int64_t kFlushFactor = 2;

const char* launcher_name(const PlanLaunch& launch) {
  return launch.code.user ? kSourceLauncherName : kPackedLauncherName;
}

void* library_at(const std::string& path, const char* launcher) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr || dlsym(library, launcher) == nullptr)
    throw KernelBuildError(fmt::format("cannot load what bisheng built: {}", dlerror()));
  return library;
}

}  // namespace

LoadedKernel::LoadedKernel(const Cann& cann, Card& card, const PlanLaunch& launch)
    : library_(library_at(build_kernel_library(cann, card.facts().arch, launch.code), launcher_name(launch))),
      launcher_(dlsym(library_, launcher_name(launch))),
      launcher_past_l2_(dlsym(library_, fmt::format("{}{}", launcher_name(launch), kPastL2).c_str())),
      card_(&card),
      sync_address_(launch.needs_sync_address && card.facts().arch == Arch::A2A3 ? card.sync_address()
                                                                                 : nullptr),
      cache_offset_(launcher_past_l2_ == nullptr ? 0 : card.cache_offset()),
      blocks_(launch.blocks) {}

void LoadedKernel::enqueue(const std::vector<uint64_t>& words) const {
  if (launcher_past_l2_ != nullptr)
    return reinterpret_cast<PackedLauncherPastL2>(launcher_past_l2_)(
        blocks_, card_->use_stream(), sync_address_, cache_offset_, words.data());
  reinterpret_cast<PackedLauncher>(launcher_)(blocks_, card_->use_stream(), sync_address_, words.data());
}

Bench::Bench(const Cann& cann, Card& card, const LaunchPlan& plan) : cann_(cann), card_(card), plan_(plan) {
  card.require_arch(plan.arch, plan.chip);
  require_card_is_chip(card.facts(), plan);
  card.limit_kernels(plan.options.timeout_s);
  for (const PlanBuffer& buffer : plan.buffers) addresses_.push_back(card.allocate(buffer.bytes));
}

Bench::~Bench() {
  for (void* address : addresses_) card_.release(address);
  card_.release(flush_buffer_);
}

Bench::Loaded& Bench::load(size_t variant) {
  if (const auto found = loaded_.find(variant); found != loaded_.end()) return found->second;
  Loaded loaded{.needs_restoring = plan_.variants.at(variant).needs_restoring};
  for (const PlanLaunch& launch : plan_.variants[variant].launches) {
    std::vector<uint64_t> words;
    for (const PlanWord& word : launch.words)
      words.push_back(word.buffer ? reinterpret_cast<uint64_t>(addresses_[*word.buffer]) : word.bits);
    loaded.launches.emplace_back(LoadedKernel(cann_, card_, launch), std::move(words));
  }
  return loaded_[variant] = std::move(loaded);
}

void Bench::reset_buffers() {
  for (size_t i = 0; i < addresses_.size(); ++i) {
    const PlanBuffer& buffer = plan_.buffers[i];
    card_.fill(addresses_[i], buffer.bytes, buffer.initial ? std::string_view(*buffer.initial) : "");
  }
  has_arguments_ = true;
}

void Bench::enqueue(const Loaded& loaded, int times) {
  for (int i = 0; i < times; ++i)
    for (const auto& [kernel, words] : loaded.launches) kernel.enqueue(words);
}

void Bench::verify(size_t variant) {
  const Loaded& loaded = load(variant);
  reset_buffers();
  enqueue(loaded, 1);
  card_.wait(plan_.options.timeout_s);
  for (const auto& [index, expected] : plan_.variants[variant].expected) {
    const PlanBuffer& buffer = plan_.buffers[index];
    const std::optional<std::string> mismatch = describe_mismatch(
        buffer.element, card_.read(addresses_[index], std::ssize(*expected.bytes)), *expected.bytes,
        plan_.options.tolerance, expected.stale ? std::string_view(*expected.stale) : "");
    if (!mismatch) continue;
    // It may have overwritten inputs too.
    has_arguments_ = false;
    throw KernelFault(FaultKind::Wrong, fmt::format("in {}, {}", buffer.name, *mismatch));
  }
}

// There is always one launch, since the first of a process also loads the binary.
void Bench::warm_up(Loaded& loaded) {
  double time_us = 0;
  for (int i = 0; i < std::max(plan_.options.warmups, 1); ++i) {
    if (loaded.needs_restoring) reset_buffers();
    time_us = card_.time([&] { enqueue(loaded, 1); }, plan_.options.timeout_s);
  }
  loaded.launches_per_sample =
      plan_.warm_l2 && !loaded.needs_restoring
          ? static_cast<int>(std::min(std::ceil(kSampleUs / time_us), kMostLaunchesPerSample))
          : 1;
}

double Bench::sample(size_t variant) {
  Loaded& loaded = load(variant);
  if (!has_arguments_) reset_buffers();
  if (loaded.launches_per_sample == 0) warm_up(loaded);
  if (loaded.needs_restoring) reset_buffers();
  // Either of these also keeps the card busy while the host enqueues what is timed.
  if (plan_.warm_l2) {
    enqueue(loaded, 1);
    if (loaded.needs_restoring) {
      card_.wait(plan_.options.timeout_s);
      reset_buffers();
    }
  } else {
    const int64_t bytes =
        kFlushFactor * (card_.facts().l2_bytes > 0 ? card_.facts().l2_bytes : plan_.l2_bytes);
    if (flush_buffer_ == nullptr) flush_buffer_ = card_.allocate(bytes);
    card_.enqueue_clear(flush_buffer_, bytes);
  }
  return card_.time([&] { enqueue(loaded, loaded.launches_per_sample); }, plan_.options.timeout_s) /
         loaded.launches_per_sample;
}

}  // namespace ptolab
