#pragma once

#include "sim/finding.h"
#include "sim/interpreter/executable.h"
#include "sim/memory/global_memory.h"
#include "sim/memory/lineage.h"

namespace ptolab {

/// Trip counts from here up count as one outcome of a loop.
inline constexpr int kManyTrips = 4;

/// Among a loop's or a branch's outcomes: a made-up argument had a say.
inline constexpr uint8_t kOpenOutcome = 0x80;

/// The cores that ran an op, a bit for each. Late cores share the bits of early ones.
struct Reach {
  uint64_t once = 0;
  uint64_t again = 0;

  void add(const Reach& more) {
    again |= more.again | (once & more.once);
    once |= more.once;
  }
  bool covers(const Reach& other) const { return (other.once & ~once) == 0 && (other.again & ~again) == 0; }
};

/// What one run did.
struct RunRecord {
  int64_t steps = 0;
  int64_t value_steps = 0;  ///< The effort of computing values, in steps of about the same time.
  int64_t tile_instructions = 0;
  bool read_global = false;
  bool wrote_global = false;
  /// By DecodedOp::index. For a tile op, 1 once it has touched data. For a loop, branch or select, one bit
  /// for each trip count or side that it took.
  std::vector<uint8_t> outcomes;
  std::vector<Reach> reach;  ///< Likewise. An op on a pipe counts only if it touched data.
  Taint control_taint = 0;   ///< The made-up arguments that decided a loop or a branch.
  Taint shape_taint = 0;     ///< Those that decided which bytes of a tile an op touched.
  Taint address_taint = 0;   ///< Those that decided which bytes of GM an op touched.
  Taint repeat_taint = 0;    ///< The guessed tensors that sent two accesses to one address.
  Taint fault_taint = 0;     ///< Those that had a part in a fault.
  /// The lower bounds and steps of some loops that made-up arguments decided.
  std::set<std::pair<int64_t, int64_t>> open_loops;
  std::set<int64_t> compared;  ///< Some of the numbers that made-up values were compared with.
  FindingLog log;
  FindingLog warnings;  ///< What only unlucky timing turns into a fault.

  Taint influential() const { return control_taint | shape_taint | address_taint | fault_taint; }
  /// A made-up value may have put a load out of its bounds, so garbage proves nothing and is not followed.
  bool hides_garbage() const { return fault_taint != 0 && shape_taint != 0; }
};

/// Thrown when a run outgrows its limit on steps.
class StepLimitError : public InputError {
 public:
  StepLimitError(int64_t limit, int64_t taken, Location where)
      : InputError(fmt::format("the run takes more than {} steps (--max-steps)", limit), where),
        steps_taken(taken) {}

  int64_t steps_taken;
};

/// What the cores of one run share.
struct RunState {
  RunState(const Executable& code, const Arguments& bound, int block_count, const Limits& limits,
           bool with_values)
      : executable(code),
        arguments(bound),
        blocks(block_count),
        step_limit(limits.steps),
        values(with_values || code.needs_values),
        memory(code.kernel, bound, limits.tensor_bytes),
        lineage(bound, code.needs_values) {
    record.outcomes.resize(code.ops.size());
    record.reach.resize(code.ops.size());
    for (size_t i = 0; i < bound.size(); ++i)
      if (bound[i].is_guess() && code.kernel.parameters[i].type.kind == TypeKind::Pointer)
        guessed_data |= taint_of(i);
  }

  bool is_judged() const { return !legal_calls.empty(); }

  const Executable& executable;
  const Arguments& arguments;
  int blocks;
  int64_t step_limit;
  bool values;
  Taint guessed_data = 0;
  std::set<std::pair<int32_t, int64_t>> guessed_addresses;  ///< As buffer and offset.
  static constexpr int kLegalCallBits = 12;
  /// The fingerprints of some calls that broke no rule. Empty if the run is not held to the rules.
  std::vector<uint64_t> legal_calls;
  GlobalMemory memory;
  Lineage lineage;
  RunRecord record;
};

/// The value that a launch gives one of PyPTO's block-index parameters; nothing for any other name.
std::optional<int> launch_value(std::string_view parameter, CoreId core, int blocks);

}  // namespace ptolab
