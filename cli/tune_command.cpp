#include <nlohmann/json.hpp>

#include "cli/kernel_command.h"
#include "experiments/tune.h"
#include "support/files.h"

namespace ptolab {
namespace {

class TuneCommand final : public KernelCommand {
 public:
  TuneCommand()
      : KernelCommand("tune", "Try the choices that are not fixed on the command line, and rank them",
                      "tune kernel.pto ptoas_output.pto --seed 1 --topn 5") {
    options = {{"FILE", "", &files_, "A .pto kernel, then any rival versions, which run as written"},
               {"--topn", "N", &top_, "Show only the N fastest"},
               {"-o,--output", "RESULTS.csv", &output_, "Also write every candidate to a table"}};
    add_compile_options();
    add_argument_options();
    add_device_options();
    add_source_options();
  }

  int run() override {
    if (top_ == 0) fail("--topn must be at least 1, but is 0");
    const std::unique_ptr<Device> device = open_device(device_);
    std::vector<KernelSource> sources;
    for (const std::string& file : files_) sources.push_back(load_kernel(file, source_options_));
    const KernelSource& first = sources[0];
    std::optional<OutputFile> table;
    if (!output_.empty()) table.emplace(output_);

    const CompileOptions fixed = compile_options();
    const RunRequest request = first.locating_errors([&] { return request_for(first); });
    Tuning tuning = tune(sources, fixed, request, *device);
    if (table) {
      table->write(to_csv(tuning, first.chip, model_));
      table->commit();
    }
    if (top_) tuning.ranked.resize(std::min<size_t>(*top_, tuning.ranked.size()));
    if (!tuning.ranked.empty() && !tuning.does_work) warn_of_empty_run();
    if (json)
      print_json(json_report(first, request, tuning));
    else
      print_report(first, request, tuning);
    if (!tuning.ranked.empty()) return kExitDone;
    fmt::print(stderr, "{}: error: every candidate was rejected; the first: {}\n", first.path,
               tuning.rejected[0].rejected_because);
    return tuning.any_faulty ? kExitFaulty : kExitBadInput;
  }

 private:
  nlohmann::ordered_json json_report(const KernelSource& source, const RunRequest& request,
                                     const Tuning& tuning) const {
    nlohmann::ordered_json ranked = nlohmann::ordered_json::array();
    nlohmann::ordered_json rejected = ranked;
    for (const Candidate& candidate : tuning.ranked)
      ranked.push_back({{"file", candidate.file},
                        {"choices", json_of(candidate.choices)},
                        {"time_us", candidate.time_us},
                        {"source", kTimeSourceNames[candidate.source]},
                        {"set_flag_sites", candidate.sites.sets},
                        {"barrier_sites", candidate.sites.barriers}});
    for (const Candidate& candidate : tuning.rejected)
      rejected.push_back({{"file", candidate.file},
                          {"choices", json_of(candidate.choices)},
                          {"reason", candidate.rejected_because}});
    return {{"kernel", source.kernel.name},
            {"chip", source.chip.name},
            {"model", model_},
            {"blocks", request.blocks},
            {"assumed", assumptions(source.kernel, request.arguments)},
            {"candidates", ranked},
            {"rejected", rejected}};
  }

  void print_report(const KernelSource& source, const RunRequest& request, const Tuning& tuning) const {
    fmt::print("{} on {}, {} block(s), {} model\n", source.kernel.name, source.chip.name, request.blocks,
               model_);
    if (const std::string assumed = assumptions(source.kernel, request.arguments); !assumed.empty())
      fmt::print("{}\n", assumed);
    const auto file_of = [&](const Candidate& candidate) {
      return files_.size() > 1 ? "  " + candidate.file : "";
    };
    fmt::print("rank     time_us  vs best  sync      memory   buffers  flags  barriers  source\n");
    int rank = 0;
    for (const Candidate& candidate : tuning.ranked) {
      const Choices& choices = candidate.choices;
      fmt::print("{:>4}  {:>10.3f}  {:>6.2f}x  {:<8}  {:<7}  {:<7}  {:>5}  {:>8}  {}{}\n", ++rank,
                 candidate.time_us, candidate.time_us / tuning.ranked[0].time_us,
                 kSyncModeNames[choices.sync], kMemoryModeNames[choices.memory],
                 buffers_name(choices.buffers), candidate.sites.sets, candidate.sites.barriers,
                 kTimeSourceNames[candidate.source], file_of(candidate));
    }
    for (const Candidate& candidate : tuning.rejected)
      fmt::print("rejected  {}{}: {}\n", to_string(candidate.choices), file_of(candidate),
                 candidate.rejected_because.substr(0, candidate.rejected_because.find(';')));
  }

  std::vector<std::string> files_;
  std::optional<int> top_;
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> make_tune_command() { return std::make_unique<TuneCommand>(); }

}  // namespace ptolab
