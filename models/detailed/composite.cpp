// The arithmetic that the PTO tile library builds from several vector instructions, or from a loop on S.
// The steps are read from its source, and no measurement stands behind them.
#include "models/detailed/parts.h"
#include "models/detailed/vector_function.h"
#include "models/detailed/vector_sequence.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

using enum VectorOp;

class Composite {
 public:
  Composite(const Chip& chip, const Work& work) : chip_(chip), work_(work), sequence_(chip) {}

  Cost cost() {
    if (chip_.vector_in_order)
      in_registers();
    else
      through_memory();
    return sequence_.finish();
  }

 private:
  /// A conversion, a comparison and a choice each cost as much as an `Add`.
  void through_memory() {
    switch (work_.arithmetic) {
      case Arithmetic::Bitwise: return chain(rows_, {Copy, Add});
      case Arithmetic::Xor:
        return has_scalar() ? chain(rows_, {Copy, Add, Copy, Add, Add, Add})
                            : chain(rows_, {Add, Add, Add, Add});
      case Arithmetic::Shift: return on_scalar_unit(rows_ * cols_, work_.source_count + 1);
      case Arithmetic::Prelu:
        chain(rows_, {Mul, Add});
        return sequence_.loop(rows_, [&] { chain(1, {Copy, Add}); });
      case Arithmetic::Fmod:
      case Arithmetic::Remainder: return sequence_.loop(rows_, [&] { remainder_of_row(); });
      case Arithmetic::Power:
        if (is_real()) chain(rows_, {Add, Log, Mul, Exp, Log, Mul, Exp});
        return on_scalar_unit(rows_ * cols_, work_.source_count + (is_real() ? 2 : 1));
      default: return work_.cost_class == CostClass::RowReduce ? places_in_rows() : places_in_columns();
    }
  }

  void remainder_of_row() {
    if (has_scalar()) chain(1, {Copy});
    chain(1, {Div, Add, Mul, Add});
    if (work_.arithmetic == Arithmetic::Fmod) return;
    // The sign is put right, and integers pass through f32 twice.
    chain(1, {Mul, Copy, Add, Add, Add});
    if (!is_real()) chain(1, {Add, Add, Add, Add});
  }

  void places_in_rows() {
    const int64_t repeats = ceil_div(cols_, lanes_);
    if (repeats == 1) return reduce(rows_);
    sequence_.loop(rows_, [&] {
      reduce(repeats);
      sequence_.loop(2, [&] {
        sequence_.elementwise(Copy, 1, 2 * repeats, a_, a_);
        sequence_.barrier();
      });
      reduce(1);
    });
    on_scalar_unit(rows_, 3);
  }

  /// One repeat of one row at a time: it counts and compares, and then keeps the index and the value.
  void places_in_columns() {
    sequence_.loop(rows_ * ceil_div(cols_, lanes_), [&] {
      for (const VectorOp op : {Add, Max}) {
        sequence_.elementwise(Add, 1, std::min(cols_, lanes_), d_, a_);
        sequence_.elementwise(op, 1, std::min(cols_, lanes_), d_, a_);
        sequence_.barrier();
      }
    });
  }

  void in_registers() {
    if (work_.cost_class == CostClass::RowReduce) reduce(rows_ * ceil_div(cols_, lanes_));
    for (const VectorOp op : register_steps(work_)) chain(rows_, {op});
  }

  /// Each step waits for the one before.
  void chain(int64_t rows, std::initializer_list<VectorOp> steps) {
    for (const VectorOp op : steps) {
      if (has_begun_ && !chip_.vector_in_order) sequence_.barrier();
      has_begun_ = true;
      sequence_.elementwise(op, rows, cols_, d_, a_);
    }
  }

  void reduce(int64_t repeats) {
    const int64_t blocks = chip_.vector.repeat_blocks;
    sequence_.emit({Reduce, a_.element_bytes, repeats, {}, {{{a_.address, 1, blocks, blocks}}}});
    if (!chip_.vector_in_order) sequence_.barrier();
  }

  void on_scalar_unit(int64_t turns, int accesses) {
    const double each = accesses * chip_.scalar.access_cycles + chip_.scalar.operation_cycles;
    sequence_.scalar_work(chip_.vector.scalar_round_trip + static_cast<double>(turns) * each);
  }

  bool has_scalar() const { return work_.source_count == 1; }
  bool is_real() const { return is_float(work_.sources[0].element); }

  const Chip& chip_;
  const Work& work_;
  VectorSequence sequence_;
  int64_t rows_ = work_.sources[0].rows;
  int64_t cols_ = work_.sources[0].cols;
  Rows a_ = Rows::of(work_.sources[0]);
  /// The steps of a reduction to an index write nothing as large as its source.
  Rows d_ = work_.arithmetic == Arithmetic::Place ? Rows() : Rows::of(work_.destination);
  int64_t lanes_ = sequence_.lanes(a_.element_bytes);
  bool has_begun_ = false;
};

}  // namespace

Cost composite_cost(const Chip& chip, const Work& work) { return Composite(chip, work).cost(); }

}  // namespace ptolab
