// Runs an experiment's points, each as one `ptolab run` or `tune`, and keeps each result as it arrives.
#pragma once

#include <functional>
#include <optional>

#include "experiments/sweep/inputs.h"
#include "support/enum_array.h"

namespace ptolab {

/// `Refused` is bad input, such as tiles that do not fit. `Failed` is a crash, a time-out, a missing
/// device or an input that changed, which a later sweep tries again.
enum class PointStatus : uint8_t { Ok, Faulty, Refused, Failed };
inline constexpr EnumNames<PointStatus, 4> kPointStatusNames{{{"ok", "faulty", "refused", "failed"}}};

struct SweepSettings {
  std::string journal;
  int workers = 0;
  double timeout_s = 3600;
  std::string scheduler;   ///< The address of Dask's; empty for local processes.
  double patience_s = 60;  ///< How long to wait for the scheduler, or while it has no worker.
  std::function<void(size_t done, size_t total)> on_progress;
  std::function<void(const std::string&)> on_warning;
};

struct SweepTable {
  std::vector<std::string> columns;
  std::vector<std::map<std::string, std::string>>
      rows;  ///< One for each point, in order. A cell may be absent.
  EnumArray<PointStatus, size_t, 4> counts{};
  size_t ran = 0;
  size_t resumed = 0;
};

/// The journal's results are taken for points whose options, input files and build of ptolab are unchanged.
SweepTable run_sweep(const Experiment& experiment, SweepInputs& inputs, const SweepSettings& settings);

/// Whether the point was refused because it lacks an argument that its time depends on, or did no work.
bool lacks_arguments(const std::map<std::string, std::string>& row);

/// Whether the file is a table that a sweep wrote, with no column added, and so may be replaced unasked.
bool is_sweep_table(const std::string& path, const SweptOptions& options);

std::string to_csv(const SweepTable& table);

}  // namespace ptolab
