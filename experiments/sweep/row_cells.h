// The cells of a sweep's row: what the point's command reported, and what follows from that and its chip.
#pragma once

#include <array>
#include <optional>

#include "experiments/sweep/experiment.h"
#include "models/chip.h"
#include "support/process.h"

namespace ptolab {

using SweepRow = std::map<std::string, std::string>;

/// What explains a time. Only a row that has one has these.
inline constexpr std::array kFigureColumns{
    "interval_low_us", "interval_high_us", "bound_us",   "bound_by",        "bound_share",       "bottleneck",
    "launch_us",       "scheduling_us",    "fetch_us",   "bytes_read",      "bytes_written",     "hbm_bytes",
    "l2_hit_rate",     "hbm_use",          "l2_use",     "cube_cores_used", "vector_cores_used", "cube.S",
    "cube.MTE2",       "cube.MTE1",        "cube.M",     "cube.FIX",        "cube.MTE3",         "vector.S",
    "vector.MTE2",     "vector.V",         "vector.MTE3"};

/// From the JSON that the point's `run` or `tune` printed, and how it ended.
SweepRow cells_of(const Experiment& experiment, const SweepPoint& point, const ProcessResult& result);

/// Adds the parameters of the rows' chips, as `chip.KEY`, and what needs them: `hbm_use`, `l2_use` and
/// `bottleneck`.
class ChipCells {
 public:
  explicit ChipCells(const Experiment& experiment);

  const std::vector<std::string>& columns() const { return columns_; }
  void add_to(SweepRow& row, const SweepPoint& point);

 private:
  struct Known {
    SweepRow cells;
    double hbm_bytes_per_us = 0, l2_bytes_per_us = 0;
    double write_back_saving = 0;  ///< The share by which a written byte costs HBM less than a read one.
    bool shares_bandwidth = false;
  };
  const Known& known_of(const std::string& name, const SweepPoint& point);
  Known read(const std::string& name, const std::vector<std::string>& overrides) const;

  const Experiment& experiment_;
  std::vector<std::string> columns_;
  std::map<std::pair<std::string, std::vector<std::string>>, Known> known_;
};

}  // namespace ptolab
