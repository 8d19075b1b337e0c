// Searching the ways to compile a .pto kernel, a graph, or the output of an outside generator.
#pragma once

#include <functional>

#include "hw/workload/workload.h"
#include "support/workers.h"

namespace ptolab {

/// The label of the fastest candidate that is the user's C++ as written.
inline constexpr const char* kWrittenLabel = "written";

struct Candidate {
  std::string file;
  Choices choices;  ///< Of its first task.
  SyncSites sites;
  TimeSource source = TimeSource::Simulated;
  double time_us = 0;
  std::string rejected_because;  ///< Empty for a candidate that has a time.

  /// What builds it. `settings` has every knob of a graph, or the parameters of a generator.
  BuildOptions build;
  int rival = 0;            ///< 0 for the subject of the search; else which rival, counting from 1.
  std::string label;        ///< "default", "greedy" or "table" for a schedule that the search starts from.
  std::string record_hash;  ///< Build::hash.
  std::optional<double> estimate_us;  ///< The schedule estimate.
  bool checked = false;
  bool is_generated = false;
  /// Of C++ that has compiled: whether none of our passes changed it, so that a card builds the user's files.
  std::optional<bool> as_written;
  std::string code_hash;  ///< Equal for ranked candidates that compile to the same launches.

  /// Its settings for one kernel, by the knobs' own names.
  KnobSettings schedule_of(const KernelKnobs& kernel) const {
    KnobSettings own;
    for (const Knob& knob : kernel.knobs) own[knob.name] = build.settings.at(kernel.prefix + knob.name);
    return own;
  }
};

/// All that Device::run_graph needs.
struct Runnable {
  Build build;
  Chip chip;
  RunRequest request;
};

/// How the search went for one fused kernel, or for a generator.
struct KernelSearch {
  KernelKnobs kernel;     ///< With the values that were open to the search.
  double schedules = 0;   ///< Combinations of those values,
  size_t considered = 0;  ///< how many were estimated: all, or a sample of a very large space,
  size_t fitting = 0;     ///< and how many of those fit the chip and repeat no other.
  /// In the order of the search. In a graph of several kernels, these time the one kernel alone.
  std::vector<Candidate> tried;
};

struct Tuning {
  std::vector<Candidate> ranked;  ///< Fastest first; ties keep the order of the search.
  std::vector<Candidate> rejected;
  bool any_faulty = false;
  bool is_of_macros = false;  ///< The candidates' settings are macros of a C++ file.
  /// Why nothing is ranked although some candidates ran: their outputs differ, or a card failed them.
  std::string failure;
  std::vector<std::string> warnings;

  std::vector<KernelSearch> searches;
  int runs = 0;     ///< Candidates built and run by this call,
  int resumed = 0;  ///< and those whose results came from the journal.
  /// Builds a candidate again, as for measuring it. The workloads or the generator must still exist.
  std::function<Runnable(const Candidate&)> rebuild;
};

struct TuneProgress {
  int done = 0;
  int total = 0;  ///< An estimate until the search ends.
  std::optional<double> best_us;
};

struct TuneOptions {
  /// What is set here is not searched. A tuning table only gives the search a point to start from.
  BuildOptions fixed;
  int budget = 64;          ///< The most schedules to run for each kernel.
  bool exhaustive = false;  ///< Run every schedule that fits, with every choice, whatever the budget.
  /// A shortlist will be drawn, so a graph's winner is also run with each depth of buffers.
  bool for_shortlist = false;
  uint64_t seed = 0;  ///< The result depends on it, but not on the workers or on interruptions.
  /// If the request asks for the checker, it sees every candidate from a .pto file or a generator, but of a
  /// graph's only this many of the fastest.
  int check_best = 1;
  /// With the checker, the outputs of rivals and generated kernels are also compared, except these tensors.
  std::vector<std::string> scratch;
  double work_factor = 1;  ///< The workloads'. What it made the compiler refuse is in the journal too.

  WorkerOptions workers;
  bool in_process = false;  ///< Use no workers, as a real device needs.
  /// A file that keeps each result as it arrives. A later search takes from it whatever still applies.
  std::string journal;
  /// Without `journal`: keep one in the user's cache folder until the search is complete.
  bool resumable = false;
  std::function<void(const TuneProgress&)> on_progress;  ///< Called in the caller's thread.
};

/// Searches a graph's knobs and choices, or tries all choices on a .pto kernel. `request` is complete (see
/// Workload::complete). Rivals run as they compile by default, on the same arguments by position, and are
/// rejected if their outputs differ from the workload's. Throws the InputError of a run that cannot be made.
Tuning tune(Workload& workload, const std::vector<Workload*>& rivals, const RunRequest& request,
            Device& device, const TuneOptions& options);

/// Something outside ptolab that writes a kernel for given parameters.
struct KernelGenerator {
  std::string name;
  /// Only names and values are needed. A parameter named `blocks` is also the launch size.
  std::vector<Knob> parameters;
  /// Returns .pto text. Always called in the caller's thread, once for each point. An InputError or an empty
  /// text rejects the point; any other exception ends the search.
  std::function<std::string(const KnobSettings&)> generate;
  SourceOptions source;
  /// Gives the complete request for the first kernel. The others take the same arguments by position.
  std::function<RunRequest(Workload&)> bind;
};

/// Rejects the points whose outputs differ from the majority's; see OutputJudge.
Tuning tune(const KernelGenerator& generator, Device& device, const TuneOptions& options);

/// From NAME=A,B,C, where each item may also be FROM..TO or FROM..TO:STEP. `\,` is a comma in a value.
Knob parse_parameter(const std::string& text);

/// A KernelGenerator::generate that runs a program and takes what it prints. `{NAME}` in a word becomes that
/// parameter's value; parameters that no word mentions are appended as `--NAME VALUE`, except `blocks`.
std::function<std::string(const KnobSettings&)> command_generator(std::vector<std::string> words,
                                                                  double timeout_s);

/// One row for each candidate, the rejected ones last. Knobs are in the column `settings`.
std::string to_csv(const Tuning& tuning, const Chip& chip, std::string_view model);

}  // namespace ptolab
