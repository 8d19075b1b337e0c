// A graph through the stages up to `memory`, which run again where the given tensors have a say.
#pragma once

#include "compiler/graph/front_stages.h"
#include "hw/workload/workload.h"

namespace ptolab {

class GraphFront {
 public:
  GraphFront(const graphs::OnnxFile& file, const WorkloadOptions& options);

  /// As Workload's.
  const std::vector<GraphParameter>& parameters() const { return parameters_; }
  Arguments complete(Arguments arguments, std::optional<uint64_t> seed);

  /// Throws InputError if the graph does not compile with the sizes known so far. complete() may replace it.
  const std::shared_ptr<const graphs::FrontOutput>& output() const;
  /// After complete(), makes parameters() the leading ones of a graph that was built from output().
  void lead_with_parameters(TaskGraph& graph) const;

 private:
  void compile(DimensionValues sizes);
  bool take_replacements(const Arguments& arguments);
  /// What a symbol is in output(): a number, or one of its symbols.
  Extent length_of(const std::string& symbol);
  /// The values that `sizes` give the symbols of output(); nothing if it does not serve those sizes.
  std::optional<DimensionValues> sizes_in_output(const DimensionValues& sizes);

  std::string path_;
  std::string text_;  ///< For messages; empty for a binary file.
  DimensionValues dimensions_;
  double work_factor_;
  graphs::FrontOutput semantic_;
  std::vector<GraphParameter> parameters_;
  bool is_complete_ = false;

  /// What the stages last ran with, and what came of it.
  DimensionValues sizes_;
  graphs::Replacements replacements_;
  std::shared_ptr<const graphs::FrontOutput> output_;
  graphs::TiedSymbols tied_;
  std::optional<InputError> refusal_;
};

}  // namespace ptolab
