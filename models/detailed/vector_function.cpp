#include "models/detailed/vector_function.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "models/detailed/vector_sequence.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

using enum VectorOp;

template <VectorOp... kOps>
constexpr std::array kSteps{kOps...};

std::span<const VectorOp> simple_steps(Arithmetic arithmetic) {
  switch (arithmetic) {
    case Arithmetic::Mul:
    case Arithmetic::Prelu: return kSteps<Mul>;
    case Arithmetic::Max: return kSteps<Max>;
    case Arithmetic::Div: return kSteps<Div>;
    case Arithmetic::Exp: return kSteps<Exp>;
    case Arithmetic::Log: return kSteps<Log>;
    case Arithmetic::Sqrt: return kSteps<Sqrt>;
    case Arithmetic::Rsqrt: return kSteps<Sqrt, Div>;
    case Arithmetic::ExpOfDifference: return kSteps<Add, Exp>;
    case Arithmetic::Fmod:
    case Arithmetic::Remainder: return kSteps<Div, Add, Mul, Add>;
    case Arithmetic::Power: return kSteps<Add, Log, Mul, Exp, Add, Add>;
    case Arithmetic::Place: return kSteps<Add, Add, Add, Max>;
    default: return kSteps<Add>;
  }
}

bool is_elementwise(CostClass cost) {
  return cost == CostClass::Unary || cost == CostClass::Binary || cost == CostClass::WithScalar ||
         cost == CostClass::Convert || cost == CostClass::RowBroadcast || cost == CostClass::ColBroadcast;
}
bool is_reduction(CostClass cost) { return cost == CostClass::RowReduce || cost == CostClass::ColReduce; }
bool is_fused(const Work& work) { return work.fused.loads > 0; }

/// What a loop asks of each part of the unit. The parts work side by side, so the busiest gives the time.
class Demand {
 public:
  Demand(const VectorParameters& vector, int element_bytes) : vector_(vector), is_wide_(element_bytes >= 4) {}

  void compute(VectorOp op, double count) {
    const VectorParameters::Rate& rate = vector_.ops[op];
    instructions_ += count;
    // A port starts adds and multiplies while an exp, a divide or a reduction is under way.
    const bool is_plain = op == Add || op == Mul || op == Max;
    (is_plain ? plain_ : special_) += count * (is_wide_ ? rate.cycles_32bit : rate.cycles_16bit);
    under_way_ += count * rate.result_cycles;
    if (op == Reduce) reductions_under_way_ += count * rate.result_cycles;
  }
  void access(double loads, double stores) {
    loads_ += loads;
    stores_ += stores;
  }
  void banks_need(double cycles) { banks_ += cycles; }
  /// Each of `chains` has `links` instructions that wait for each other, among `length` in all.
  /// The unit overlaps as many chains as fit in its queue.
  void recurrence(VectorOp op, double chains, double links, double length) {
    const double at_once = std::max(1.0, std::min(vector_.waiting_instructions / length, chains));
    recurrence_ = chains * links * vector_.ops[op].dependent_cycles / at_once;
  }

  /// `share` of the loop's time.
  Cost cost(double share = 1) const {
    const double ports = vector_.compute_ports;
    const double peak = std::max({instructions_ / ports, plain_, special_, loads_ / vector_.load_ports,
                                  stores_ / vector_.store_ports});
    const double fed = std::max(peak, banks_);
    // A port has only so many results under way, and one port takes all reductions.
    const double in_flight = std::max(under_way_ / ports, reductions_under_way_) / vector_.in_flight_per_port;
    const double busy = std::max({fed, in_flight, recurrence_});
    return {.busy = share * busy,
            .peak = share * peak,
            .conflicts = share * (fed - peak),
            .dependences = share * (busy - fed)};
  }

 private:
  const VectorParameters& vector_;
  bool is_wide_;
  double instructions_ = 0, plain_ = 0, special_ = 0, under_way_ = 0, reductions_under_way_ = 0;
  double loads_ = 0, stores_ = 0, banks_ = 0, recurrence_ = 0;
};

class Loop {
 public:
  Loop(const Chip& chip, const Work& work) : chip_(chip), work_(work) {
    if (tile_.layout.column_major) std::swap(rows_, cols_);
    if (work.cost_class == CostClass::RowBroadcast) {
      // The column's values are loaded once for each row, and stay in a register.
      if (work.sources[0].cols < cols_ || work.sources[0].layout.column_major) a_ = b_;
      b_ = {};
    }
    if (work.cost_class == CostClass::ColBroadcast) b_.pitch = 0;
  }

  Cost cost() { return with_ends(reduces_ ? reduction() : is_fused(work_) ? fused() : elementwise()); }

 private:
  int64_t strips() const { return ceil_div(cols_, lanes_); }

  /// Dense rows are walked as one.
  double registers() const {
    const auto is_dense = [&](const Rows& x) {
      return x.element_bytes == 0 || x.pitch == cols_ * x.element_bytes;
    };
    const bool as_one =
        work_.cost_class != CostClass::RowBroadcast && is_dense(d_) && is_dense(a_) && is_dense(b_);
    return static_cast<double>(as_one ? ceil_div(rows_ * cols_, lanes_) : rows_ * strips());
  }

