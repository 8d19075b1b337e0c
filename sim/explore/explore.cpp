#include "sim/explore/explore.h"

#include <deque>

#include "sim/explore/trials.h"

namespace ptolab {
namespace {

class Explorer {
 public:
  Explorer(const Executable& executable, const ExecuteOptions& options)
      : executable_(executable),
        options_(options),
        trials_(executable, options),
        covered_(executable.ops.size()) {}

  Exploration run(const Arguments& arguments) {
    check(arguments);
    if (checked_.front().influential != 0)
      for (const Arguments& point : trials_.starting_points(arguments)) consider(point);
    while ((!checked_.empty() || !recombined_.empty()) && result_.paths.size() < kMostPaths) {
      if (checked_.empty()) {
        check(recombined_.front());
        recombined_.pop_front();
      }
      const Path path = std::move(checked_.front());
      checked_.pop_front();
      trials_.for_each_change(path.arguments, path.influential,
                              [&](const Arguments& changed) { consider(changed); });
    }
    result_.budget_spent = trials_.exhausted() || !checked_.empty() || !recombined_.empty();
    summarise();
    return std::move(result_);
  }

 private:
  struct Path {
    Arguments arguments;
    Taint influential;
  };

  /// A path with an outcome not seen before is checked at once; a new combination of old ones must wait.
  void consider(const Arguments& arguments) {
    const std::optional<RunRecord> record = trials_.run(arguments);
    if (!record || !seen_.insert(record->outcomes).second) return;
    const bool is_new =
        !std::equal(covered_.begin(), covered_.end(), record->outcomes.begin(),
                    [](uint8_t covered, uint8_t outcomes) { return (outcomes & ~covered) == 0; });
    if (is_new && result_.paths.size() < kMostPaths)
      check(arguments);
    else if (recombined_.size() < kMostPaths)
      recombined_.push_back(arguments);
  }

  void check(const Arguments& arguments) {
    const RunRecord record = execute(executable_, arguments, options_).record;
    result_.paths.push_back(arguments);
    seen_.insert(record.outcomes);
    for (size_t i = 0; i < covered_.size(); ++i) covered_[i] |= record.outcomes[i];
    for (Finding finding : record.log.findings()) {
      if (!reported_.emplace(finding.kind, finding.line, finding.other_line, finding.provisional).second)
        continue;
      const Taint shown = finding.provisional ? record.influential() : record.control_taint;
      if (const std::string values = describe_made_up(executable_.kernel, arguments, shown); !values.empty())
        finding.message += fmt::format(" (with {})", values);
      (finding.provisional ? result_.not_blamed : result_.findings).push_back(std::move(finding));
    }
    checked_.push_back({arguments, record.influential()});
  }

  void summarise() {
    for (const DecodedOp& decoded : executable_.ops)
      if (!decoded.op().regions.empty() && (covered_[decoded.index] & kOpenOutcome) != 0)
        result_.decisions.push_back(
            {decoded.site.line, decoded.op().code() == OpCode::For, covered_[decoded.index]});
    std::tie(result_.tile_ops, result_.tile_ops_executed) = tile_op_coverage(executable_, covered_);
  }

  const Executable& executable_;
  const ExecuteOptions& options_;
  Trials trials_;
  Exploration result_;
  std::vector<uint8_t> covered_;
  std::set<std::vector<uint8_t>> seen_;
  std::set<std::tuple<FaultKind, int, int, bool>> reported_;
  std::deque<Path> checked_;  ///< Paths whose neighbours have not been tried yet.
  std::deque<Arguments> recombined_;
};

}  // namespace

Exploration explore(const Executable& executable, const Arguments& arguments, const ExecuteOptions& options) {
  return Explorer(executable, options).run(arguments);
}

std::pair<int, int> tile_op_coverage(const Executable& executable, const std::vector<uint8_t>& outcomes) {
  int ops = 0;
  int executed = 0;
  for (const DecodedOp& decoded : executable.ops) {
    const OpCode code = decoded.op().code();
    if (code != OpCode::Tile && code != OpCode::Push && code != OpCode::Pop) continue;
    ++ops;
    executed += outcomes[decoded.index];
  }
  return {ops, executed};
}

std::string describe_made_up(const Kernel& kernel, const Arguments& arguments, Taint influential) {
  std::string text;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto& [name, type] = kernel.parameters[i];
    const Argument& argument = arguments[i];
    if (argument.given || (influential & taint_of(i)) == 0 || launch_value(name, {}, 1)) continue;
    text += text.empty() ? "" : ", ";
    if (type.kind == TypeKind::Scalar)
      text += is_float(type.element) ? fmt::format("{} = {:g}", name, as_real(argument.scalar))
                                     : fmt::format("{} = {}", name, argument.scalar);
    else if (argument.fill.low == argument.fill.high)
      text += fmt::format("all of {} = {}", name, argument.fill.low);
    else
      text += fmt::format("{} in {}..{}", name, argument.fill.low, argument.fill.high);
  }
  return text;
}

}  // namespace ptolab
