#include <bit>

#include "sim/explore/explore.h"
#include "sim/explore/trials.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// Higher is better: something is stored, no fault is of the arguments' making, many ops do work, and loops
/// repeat. Doing nothing is always within bounds, so storing comes first.
struct Score {
  bool stores = false;
  bool works = false;
  int64_t faults_negated = 0;
  int working_ops = 0;
  int trips = 0;
  int64_t instructions = 0;  ///< Up to a modest number: enough for a pipeline to fill.
  auto operator<=>(const Score&) const = default;
};

/// Whether a made-up value left out a loop or one side of a branch, and with it perhaps a write.
bool skipped_code(const Executable& executable, const RunRecord& record) {
  return std::ranges::any_of(executable.ops, [&](const DecodedOp& decoded) {
    const uint8_t outcomes = record.outcomes[decoded.index];
    return (outcomes & kOpenOutcome) != 0 && (decoded.op().code() == OpCode::If || (outcomes & 1) != 0);
  });
}

Score score_of(const Executable& executable, const RunRecord& record) {
  Score score{record.wrote_global, did_work(executable, record),
              -std::ranges::count_if(record.log.findings(), [&](const Finding& finding) {
                return finding.provisional ||
                       (finding.kind == FaultKind::Uninitialised && skipped_code(executable, record));
              })};
  for (const DecodedOp& decoded : executable.ops) {
    const uint8_t outcomes = record.outcomes[decoded.index];
    if (is_loop(decoded.op()))
      score.trips += std::bit_width(static_cast<uint8_t>(outcomes & ~kOpenOutcome));
    else if (decoded.op().runs_on_pipe())
      score.working_ops += outcomes;
  }
  constexpr int64_t kEnoughInstructions = 64;
  score.instructions = std::min(record.tile_instructions, kEnoughInstructions);
  return score;
}

Argument random_argument(const Type& type, uint64_t seed) {
  if (type.kind == TypeKind::Scalar) {
    const double fraction = static_cast<double>(mix_bits(seed) >> 56) / 256;
    return {.scalar = is_float(type.element) ? as_word(round_to(type.element, 0.5 + fraction)) : 0};
  }
  if (is_float(type.element)) return {.fill = {-1, 1, seed}};
  // Bytes are data. Wider integers may be indices, so they start small.
  if (type.element == Element::I8) return {.fill = {-64, 63, seed}};
  return {.fill = {0, type.element == Element::I1 ? 1 : 7, seed}};
}

uint64_t working_cores(const Executable& executable, const RunRecord& record) {
  uint64_t cores = 0;
  for (const DecodedOp& decoded : executable.ops)
    if (decoded.op().runs_on_pipe() && decoded.work.global_use > GlobalUse::Read)
      cores |= record.reach[decoded.index].once;
  return cores;
}

constexpr auto kNeverEnough = [](const auto&) { return false; };

/// Values that are within bounds can still make stores meet, or leave bytes unwritten.
Arguments avoiding_races(const Executable& executable, Trial working, const ExecuteOptions& options) {
  Trials trials(executable, options, {.looks_for_races = true, .starts_large = true});
  std::optional<RunRecord> checked =
      working.record.influential() != 0 ? trials.run(working.arguments) : std::nullopt;
  if (!checked || score_of(executable, *checked).faults_negated == 0) return std::move(working.arguments);
  // To leave cores idle would only hide a race between them.
  const uint64_t cores = working_cores(executable, *checked);
  // Indices that are apart may need more room, so bounds come second.
  const auto score = [&](const RunRecord& record) {
    return std::tuple((working_cores(executable, record) & cores) == cores,
                      -std::ranges::count(record.log.findings(), FaultKind::Race, &Finding::kind),
                      score_of(executable, record));
  };
  Trial best = trials.climb({working.arguments, std::move(*checked)}, score, kNeverEnough);
  return std::move(score_of(executable, best.record).faults_negated == 0 ? best.arguments
                                                                         : working.arguments);
}

}  // namespace

std::optional<Trial> find_working_arguments(const Executable& executable, const Arguments& arguments,
                                            const ExecuteOptions& options) {
  Trials trials(executable, options);
  const auto score = [&](const RunRecord& record) { return score_of(executable, record); };
  std::optional<Trial> best;
  for (Arguments& start : trials.starting_points(arguments)) {
    std::optional<RunRecord> record = trials.run(start);
    if (!record) continue;
    Trial top = trials.climb({std::move(start), std::move(*record)}, score, kNeverEnough);
    if (best && score(top.record) <= score(best->record)) continue;
    const auto [ops, executed] = tile_op_coverage(executable, top.record.outcomes);
    const bool is_ideal = score(top.record).faults_negated == 0 && executed == ops;
    best = std::move(top);
    if (is_ideal) break;
  }
  // Several sizes can each need room before one fault is gone, which small steps never show.
  if (!best || score(best->record).faults_negated == 0) return best;
  const auto is_clean = [&, wanted = score(best->record)](const Score& found) {
    return found > wanted && found.faults_negated == 0;
  };
  return Trials(executable, options, {.starts_large = true}).climb(std::move(*best), score, is_clean);
}

Arguments make_up_arguments(const Executable& executable, Arguments arguments, uint64_t seed,
                            const ExecuteOptions& options) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].given) continue;
    arguments[i] = random_argument(executable.kernel.parameters[i].type, mix_bits(mix_bits(seed) + i));
    arguments[i].seeded = true;
  }
  std::optional<Trial> working = find_working_arguments(executable, arguments, options);
  return working ? avoiding_races(executable, std::move(*working), options) : arguments;
}

}  // namespace ptolab
