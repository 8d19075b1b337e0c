#pragma once

#include <cstdint>

#include "models/detailed/vector_instruction.h"

namespace ptolab {

/// Rows of UB as the vector unit walks them.
struct Rows {
  int64_t address = 0;
  int64_t pitch = 0;       ///< Bytes from one row to the next; 0 repeats one row.
  int element_bytes = 0;   ///< 0 if there is no such operand.
  bool one_block = false;  ///< Each row is a single block, which stands for all its columns.

  static Rows of(const TileRef& tile);
  Rows from_column(int64_t column) const;
};

/// How A2/A3's library covers a rectangle. A strip is a column of repeats, and takes one instruction.
enum class Walk : uint8_t {
  Fewest,        ///< Dense rows as one, and else as `Shorter`.
  Shorter,       ///< By rows or by strips, whichever are fewer.
  Strips,        ///< By rows if the strides are too long for that.
  EachRow,       ///< An instruction for each row.
  RowsThenTail,  ///< That for the whole repeats, and a strip for the rest.
};

/// Adds up the cost of the machine instructions that one tile op expands to.
class VectorSequence {
 public:
  explicit VectorSequence(const Chip& chip) : chip_(chip) {}

  /// Elements that one repeat covers.
  int64_t lanes(int element_bytes) const;

  /// `times` instructions like this one, none waiting for another.
  void emit(const VectorInstruction& instruction, int64_t times = 1);
  /// d = op(a, b) over a rectangle. Returns how many instructions that takes.
  int64_t elementwise(VectorOp op, int64_t rows, int64_t cols, const Rows& d, const Rows& a = {},
                      const Rows& b = {}, Walk walk = Walk::Fewest);
  /// What follows waits for what went before.
  void barrier();
  /// Cycles for which V waits for the scalar unit.
  void scalar_work(double cycles);
  /// Runs `body` once and counts it `times` times.
  void loop(int64_t times, const auto& body) {
    if (times <= 0) return;
    const double outer = weight_;
    weight_ *= static_cast<double>(times);
    body();
    weight_ = outer;
  }

  Cost finish() const;

 private:
  const Chip& chip_;
  Cost total_{.issues = 0};
  double weight_ = 1;
};

}  // namespace ptolab
