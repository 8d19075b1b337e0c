#include <fmt/format.h>

#include "cli/kernel_command.h"
#include "hw/simulator.h"
#include "sim/finding_json.h"

namespace ptolab {
namespace {

std::vector<std::string> outcomes_of(const Decision& decision) {
  std::vector<std::string> names;
  for (int outcome = 0; outcome <= kManyTrips; ++outcome) {
    if ((decision.outcomes >> outcome & 1) == 0) continue;
    if (decision.is_loop)
      names.push_back(fmt::format("{}{}", outcome, outcome == kManyTrips ? "+" : ""));
    else
      names.emplace_back(outcome == 0 ? "else" : "then");
  }
  return names;
}

nlohmann::ordered_json coverage_json(const Exploration& exploration, int blocks) {
  nlohmann::ordered_json decisions = nlohmann::ordered_json::array();
  for (const Decision& decision : exploration.decisions)
    decisions.push_back({{"line", decision.line},
                         {"kind", decision.is_loop ? "loop" : "branch"},
                         {"outcomes", outcomes_of(decision)}});
  return {{"blocks", blocks},
          {"paths", exploration.paths.size()},
          {"most_paths", kMostPaths},
          {"budget_spent", exploration.budget_spent},
          {"tile_ops", exploration.tile_ops},
          {"tile_ops_executed", exploration.tile_ops_executed},
          {"decisions", decisions}};
}

void print_coverage(const Exploration& exploration, int blocks) {
  fmt::print("covered {} of {} tile ops on {} path(s) of at most {}, with {} block(s){}\n",
             exploration.tile_ops_executed, exploration.tile_ops, exploration.paths.size(), kMostPaths,
             blocks, exploration.budget_spent ? "; the search stopped at its bound" : "");
  constexpr size_t kMostListed = 12;
  const std::vector<Decision>& decisions = exploration.decisions;
  for (size_t i = 0; i < std::min(decisions.size(), kMostListed); ++i)
    fmt::print("  line {}: {} {}\n", decisions[i].line, decisions[i].is_loop ? "trips" : "sides",
               fmt::join(outcomes_of(decisions[i]), ", "));
  if (decisions.size() > kMostListed)
    fmt::print("  and {} more; see --json\n", decisions.size() - kMostListed);
  if (!exploration.not_blamed.empty())
    fmt::print(
        "{} fault(s) came only from made-up addresses or shapes and are not held against the kernel; see "
        "--json\n",
        exploration.not_blamed.size());
}

class CheckCommand final : public KernelCommand {
 public:
  CheckCommand()
      : KernelCommand("check",
                      "Look for races, deadlocks and other faults, over many values of the missing arguments",
                      "check kernel.pto --blocks 4") {
    options = {{"FILE", "", &file_, "A .pto kernel"}};
    add_compile_options();
    add_argument_options();
    add_source_options();
  }

  int run() override {
    const KernelSource source = load_kernel(file_, source_options_);
    return source.locating_errors([&] { return check(source); });
  }

 private:
  int check(const KernelSource& source) const {
    const Compiled compiled = compile(source.kernel, source.chip, compile_options());
    const RunRequest request = request_for(source);
    const Exploration exploration = check_kernel(compiled, source.chip, request);
    print_findings(source, exploration.findings, "error");
    if (json) {
      nlohmann::ordered_json object = heading(source, compiled.choices);
      object["findings"] = to_json(exploration.findings);
      object["not_blamed"] = to_json(exploration.not_blamed);
      object["coverage"] = coverage_json(exploration, request.blocks);
      print_json(object);
    } else {
      fmt::print("{} on {} ({}): {}\n", source.kernel.name, source.chip.name, to_string(compiled.choices),
                 exploration.findings.empty() ? "no faults found"
                                              : fmt::format("{} fault(s)", exploration.findings.size()));
      print_coverage(exploration, request.blocks);
    }
    return exploration.findings.empty() ? kExitDone : kExitFaulty;
  }

  std::string file_;
};

}  // namespace

std::unique_ptr<Command> make_check_command() { return std::make_unique<CheckCommand>(); }

}  // namespace ptolab