  Cost elementwise() {
    const double count = registers() * work_.steps;
    for (const VectorOp op : steps_) demand_.compute(op, count);
    const int64_t row_values = work_.cost_class == CostClass::RowBroadcast ? rows_ : 0;
    demand_.access(count * (b_.element_bytes > 0 ? 2 : 1) + static_cast<double>(row_values), count);
    if (chip_.effects[Effect::BankConflicts]) {
      VectorSequence accesses(chip_);
      accesses.elementwise(Copy, rows_, cols_, d_, a_, b_);
      const Cost copy = accesses.finish();
      demand_.banks_need(count * (1 + copy.conflicts / copy.peak));
    }
    return demand_.cost();
  }

  /// The loop is the whole function's, and each of its ops bears an equal part.
  Cost fused() {
    const FusedPart& part = work_.fused;
    const double count = registers();
    double ops = 0;
    for (size_t i = 0; i < part.instructions.size(); ++i) {
      ops += part.instructions[i];
      for (const VectorOp op : simple_steps(static_cast<Arithmetic>(i)))
        demand_.compute(op, count * part.instructions[i]);
    }
    demand_.access(count * part.loads, count * part.stores);
    const int64_t turns = ceil_div(part.loads + part.stores, chip_.vector.accesses_per_group);
    demand_.banks_need(chip_.when(Effect::BankConflicts, count * static_cast<double>(turns)));
    return demand_.cost(1 / ops);
  }

  /// Along a row, each register is reduced and then joins a running result. Down a column, pairs of rows do.
  Cost reduction() {
    const auto rows = static_cast<double>(rows_), across = static_cast<double>(strips());
    const auto per_register = static_cast<double>(steps_.size());
    for (const VectorOp op : steps_) demand_.compute(op, rows * across);
    if (work_.cost_class == CostClass::RowReduce) {
      demand_.compute(Reduce, rows * across);
      demand_.access(rows * across, rows);
      demand_.recurrence(steps_.back(), rows, across, across * (per_register + 1));
    } else {
      demand_.access(rows * across, across);
      const double links = work_.arithmetic == Arithmetic::Place ? rows : std::floor(rows / 2);
      demand_.recurrence(steps_.back(), across, links, rows * per_register);
    }
    return demand_.cost();
  }

  /// The first op pays for start-up and drain, and each dependent instruction delays the last result.
  Cost with_ends(Cost cost) const {
    if (!chip_.effects[Effect::ComputeLatency]) return cost;
    const auto& ops = chip_.vector.ops;
    std::span<const VectorOp> dependent = steps_;
    if (work_.cost_class == CostClass::RowReduce) {
      cost.busy += ops[Reduce].latency;
    } else if (!work_.fused.continues) {
      cost.busy += ops[steps_.front()].latency;
      dependent = dependent.subspan(1);
    } else if (!work_.fused.depends) {
      return cost;
    }
    for (const VectorOp op : dependent) {
      cost.busy += ops[op].dependent_cycles;
      cost.dependences += ops[op].dependent_cycles;
    }
    return cost;
  }

  const Chip& chip_;
  const Work& work_;
  std::span<const VectorOp> steps_ = register_steps(work_);
  bool reduces_ = is_reduction(work_.cost_class);
  const TileRef& tile_ = reduces_ ? work_.sources[0] : work_.destination;
  int64_t rows_ = tile_.rows;
  int64_t cols_ = tile_.cols;
  Rows d_ = reduces_ ? Rows() : Rows::of(work_.destination);
  Rows a_ = Rows::of(work_.sources[0]);
  Rows b_ = work_.source_count > 1 ? Rows::of(work_.sources[1]) : Rows();
  int widest_ = std::max({d_.element_bytes, a_.element_bytes, b_.element_bytes});
  int64_t lanes_ = VectorSequence(chip_).lanes(widest_);
  Demand demand_{chip_.vector, widest_};
};

}  // namespace

VectorOp op_of(Arithmetic arithmetic) {
  // A2/A3's reciprocal square root is as fast as a multiply.
  if (arithmetic == Arithmetic::Rsqrt) return Mul;
  return arithmetic < Arithmetic::Rsqrt ? simple_steps(arithmetic).front() : Add;
}

std::span<const VectorOp> register_steps(const Work& work) {
  // A remainder of two tiles of floats has its sign put right.
  if (work.arithmetic == Arithmetic::Remainder && is_float(work.sources[0].element) && work.source_count != 1)
    return kSteps<Div, Add, Mul, Add, Mul, Add, Add, Add>;
  return simple_steps(work.arithmetic);
}

std::optional<Cost> function_cost(const Chip& chip, const Work& work) {
  if (chip.vector.compute_ports == 0 || !chip.vector_in_order || !chip.effects[Effect::VectorPorts])
    return std::nullopt;
  if (!is_elementwise(work.cost_class) && !is_reduction(work.cost_class)) return std::nullopt;
  if (work.cost_class == CostClass::Convert && !is_fused(work)) return std::nullopt;
  if (work.destination.empty() || work.sources[0].empty()) return std::nullopt;
  return Loop(chip, work).cost();
}

}  // namespace ptolab
