// The contract stage: what a graph takes and gives, and the type of every value between.
#pragma once

#include "compiler/graph/operators/operator.h"
#include "compiler/passes/task_graph.h"

namespace ptolab::graphs {

struct Contract {
  OnnxModel model;
  std::map<std::string, TensorType> types;
  std::vector<GraphParameter> signature;  ///< The inputs, the outputs, then the symbolic dimensions.
  std::vector<IndexUse> index_uses;
  TiedSymbols tied;  ///< They are gone from the model and the signature.
};

/// Tensors to take in the place of defaults, by name.
using Replacements = std::map<std::string, OnnxTensor>;

/// Puts values in the place of symbols. Throws InputError for a name that is none.
void fix_dimensions(OnnxModel& model, const DimensionValues& values);
/// Throws InputError for a tensor whose shape is not the declared one.
void replace_defaults(OnnxModel& model, const Replacements& tensors);
/// Drops the nodes and initialisers that no output needs, and outputs that repeat another or are inputs.
void drop_unused(OnnxModel& model);
/// Throws InputError for a node that cannot be compiled, or an output that is declared as something else.
void infer_types(Contract& contract);
void make_signature(Contract& contract);

/// What a user can name, as far as declarations tell: the inputs, the outputs (without their shapes), the
/// symbols that `fixed` leaves, and the defaults as constants.
std::vector<GraphParameter> declared_parameters(const OnnxModel& model, const DimensionValues& fixed);

/// For each symbol a length at which the inputs have about 2^`bits` elements.
DimensionValues assumed_dimensions(const Contract& contract, int bits);

/// How kernels see a tensor of that type.
GraphParameter tensor_parameter(std::string name, const TensorType& type, ParameterRole role);
GraphParameter constant_parameter(std::string name, const OnnxTensor& tensor);
/// As in "input x: f32[N, 128]".
std::string describe(const GraphParameter& parameter);
std::string to_string(const Contract& contract);

}  // namespace ptolab::graphs
