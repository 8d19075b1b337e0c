#pragma once

#include "compiler/driver/graph_source.h"

namespace ptolab {

/// What the arguments of one call tell the compiler.
struct GraphCall {
  DimensionValues given;  ///< The code may serve these alone, if the graph needs that.
  DimensionValues sizes;  ///< Of every symbol, given or made up. Schedules are chosen for them.
  graphs::Replacements tensors;
};

/// The builds for a call lead with the source's parameters. Without one, they serve any sizes, and have no
/// place for defaults and tied symbols. Throws InputError for a graph that needs a size that it was not
/// given.
std::unique_ptr<Compilation> compilation_of(const GraphSource& source,
                                            const std::optional<GraphCall>& call = {});

}  // namespace ptolab
