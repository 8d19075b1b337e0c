// What is tiled already goes through the target stage alone.
#pragma once

#include "compiler/driver/compilation.h"

namespace ptolab {

/// Whether any choice is made, rather than left to the file.
inline bool asks_for_passes(const CompileOptions& options) {
  return options.sync || options.memory || options.buffers || options.automatic || options.event_ids ||
         options.reorder.value_or(false);
}

std::unique_ptr<Compilation> compilation_of(const KernelSource& source, double work_factor);

/// A graph that `compile` wrote as .pto.
struct TiledGraph {
  std::string path;
  std::string text_hash;
  Chip chip;
  TaskGraph graph;
};
std::unique_ptr<Compilation> compilation_of(const TiledGraph& source, double work_factor);

}  // namespace ptolab
