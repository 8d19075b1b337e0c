// What `run` says of the problem beside the time: its bound, and for a graph each kernel's.
#pragma once

#include "compiler/driver/compilation.h"
#include "hw/device/device.h"
#include "hw/simulated/distinct_bytes.h"
#include "models/estimate/bound.h"

namespace ptolab::api {

class RunBound {
 public:
  /// Before the run. A kernel's bytes are counted as it runs, so this must outlive the request's use.
  RunBound(const Build& build, const Chip& chip, RunRequest& request);
  RunBound(const RunBound&) = delete;

  /// After a run that has a time, and before the rest.
  void conclude(const RunRequest& request, const RunResult& result);
  double us() const { return bound_.us(); }
  void add_to_json(nlohmann::ordered_json& object) const;
  std::string text() const;
  /// The costliest of an ONNX graph's kernels. Those that only differ in their layer's number share a row.
  std::string kernel_table() const;

 private:
  struct KernelRow {
    std::string name;
    std::vector<std::string> nodes;
    std::optional<double> time_us;  ///< A card times only the whole graph.
    double bound_us = 0;
  };

  void take_from_run(const RunRequest& request, const Timing& timing);
  void take_from_graph(const RunRequest& request, const RunResult& result);

  const Build& build_;
  const Chip& chip_;
  DistinctBytes bytes_;
  Needs needs_;
  Bound bound_;
  double time_us_ = 0;
  int64_t workspace_bytes_ = 0;
  std::vector<KernelRow> kernels_;
};

}  // namespace ptolab::api
