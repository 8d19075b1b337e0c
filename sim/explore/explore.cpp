#include "sim/explore/explore.h"

#include <deque>

#include "compiler/ir/entry_arguments.h"
#include "sim/explore/blame.h"
#include "sim/explore/launch_sizes.h"

namespace ptolab {
namespace {

/// Further launch sizes mostly repeat the paths of the first, so they get this much less of the bounds.
constexpr int kFurtherLaunchDivisor = 4;

/// Checks one launch size, on as many paths as the bounds allow.
class Explorer {
 public:
  /// `covered` gets the outcomes of all runs.
  Explorer(const Executable& executable, const ExecuteOptions& options, Blame& blame, Exploration& result,
           std::vector<uint8_t>& covered, int divisor)
      : executable_(executable),
        options_(options),
        most_paths_(kMostPaths / divisor),
        trials_(executable, options, {.budget_divisor = divisor}),
        blame_(blame),
        result_(result),
        covered_(covered) {}

  void run(const Arguments& arguments) {
    result_.most_paths += most_paths_;
    check(arguments);
    if (paths_.front().influential == 0) return;
    for (const Arguments& point : trials_.starting_points(arguments)) consider(point);
    search();
    const bool was_cut_short = trials_.exhausted() || followed_ < paths_.size() || !recombined_.empty();
    result_.budget_spent = result_.budget_spent || was_cut_short;
    if (!was_cut_short && has_untaken_side()) {
      trials_.try_only_large_values();
      followed_ = 0;
      search();
    }
    // Outside its bounds an op is skipped or lands elsewhere, which can hide its races.
    if (!strayed_) return;
    if (const std::optional<Trial> working = find_working_arguments(executable_, arguments, options_))
      check(working->arguments);
  }

 private:
  struct Path {
    Arguments arguments;
    Taint influential;
  };

  /// One place is kept for the working arguments.
  bool has_room() const { return paths_.size() + 1 < most_paths_; }

  void search() {
    while ((followed_ < paths_.size() || !recombined_.empty()) && has_room()) {
      if (followed_ == paths_.size()) {
        check(recombined_.front());
        recombined_.pop_front();
      }
      const Path& path = paths_[followed_++];
      trials_.for_each_change(path.arguments, path.influential,
                              [&](const Arguments& changed) { consider(changed); });
    }
  }

  /// Whether made-up values decided a loop that never ran, or a branch that went one way only.
  bool has_untaken_side() const {
    return std::ranges::any_of(executable_.ops, [&](const DecodedOp& decoded) {
      const uint8_t outcomes = covered_[decoded.index];
      return outcomes == (kOpenOutcome | 1) ||
             (outcomes == (kOpenOutcome | 2) && decoded.op().code() == OpCode::If);
    });
  }

  /// A path with an outcome not seen before is checked at once; a new combination of old ones must wait.
  void consider(const Arguments& arguments) {
    const std::optional<RunRecord> record = trials_.run(arguments);
    if (!record || !seen_.insert(record->outcomes).second) return;
    const bool is_new =
        !std::equal(covered_.begin(), covered_.end(), record->outcomes.begin(),
                    [](uint8_t covered, uint8_t outcomes) { return (outcomes & ~covered) == 0; });
    if (is_new && has_room())
      check(arguments);
    else if (recombined_.size() < most_paths_)
      recombined_.push_back(arguments);
  }

  void check(const Arguments& arguments) {
    RunRecord record = execute(executable_, arguments, options_).record;
    result_.paths.push_back(arguments);
    result_.worked = result_.worked || did_work(executable_, record);
    seen_.insert(record.outcomes);
    for (size_t i = 0; i < covered_.size(); ++i) covered_[i] |= record.outcomes[i];
    strayed_ = strayed_ || record.fault_taint != 0;
    paths_.push_back({arguments, record.influential()});
    blame_.add({arguments, std::move(record)}, options_.blocks);
  }

  const Executable& executable_;
  const ExecuteOptions& options_;
  size_t most_paths_;
  Trials trials_;
  Blame& blame_;
  Exploration& result_;
  std::vector<uint8_t>& covered_;
  std::set<std::vector<uint8_t>> seen_;
  std::deque<Path> paths_;
  size_t followed_ = 0;  ///< The paths whose neighbours have been tried.
  std::deque<Arguments> recombined_;
  bool strayed_ = false;  ///< Whether a made-up value has put an op outside its bounds.
};

}  // namespace

Exploration explore(const Executable& executable, const Arguments& arguments, const ExecuteOptions& options,
                    bool any_launch) {
  Exploration result{.block_counts = {options.blocks}, .could_work = has_work(executable)};
  if (any_launch) result.block_counts = launch_sizes_to_check(executable.kernel, arguments);
  Blame blame(executable, options,
              result.block_counts.size() == 1                   ? Blame::Launch::Given
              : reads_block_count(executable.kernel, arguments) ? Blame::Launch::MadeUpAndMeantForSeveral
                                                                : Blame::Launch::MadeUp);
  std::vector<uint8_t> covered(executable.ops.size());
  for (const int blocks : result.block_counts) {
    ExecuteOptions launch = options;
    launch.blocks = blocks;
    std::vector<uint8_t> outcomes(covered.size());
    Explorer(executable, launch, blame, result, outcomes,
             blocks == result.block_counts.front() ? 1 : kFurtherLaunchDivisor)
        .run(arguments);
    std::ranges::transform(covered, outcomes, covered.begin(), std::bit_or());
  }
  blame.conclude(result);
  for (const DecodedOp& decoded : executable.ops)
    if (!decoded.op().regions.empty() && (covered[decoded.index] & kOpenOutcome) != 0)
      result.decisions.push_back({decoded.site.where, is_loop(decoded.op()), covered[decoded.index]});
  std::tie(result.tile_ops, result.tile_ops_executed) = tile_op_coverage(executable, covered);
  return result;
}

bool has_work(const Executable& executable) {
  return std::ranges::any_of(executable.ops, [](const DecodedOp& decoded) {
    return decoded.op().runs_on_pipe() && decoded.op().code() != OpCode::LoadScalar;
  });
}

bool did_work(const Executable& executable, const RunRecord& record) {
  return record.wrote_global || tile_op_coverage(executable, record.outcomes).second > 0;
}

std::pair<int, int> tile_op_coverage(const Executable& executable, const std::vector<uint8_t>& outcomes) {
  int ops = 0;
  int executed = 0;
  for (const DecodedOp& decoded : executable.ops) {
    const OpCode code = decoded.op().code();
    if (code != OpCode::Tile && code != OpCode::Push && code != OpCode::Pop) continue;
    if (hands_over_tile(decoded.op())) continue;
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
    else if (argument.fill.spacing > 1)
      text += fmt::format("each {} bytes of {} = {}", argument.fill.spacing, name, argument.fill.high);
    else if (argument.fill.low == argument.fill.high)
      text += fmt::format("all of {} = {}", name, argument.fill.low);
    else
      text += fmt::format("{} {} {}..{}", name, argument.fill.counts ? "counting" : "in", argument.fill.low,
                          argument.fill.high);
  }
  return text;
}

}  // namespace ptolab
