#include "hw/ascend/bench.h"

#include <dlfcn.h>

#include <algorithm>
#include <cmath>

#include "compiler/emit/cpp.h"
#include "hw/ascend/card_chip.h"
#include "hw/ascend/output_check.h"
#include "hw/ascend/source_launch.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// In a stream, an event pair spans about this long, so that its own cost counts for little.
constexpr double kSampleUs = 1000;
constexpr int64_t kMostLaunchesPerSample = 50;
/// Writing or reading this many times the size of L2 is taken to leave nothing else in it.
constexpr int64_t kFlushFactor = 2;
constexpr int64_t kL2LineBytes = 512;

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

int64_t sets_of_buffers(const LaunchPlan& plan, int64_t l2_bytes) {
  if (plan.conditions.launch == LaunchMode::Single || plan.conditions.l2 == L2State::Warm) return 1;
  // Together they fill at most half of L2, so that the last launch too displaces only lines of the flush.
  const int64_t room = l2_bytes / 2;
  int64_t bytes = 1;
  for (const PlanBuffer& buffer : plan.buffers)
    bytes = std::min(bytes + round_up(buffer.bytes, kL2LineBytes), room + 1);
  return std::clamp<int64_t>(room / bytes, 1, kMostLaunchesPerSample);
}

Bench::Bench(const Cann& cann, Card& card, const LaunchPlan& plan)
    : cann_(cann),
      card_(card),
      plan_(plan),
      l2_bytes_(card.facts().l2_bytes > 0 ? card.facts().l2_bytes : plan.l2_bytes),
      sets_(sets_of_buffers(plan, l2_bytes_)) {
  card.require_arch(plan.arch, plan.chip);
  require_card_is_chip(card.facts(), plan);
  if (plan.conditions.l2 == L2State::Cold) card.require_prefetch();
  card.limit_kernels(plan.options.timeout_s);
  for (std::vector<void*>& set : sets_)
    for (const PlanBuffer& buffer : plan.buffers) set.push_back(card.allocate(buffer.bytes));
}

Bench::~Bench() {
  for (const std::vector<void*>& set : sets_)
    for (void* address : set) card_.release(address);
  card_.release(written_in_flush_);
  card_.release(read_in_flush_);
}

Bench::Loaded& Bench::load(size_t variant) {
  if (const auto found = loaded_.find(variant); found != loaded_.end()) return found->second;
  Loaded loaded{.needs_restoring = plan_.variants.at(variant).needs_restoring};
  for (const PlanLaunch& launch : plan_.variants[variant].launches) {
    std::vector<std::vector<uint64_t>> words(sets_.size());
    for (size_t set = 0; set < sets_.size(); ++set)
      for (const PlanWord& word : launch.words)
        words[set].push_back(word.buffer ? reinterpret_cast<uint64_t>(sets_[set][*word.buffer]) : word.bits);
    loaded.launches.emplace_back(LoadedKernel(cann_, card_, launch), std::move(words));
  }
  return loaded_[variant] = std::move(loaded);
}

void Bench::reset_buffers() {
  for (size_t i = 0; i < plan_.buffers.size(); ++i) {
    const PlanBuffer& buffer = plan_.buffers[i];
    for (const std::vector<void*>& set : sets_)
      card_.fill(set[i], buffer.bytes, buffer.initial ? std::string_view(*buffer.initial) : "");
  }
  has_arguments_ = true;
}

void Bench::enqueue(const Loaded& loaded, int times) {
  for (int i = 0; i < times; ++i)
    for (const auto& [kernel, words] : loaded.launches) kernel.enqueue(words[i % words.size()]);
}

void Bench::verify(size_t variant) {
  const Loaded& loaded = load(variant);
  reset_buffers();
  enqueue(loaded, 1);
  card_.wait(plan_.options.timeout_s);
  for (const auto& [index, expected] : plan_.variants[variant].expected) {
    const PlanBuffer& buffer = plan_.buffers[index];
    const std::optional<std::string> mismatch = describe_mismatch(
        buffer.element, card_.read(addresses()[index], std::ssize(*expected.bytes)), *expected.bytes,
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
  // A launch that needs fresh arguments cannot follow another on the same buffers.
  const bool repeats =
      plan_.conditions == RunConditions{LaunchMode::Stream, L2State::Warm} && !loaded.needs_restoring;
  const auto most = static_cast<double>(repeats ? kMostLaunchesPerSample : std::ssize(sets_));
  loaded.launches_per_sample = static_cast<int>(std::min(std::ceil(kSampleUs / time_us), most));
}

void Bench::enqueue_flush() {
  const int64_t bytes = kFlushFactor * l2_bytes_;
  const bool cleans = plan_.conditions.l2 == L2State::Cold;
  if (written_in_flush_ == nullptr) written_in_flush_ = card_.allocate(bytes);
  if (cleans && read_in_flush_ == nullptr) read_in_flush_ = card_.allocate(bytes);
  card_.enqueue_clear(written_in_flush_, bytes);
  // The writing has also displaced this buffer, so every line of it misses, and sends a written one to HBM.
  if (cleans) card_.enqueue_prefetch(read_in_flush_, bytes);
}

double Bench::sample(size_t variant) {
  Loaded& loaded = load(variant);
  if (!has_arguments_) reset_buffers();
  if (loaded.launches_per_sample == 0) warm_up(loaded);
  if (loaded.needs_restoring) reset_buffers();
  // Either of these also keeps the card busy while the host enqueues what is timed.
  if (plan_.conditions.l2 == L2State::Warm) {
    enqueue(loaded, 1);
    if (loaded.needs_restoring) {
      card_.wait(plan_.options.timeout_s);
      reset_buffers();
    }
  } else {
    enqueue_flush();
  }
  return card_.time([&] { enqueue(loaded, loaded.launches_per_sample); }, plan_.options.timeout_s) /
         loaded.launches_per_sample;
}

}  // namespace ptolab
