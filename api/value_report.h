// What `run` says about values, as text, diagnostics and JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "api/report.h"
#include "compiler/graph/onnx/model.h"
#include "hw/ascend/output_check.h"
#include "hw/inspect/non_finite.h"
#include "hw/inspect/seen_tiles.h"

namespace ptolab::api {

/// Who gave a value: an op of a kernel, one of some nodes of a graph, or else nothing.
struct Author {
  std::optional<OpRun> op;
  std::vector<graphs::OnnxNode> nodes;
};

class ValueReport {
 public:
  ValueReport(Report& report, std::string path) : report_(report), path_(std::move(path)) {}

  // Each OpRun is of `graph`.
  void add_prints(const TaskGraph& graph, const SeenTiles& seen);
  void add_tile(const TaskGraph& graph, const std::string& name, const SeenTile& tile);
  void add_inner_values(const std::vector<std::string>& names);
  /// `reference` is in the type of `tensor`. The author is that of the first wrong element.
  void add_comparison(const TaskGraph& graph, const std::string& name, const Tensor& tensor,
                      const Tensor& reference, const Mismatch& mismatch, const Author& author);
  /// With no `nodes`, the ops of `origin` are named.
  void add_non_finite(const TaskGraph& graph, const std::string& name, const Tensor& tensor,
                      const NonFinite& origin, const std::vector<graphs::OnnxNode>& nodes);

  std::string text;
  nlohmann::ordered_json json = nlohmann::ordered_json::object();

 private:
  void diagnose(const TaskGraph& graph, const Author& author, std::string_view severity,
                const std::string& message);

  Report& report_;
  std::string path_;
};

}  // namespace ptolab::api
