// A window on GM as the PTO library takes it, and the windows that one call of the library can move.
#pragma once

#include "compiler/analysis/scalars.h"
#include "compiler/emit/code.h"
#include "compiler/ir/ops/transfer_limits.h"

namespace ptolab {

struct CppWindow {
  struct Side {
    Term size = 1;
    Term stride = 1;
    Range strides{1, 1};  ///< The values that `stride` may have.
  };

  Term start;
  std::vector<Side> sides;  ///< The rows, which may fold several dimensions, and then the columns.
  bool by_column = false;

  /// A line is what lies in one piece in GM: a row, or with `by_column` a column.
  const Side& along_line() const { return sides[sides.size() - (by_column ? 2 : 1)]; }
  const Side& across_lines() const { return sides[sides.size() - (by_column ? 1 : 2)]; }
  CppWindow line(const Term& index) const;
};

/// Facts that must all hold, of which some are known now and the rest when the kernel runs.
class Conditions {
 public:
  /// `what` names the value in a message, and `range` is what is known of it.
  void require_between(std::string_view what, const Term& value, Range range, int64_t low, int64_t high);
  /// For a size or an offset that the kernel's own types keep within `most`.
  void require_at_most(std::string_view what, const Term& value, int64_t most, int64_t limit);
  void require_multiple(std::string_view what, const Term& value, int64_t of);
  void require_at_run_time(std::string test) { tests_.push_back(std::move(test)); }

  /// Says which is known not to hold; empty if none is.
  const std::string& failure() const { return failure_; }
  /// The C++ test of the open ones; empty if there are none.
  std::string test() const;

 private:
  std::string failure_;
  std::vector<std::string> tests_;
};

/// The library narrows strides, gaps and counts to the fields of its instructions, and checks few of them.
/// `most` has the lines that the tile can hold, and their length.
void require_one_call(Conditions& conditions, const CppWindow& window, Shape<int64_t> most, const TileOp& op,
                      const TransferLimits& limits);

}  // namespace ptolab
