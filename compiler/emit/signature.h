// What a caller must pass to an exported function.
#pragma once

#include "compiler/passes/task_graph.h"

namespace ptolab {

struct SignatureEntry {
  GraphParameter parameter;  ///< Without a shape, a tensor may have any.
  Extents strides;           ///< In elements; empty for compact and row-major.
  bool used = true;          ///< Otherwise None will do.
  bool passed = true;        ///< Dimensions follow from shapes, and block indices from the launch.
  bool is_untyped = false;   ///< A tensor may have any element.
};

/// How a graph's dimension follows from one size of a tensor, which is `factor * symbol + rest`.
struct SymbolSource {
  std::string symbol;
  int entry = 0;
  int dimension = 0;
  Extent factor, rest;  ///< In symbols that come earlier.
};

struct Signature {
  /// One for each of the graph's parameters, up to its constants and workspace.
  std::vector<SignatureEntry> entries;
  std::vector<SymbolSource> symbols;
  std::optional<Element> result;
};

/// A pointer of a .pto kernel has the shape and strides of its view, if it has just one and that is a formula
/// in the scalar arguments. Throws InputError if no shape determines one of a graph's dimensions.
Signature signature_of(const TaskGraph& graph);

/// The element of the one scalar that a function returns. Throws InputError if it returns anything else.
std::optional<Element> returned_scalar(const Function& function);

/// Makes a .pto kernel that returns a scalar store it to a new last parameter, a workspace of one element.
void store_returned_scalar(TaskGraph& graph);

}  // namespace ptolab
