#pragma once

#include <deque>

#include "api/inner_values.h"
#include "api/value_report.h"
#include "support/files.h"

namespace ptolab::api {

/// The values of one `run`: those that are returned, saved or expected, its prints, and its NaNs. Anything
/// but a parameter's contents takes a further pass, which is made only if it is asked for or something is
/// wrong.
class RunValues {
 public:
  /// Reads the references and opens the files to save, so that a bad name or path costs no run.
  RunValues(const RunOptions& options, const Workload& workload, RunReport& report);

  /// Those whose contents the run must give.
  std::vector<int> parameters() const;
  /// After a run without findings.
  void conclude(const Build& build, const RunRequest& request);
  bool any_differs() const { return any_differs_; }
  /// Writes the files, and leaves the tensors of `outputs` and `saves` in the result.
  void deliver();

  void add_to_json(nlohmann::ordered_json& object) const { object.update(said_.json); }
  std::string text() const { return said_.text.empty() ? "" : "\n" + said_.text; }

 private:
  /// A parameter, a tile, or else an inner value.
  struct Wanted {
    std::string name;
    std::optional<int> parameter;
    std::optional<TileChoice> tile;
    std::string path;  ///< Of the file to save, or of the reference.
    std::optional<NumpyArray> reference;
    Tensor tensor;
    Author author;
  };

  Wanted& want(std::string name);
  Wanted& want(std::string_view option, const std::string& assignment);
  InspectedRun inspected();
  void take_tiles();
  void take_inner_values();
  Tensor reference_for(Wanted& wanted);
  void compare();
  void explain_non_finite();
  std::vector<graphs::OnnxNode> nodes_making(const std::string& output, const NonFinite& origin);

  const RunOptions& options_;
  const Workload& workload_;
  RunReport& report_;
  ValueReport said_;
  std::vector<Wanted> wanted_;  ///< The options' `outputs`, `saves` and `expected`.
  std::deque<OutputFile> files_;
  std::vector<std::string> inner_names_;
  std::optional<OpenedGraph> opened_;
  const Build* build_ = nullptr;
  const RunRequest* request_ = nullptr;
  std::optional<Build> in_written_order_;
  bool any_differs_ = false;
};

}  // namespace ptolab::api
