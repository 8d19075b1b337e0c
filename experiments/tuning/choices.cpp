#include "experiments/tuning/choices.h"

#include <set>

#include "compiler/driver/tiled_compilation.h"

namespace ptolab {
namespace {

constexpr size_t kRunnersUp = 5;

template <class T>
std::vector<T> fixed_or(const std::optional<T>& fixed, std::vector<T> open) {
  return fixed ? std::vector<T>{*fixed} : open;
}

/// `candidate`, to be compiled with other choices.
Candidate with_choices(Candidate candidate, const CompileOptions& choices) {
  candidate.build.compile = choices;
  candidate.choices = {
      choices.sync.value_or(candidate.choices.sync), choices.memory.value_or(candidate.choices.memory),
      choices.buffers.value_or(candidate.choices.buffers), choices.reorder.value_or(false), choices.lead};
  return {.file = candidate.file,
          .choices = candidate.choices,
          .build = candidate.build,
          .estimate_us = candidate.estimate_us,
          .is_generated = candidate.is_generated};
}

}  // namespace

std::vector<CompileOptions> choice_space(const Kernel* written, const CompileOptions& fixed) {
  std::vector<SyncMode> syncs{SyncMode::Minimal, SyncMode::Pairwise, SyncMode::Barrier};
  std::vector<MemoryMode> memories{MemoryMode::Spread, MemoryMode::Compact};
  const bool may_keep = written != nullptr && !fixed.automatic;
  if (may_keep && !fixed.reorder.value_or(false) && is_synchronised(*written))
    syncs.insert(syncs.begin(), SyncMode::Keep);
  if (may_keep && has_addresses(*written)) memories.insert(memories.begin(), MemoryMode::Keep);
  const bool has_loop =
      written != nullptr && any_op(*written, [](const Op& op) { return op.code() == OpCode::For; });

  std::vector<CompileOptions> space;
  for (const SyncMode sync : fixed_or(fixed.sync, syncs)) {
    for (const MemoryMode memory : fixed_or(fixed.memory, memories)) {
      for (const int buffers : fixed_or(fixed.buffers, {1, 2, 3, kAutoBuffers})) {
        // More slots need new addresses, and are of no use under flags that do not know of them.
        const bool can_gain = has_loop && memory != MemoryMode::Keep && sync == SyncMode::Minimal;
        if (fixed.buffers ? buffers != 1 && memory == MemoryMode::Keep && !fixed.memory
                          : buffers != 1 && !can_gain)
          continue;
        space.push_back({sync, memory, written != nullptr ? buffers : fixed.buffers,
                         fixed.automatic || memory != MemoryMode::Keep, fixed.event_ids, fixed.reorder,
                         fixed.lead});
      }
    }
  }
  // As under --auto, three stated choices are a whole plan. A graph's order is a setting.
  if (written == nullptr || fixed.reorder || (fixed.sync && fixed.memory && fixed.buffers)) return space;
  // They come last, so that the order as written wins a tie.
  for (size_t i = 0, count = space.size(); i < count; ++i) {
    CompileOptions reordered = space[i];
    reordered.reorder = true;
    if (reordered.sync == SyncMode::Minimal || (fixed.sync && fixed.sync != SyncMode::Keep))
      space.push_back(reordered);
  }
  return space;
}

std::vector<CompileOptions> choice_space(const KernelSource& source, const CompileOptions& fixed) {
  std::vector<CompileOptions> space = choice_space(&source.kernel, fixed);
  if (!source.cpp || asks_for_passes(fixed)) return space;
  const Choices written = resolve_choices(source.kernel, {});
  std::erase_if(space, [&](const CompileOptions& each) {
    return each.sync == written.sync && each.memory == written.memory && each.buffers == written.buffers &&
           !each.reorder.value_or(false);
  });
  space.insert(space.begin(), CompileOptions{});
  return space;
}

void vary_choices(std::vector<Attempt>& attempts, const ChoiceSpaceOf& space_of, CandidateRunner& runner,
                  bool check, bool on_every_schedule) {
  const std::vector<size_t> order = fastest_first(attempts);
  if (order.empty()) return;
  std::set<std::string> kernels;
  for (const Attempt& attempt : attempts) kernels.insert(attempt.kernel_hash);
  const auto run = [&](const std::vector<Candidate>& variants) {
    runner.expect(static_cast<int>(variants.size()));
    for (Attempt& attempt : runner.run(variants, check))
      if (attempt.kernel_hash.empty() || kernels.insert(attempt.kernel_hash).second)
        attempts.push_back(std::move(attempt));
  };

  std::vector<Candidate> variants;
  for (size_t rank = 0; rank < (on_every_schedule ? order.size() : 1); ++rank)
    for (const CompileOptions& choices : space_of(attempts[order[rank]].candidate))
      variants.push_back(with_choices(attempts[order[rank]].candidate, choices));
  run(variants);

  const size_t winner = fastest_first(attempts)[0];
  if (on_every_schedule || winner == order[0]) return;
  variants.clear();
  for (size_t rank = 1; rank < std::min(order.size(), kRunnersUp + 1); ++rank)
    variants.push_back(
        with_choices(attempts[order[rank]].candidate, attempts[winner].candidate.build.compile));
  run(variants);
}

}  // namespace ptolab
