#pragma once

#include "compiler/driver/compilation.h"
#include "compiler/driver/target_cache.h"
#include "compiler/graph/front_stages.h"

namespace ptolab {

/// A graph after the stages up to `memory`.
struct LoweredGraph : graphs::FrontOutput {
  /// As GraphSource's, with the outputs' shapes and the tensors that replace defaults.
  std::vector<GraphParameter> parameters;
  /// What each symbol among those has become: a number, or a symbol of the contract.
  std::map<std::string, Extent> lengths;

  /// The values that `sizes` give the contract's symbols; nothing if it does not serve those sizes.
  std::optional<DimensionValues> values_for(const DimensionValues& sizes) const;
};

/// An ONNX graph as read, with the chip that it is meant for, and what its compilations share.
class GraphSource {
 public:
  /// Reads the graph at once. Whether it compiles may depend on its arguments, so lowered() tells.
  GraphSource(const Input& input, const WorkloadOptions& options);
  GraphSource(const GraphSource&) = delete;

  const std::string& path() const { return path_; }
  const WorkloadOptions& options() const { return options_; }
  const Chip& chip() const { return chip_; }
  TargetCache& cache() const { return cache_; }
  /// The inputs, the outputs, the symbols that the options leave open, and the defaults as constants.
  const std::vector<GraphParameter>& parameters() const { return open_ ? open_->parameters : declared_; }

  /// With its symbols open if that serves `sizes`, and else with those fixed. Throws InputError, located.
  std::shared_ptr<const LoweredGraph> lowered(const DimensionValues& sizes,
                                              const graphs::Replacements& tensors) const;

 private:
  std::shared_ptr<const LoweredGraph> lower(const DimensionValues& sizes,
                                            const graphs::Replacements& tensors) const;
  /// Null if it does not compile so.
  std::shared_ptr<const LoweredGraph> lower_open(const graphs::Replacements& tensors) const;

  std::string path_;
  WorkloadOptions options_;
  Chip chip_;
  mutable TargetCache cache_;
  std::string text_;  ///< For messages; empty for a binary file.
  graphs::FrontOutput semantic_;
  std::vector<GraphParameter> declared_;
  std::shared_ptr<const LoweredGraph> open_;
};

}  // namespace ptolab
