// A measurement made ready to simulate.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/passes/task_graph.h"
#include "experiments/validate/measurements.h"
#include "models/chip.h"
#include "sim/finding.h"
#include "support/error.h"

namespace ptolab::validation {

/// The chip to simulate for a row that was measured on `measured_on`, when `subject` is under study: the
/// subject itself if it is that chip or a file that stands for it; that chip with the subject's changes if
/// it extends the subject; otherwise nothing.
std::optional<Chip> chip_under_study(const std::string& measured_on, const Chip& subject);

/// `error`, saying which row it arose in.
InputError in_case(const Measurement& row, const InputError& error);

/// What the checker finds, in the task to whose text the lines refer.
struct CaseFaults {
  const Task& task;
  std::vector<Finding> findings;
};

class Case {
 public:
  /// Compiles the row's kernel.
  Case(Measurement row, Chip chip);

  const Measurement& row() const { return row_; }
  const Chip& chip() const { return chip_; }
  /// The kernel, as .pto text.
  const std::string& text() const;
  const TaskGraph& graph() const;
  /// The launch size of its first task.
  int blocks() const;
  /// `chip` may differ from chip() only in timing.
  Times predict(const Chip& chip, const std::string& model) const;
  CaseFaults faults() const;

 private:
  struct Ready;

  Measurement row_;
  Chip chip_;
  std::shared_ptr<const Ready> ready_;
};

/// The rows that `subject` bears on; or without one all rows, each on its own chip with `overrides`.
std::vector<Case> prepare_cases(const std::vector<Measurement>& rows, const std::optional<Chip>& subject,
                                const std::vector<std::string>& overrides = {});

}  // namespace ptolab::validation
