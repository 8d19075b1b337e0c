#include "experiments/tune.h"

#include <algorithm>
#include <map>

#include "compiler/text/printer.h"

namespace ptolab {
namespace {

constexpr int kResultsVersion = 1;

template <class T>
std::vector<T> fixed_or(const std::optional<T>& fixed, std::vector<T> open) {
  return fixed ? std::vector<T>{*fixed} : open;
}

std::vector<CompileOptions> search_space(const Kernel& kernel, const CompileOptions& fixed) {
  std::vector<SyncMode> syncs{SyncMode::Minimal, SyncMode::Pairwise, SyncMode::Barrier};
  std::vector<MemoryMode> memories{MemoryMode::Spread, MemoryMode::Compact};
  if (!fixed.automatic && is_synchronised(kernel)) syncs.insert(syncs.begin(), SyncMode::Keep);
  if (!fixed.automatic && has_addresses(kernel)) memories.insert(memories.begin(), MemoryMode::Keep);
  const bool has_loop = any_op(kernel, [](const Op& op) { return op.code() == OpCode::For; });

  std::vector<CompileOptions> space;
  for (const SyncMode sync : fixed_or(fixed.sync, syncs)) {
    for (const MemoryMode memory : fixed_or(fixed.memory, memories)) {
      for (const int buffers : fixed_or(fixed.buffers, {1, 2, 3, kAutoBuffers})) {
        // More slots need new addresses, and are of no use under flags that do not know of them.
        const bool can_gain = has_loop && memory != MemoryMode::Keep && sync == SyncMode::Minimal;
        if (fixed.buffers ? buffers != 1 && memory == MemoryMode::Keep && !fixed.memory
                          : buffers != 1 && !can_gain)
          continue;
        space.push_back(
            {sync, memory, buffers, fixed.automatic || memory != MemoryMode::Keep, fixed.event_ids});
      }
    }
  }
  return space;
}

class Tuner {
 public:
  Tuner(const RunRequest& request, Device& device) : request_(request), device_(device) {}

  void attempt(const KernelSource& source, const CompileOptions& options) {
    Candidate candidate{source.path, resolve_choices(source.kernel, options)};
    std::optional<Compiled> compiled;
    try {
      compiled = compile(source.kernel, source.chip, options);
      require_valid_addresses(compiled->kernel, source.chip);
    } catch (const InputError& error) {
      candidate.rejected_because = error.what();
      return tuning_.rejected.push_back(candidate);
    }
    candidate.sites = count_sync_sites(compiled->kernel);
    // Different choices often give the same kernel.
    const auto [entry, added] =
        results_.try_emplace({print_module(to_module(compiled->kernel)), options.sync == SyncMode::Ideal});
    if (added)
      entry->second = source.locating_errors([&] { return device_.run(*compiled, source.chip, request_); });
    const RunResult& result = entry->second;
    candidate.source = result.source;
    tuning_.does_work = tuning_.does_work || result.tile_ops_executed > 0 || result.wrote_global;
    if (result.timing) {
      candidate.time_us = result.timing->time_us;
      return tuning_.ranked.push_back(candidate);
    }
    const Finding& first = result.findings.front();
    candidate.rejected_because =
        fmt::format("{} on line {}: {}", kFaultKindNames[first.kind], first.line, first.message);
    tuning_.any_faulty = true;
    tuning_.rejected.push_back(candidate);
  }

  Tuning finish() {
    std::stable_sort(tuning_.ranked.begin(), tuning_.ranked.end(),
                     [](const Candidate& a, const Candidate& b) { return a.time_us < b.time_us; });
    return std::move(tuning_);
  }

 private:
  const RunRequest& request_;
  Device& device_;
  Tuning tuning_;
  std::map<std::pair<std::string, bool>, RunResult> results_;
};

void require_same_signature(const KernelSource& first, const KernelSource& rival) {
  const std::vector<KernelParameter>& ours = first.kernel.parameters;
  const std::vector<KernelParameter>& theirs = rival.kernel.parameters;
  if (!std::equal(ours.begin(), ours.end(), theirs.begin(), theirs.end(),
                  [](const KernelParameter& a, const KernelParameter& b) { return a.type == b.type; }))
    fail("{} cannot be a rival of {}: their arguments differ in number or type", rival.path, first.path);
  if (first.chip.name != rival.chip.name)
    fail("{} is for {}, but {} for {}; name one with --chip", first.path, first.chip.name, rival.path,
         rival.chip.name);
}

/// Quoted, and with a mark ahead of anything that a spreadsheet would run as a formula.
std::string csv_text(std::string_view text) {
  std::string field = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

}  // namespace

Tuning tune(const std::vector<KernelSource>& sources, const CompileOptions& fixed, const RunRequest& request,
            Device& device) {
  for (const KernelSource& rival : sources) require_same_signature(sources[0], rival);
  Tuner tuner(request, device);
  for (const CompileOptions& options : search_space(sources[0].kernel, fixed))
    tuner.attempt(sources[0], options);
  for (size_t i = 1; i < sources.size(); ++i) tuner.attempt(sources[i], {});
  return tuner.finish();
}

std::string to_csv(const Tuning& tuning, const Chip& chip, std::string_view model) {
  std::string csv =
      "format_version,rank,file,chip,model,sync,memory,buffers,set_flag_sites,barrier_sites,time_us,source,"
      "rejected_because\n";
  size_t rank = 0;
  for (const std::vector<Candidate>* list : {&tuning.ranked, &tuning.rejected}) {
    for (const Candidate& candidate : *list) {
      const bool timed = candidate.rejected_because.empty();
      const Choices& choices = candidate.choices;
      csv += fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},{}\n", kResultsVersion,
                         timed ? std::to_string(++rank) : "", csv_text(candidate.file), csv_text(chip.name),
                         csv_text(model), kSyncModeNames[choices.sync], kMemoryModeNames[choices.memory],
                         buffers_name(choices.buffers), candidate.sites.sets, candidate.sites.barriers,
                         timed ? fmt::format("{}", candidate.time_us) : "",
                         kTimeSourceNames[candidate.source], csv_text(candidate.rejected_because));
    }
  }
  return csv;
}

}  // namespace ptolab
