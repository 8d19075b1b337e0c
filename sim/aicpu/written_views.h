// The views of one buffer that tasks have written, by where they lie.
#pragma once

#include <functional>
#include <memory>

#include "sim/aicpu/graph.h"

namespace ptolab {

/// Views of one type and equal row-major strides are compared by dimension, and others by their byte ranges.
/// A search costs about the logarithm of the views held, and a step for each that it finds.
class WrittenViews {
 public:
  struct Writer {
    int task = 0;
    int argument = 0;
    int64_t place_in_ring = 0;
  };
  /// `covered`: the view that is looked for contains the writer's. Returns whether to forget the writer.
  using Visitor = std::function<bool(const Writer& writer, bool covered)>;

  WrittenViews();
  ~WrittenViews();

  /// Both need a view with elements.
  void add(const TaskArgument& view, const Writer& writer);
  void visit_overlapping(const TaskArgument& view, const Visitor& visit);

 private:
  class Index;
  std::unique_ptr<Index> index_;
};

}  // namespace ptolab
