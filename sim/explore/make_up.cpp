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
  int64_t faults_negated = 0;
  int working_ops = 0;
  int trips = 0;
  int64_t instructions = 0;  ///< Up to a modest number: enough for a pipeline to fill.
  auto operator<=>(const Score&) const = default;
};

Score score_of(const Executable& executable, const RunRecord& record) {
  const std::vector<Finding>& findings = record.log.findings();
  Score score{record.wrote_global,
              -std::count_if(findings.begin(), findings.end(),
                             [](const Finding& finding) { return finding.provisional; })};
  for (const DecodedOp& decoded : executable.ops) {
    const uint8_t outcomes = record.outcomes[decoded.index];
    if (decoded.op().code() == OpCode::For)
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

}  // namespace

Arguments make_up_arguments(const Executable& executable, Arguments arguments, uint64_t seed,
                            const ExecuteOptions& options) {
  for (size_t i = 0; i < arguments.size(); ++i)
    if (!arguments[i].given) {
      arguments[i] = random_argument(executable.kernel.parameters[i].type, mix_bits(mix_bits(seed) + i));
      arguments[i].seeded = true;
    }

  Trials trials(executable, options);
  std::optional<Score> best;
  for (Arguments current : trials.starting_points(arguments)) {
    std::optional<RunRecord> record = trials.run(current);
    if (!record) continue;
    Score score = score_of(executable, *record);
    for (bool improved = true; std::exchange(improved, false);) {
      trials.for_each_change(current, record->influential(), [&](const Arguments& changed) {
        std::optional<RunRecord> next = trials.run(changed);
        if (!next || score_of(executable, *next) <= score) return;
        score = score_of(executable, *next);
        record = std::move(next);
        current = changed;
        improved = true;
      });
    }
    if (best && score <= *best) continue;
    best = score;
    arguments = current;
    const auto [ops, executed] = tile_op_coverage(executable, record->outcomes);
    if (score.faults_negated == 0 && executed == ops) break;
  }
  return arguments;
}

}  // namespace ptolab
