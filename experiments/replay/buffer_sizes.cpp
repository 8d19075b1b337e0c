#include "experiments/replay/buffer_sizes.h"

namespace ptolab {
namespace {

int element_size(std::string_view type, int otherwise) {
  const int size = element_bytes_of(type);
  return size > 1 || type.ends_with("INT8") || type == runtime_type_of(Element::I1) ? size : otherwise;
}

int64_t end_of(const TaskArgument& view, int usual_size) {
  return (view.start + view.span()) * element_size(view.type, usual_size);
}

}  // namespace

BufferSizes::BufferSizes(const RuntimeGraph& graph) : graph_(graph) {
  for (const RuntimeTask& task : graph.tasks) {
    for (const TaskArgument& view : task.arguments) {
      if (view.tensor < 0 || view.rank == 0) continue;
      const int size = element_bytes_of(graph.tensors[view.tensor].type);
      const TaskArgument*& furthest = furthest_[view.tensor];
      if (furthest == nullptr || end_of(view, size) > end_of(*furthest, size)) furthest = &view;
    }
  }
}

std::optional<int64_t> BufferSizes::room_of(const TaskArgument& view, Element element,
                                            bool has_contents) const {
  const RuntimeTensor unlisted;
  const RuntimeTensor& tensor = view.tensor < 0 ? unlisted : graph_.tensors[view.tensor];
  if (tensor.elements == 0 && (view.rank == 0 || has_contents)) return std::nullopt;
  const int size = element_size(view.type, element_size(tensor.type, size_of(element)));
  int64_t end = std::max(end_of(view, size), tensor.elements * element_size(tensor.type, size));
  if (tensor.elements == 0 && view.tensor >= 0) end = std::max(end, end_of(*furthest_.at(view.tensor), size));
  return end - view.start * size;
}

}  // namespace ptolab
