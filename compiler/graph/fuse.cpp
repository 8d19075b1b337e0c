#include "compiler/graph/fuse.h"

#include <algorithm>

#include "compiler/graph/attention_kernel.h"
#include "compiler/graph/contract.h"
#include "compiler/graph/inline_producers.h"
#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

using Kind = PrimitiveKind;

bool is_broadcast(const Primitive& view) {
  const auto last = static_cast<int>(view.type.shape.size()) - 1;
  return view.kind == Kind::Reindex && std::ranges::count(view.sources, last, &AxisSource::axis) == 0;
}

class Fuser {
 public:
  Fuser(TensorGraph graph, std::vector<GraphParameter> signature)
      : graph_(std::move(graph)), dispatch_{std::move(signature)} {}

  Dispatch run() {
    bind_signature();
    // Two trial rounds show what must be in memory anyway, and what would be read or computed twice.
    start_round({});
    const std::vector<Inlined> trial = make_kernels();
    start_round(meetings_of_reductions());
    keep_factors(trial);
    keep_shared_values(make_kernels());
    std::vector<Inlined> kernels = make_kernels();
    for (auto inlined = kernels.rbegin(); inlined != kernels.rend(); ++inlined) {
      FusedKernel& kernel = dispatch_.kernels.emplace_back(std::move(inlined->kernel));
      inlined->primitives.insert(kernel.store.buffer);
      kernel.operators = operators_of(inlined->primitives);
      for (const TensorId id : inlined->primitives) {
        std::ranges::copy(at(id).further_nodes, std::back_inserter(kernel.nodes));
        if (at(id).node >= 0) kernel.nodes.push_back(at(id).node);
      }
      for_each_access(kernel, [&](StridedAccess& access) { access.buffer = buffer_of(access.buffer); });
    }
    return std::move(dispatch_);
  }

 private:
  const Primitive& at(TensorId id) const { return graph_.primitives[id]; }
  bool is_empty(TensorId id) const { return product_of(at(id).type.shape) == 0; }

  /// A kernel writes straight into an output, unless its value has a buffer already.
  void bind_signature() {
    for (TensorId id = 0; id < std::ssize(graph_.primitives); ++id)
      if (at(id).kind == Kind::Input) buffers_[id] = static_cast<int>(at(id).value);
    auto buffer =
        static_cast<int>(std::ranges::count(dispatch_.buffers, ParameterRole::Input, &GraphParameter::role));
    for (TensorId& output : graph_.outputs) {
      output = storage_of(graph_, output);
      if (buffers_.contains(output) || at(output).kind == Kind::Constant) {
        graph_.primitives.push_back(
            {.kind = Kind::Map, .type = at(output).type, .operands = {output}, .origin = "Identity"});
        output = static_cast<TensorId>(graph_.primitives.size()) - 1;
      }
      buffers_[output] = buffer++;
    }
  }

  void start_round(const std::vector<TensorId>& in_memory) {
    in_memory_.assign(graph_.primitives.size(), false);
    for (const TensorId id : in_memory) in_memory_[id] = true;
    for (const TensorId output : graph_.outputs) in_memory_[output] = true;
  }

  /// Where two reductions of like tensors first meet, if each went to memory by itself. With that value in
  /// memory instead, they share a kernel.
  std::vector<TensorId> meetings_of_reductions() const {
    std::vector<TensorId> meetings;
    std::vector<std::optional<TensorId>> reduction(graph_.primitives.size());
    for (TensorId id = 0; id < std::ssize(reduction); ++id) {
      if (at(id).kind == Kind::Reduce && in_memory_[id]) reduction[id] = id;
      if (at(id).kind != Kind::Map) continue;
      bool meets = false;
      for (const TensorId operand : at(id).operands) {
        const std::optional<TensorId> one = reduction[id];
        const std::optional<TensorId> other = reduction[operand];
        meets = meets || (one && other && one != other &&
                          at(at(*one).operands[0]).type.shape == at(at(*other).operands[0]).type.shape);
        if (other) reduction[id] = other;
      }
      if (!meets) continue;
      meetings.push_back(id);
      reduction[id].reset();
    }
    return meetings;
  }

  bool share_a_buffer(TensorId a, TensorId b) const {
    return buffers_.contains(a) && buffers_.contains(b) && buffers_.at(a) == buffers_.at(b);
  }

  /// The last to run comes first.
  std::vector<KernelRoot> roots_of(TensorId id) const {
    const Primitive& primitive = at(id);
    if (primitive.kind == Kind::Input || primitive.kind == Kind::Constant || is_empty(id)) return {};
    std::vector<KernelRoot> parts;
    if (primitive.kind == Kind::Scatter) {
      parts.push_back({primitive.operands[1], id, 0, true});
      if (!share_a_buffer(storage_of(graph_, primitive.operands[0]), id))
        parts.push_back({primitive.operands[0], id});
      return parts;
    }
    for (size_t i = primitive.offsets.size(); i-- > 0;)
      parts.push_back({primitive.operands[i], id, primitive.offsets[i]});
    if (primitive.kind == Kind::Overlay) return parts;
    if (primitive.kind != Kind::Concat) return {{id, id}};
    const int axis = primitive.axes[0];
    Extent start;
    for (const TensorId part : primitive.operands) {
      parts.push_back({part, id, start * dense_strides(primitive.type.shape)[axis]});
      start = start + at(part).type.shape[axis];
    }
    return {parts.rbegin(), parts.rend()};
  }

  /// From the last to run to the first.
  std::vector<Inlined> make_kernels() {
    std::vector<bool> wanted(graph_.primitives.size());
    for (const TensorId output : graph_.outputs) wanted[output] = true;
    std::vector<Inlined> kernels;
    for (auto id = static_cast<TensorId>(wanted.size()); id-- > 0;) {
      if (!wanted[id]) continue;
      for (const KernelRoot& root : roots_of(id)) {
        kernels.push_back(at(id).kind == Kind::Attention ? attention_kernel(graph_, in_memory_, id)
                                                         : inline_producers(graph_, in_memory_, root));
        for_each_access(kernels.back().kernel, [&](const StridedAccess& access) {
          wanted[access.buffer] = in_memory_[access.buffer] = true;
        });
      }
    }
    return kernels;
  }

  /// What the cube core loads is in memory in any case. Unless its other users know that from the start, they
  /// compute it again, and send the reductions that they cannot hold to kernels of their own.
  void keep_factors(const std::vector<Inlined>& kernels) {
    for (const Inlined& inlined : kernels)
      if (const std::optional<MatrixProduct>& product = inlined.kernel.product)
        for (const TensorId id : {product->a.buffer, product->b.buffer})
          if (at(id).kind == Kind::Map) in_memory_[id] = true;
  }

  /// Of a chain that several kernels compute, only the end goes to memory.
  void keep_shared_values(const std::vector<Inlined>& kernels) {
    std::vector<int> copies(graph_.primitives.size());
    for (const Inlined& inlined : kernels)
      for (const TensorId id : inlined.primitives) ++copies[id];
    // For a view, the fewest copies among what uses it.
    std::vector<int> fewest = copies;
    for (auto id = static_cast<TensorId>(copies.size()); id-- > 0;) {
      const Primitive& primitive = at(id);
      const bool is_view = primitive.kind == Kind::Reindex || primitive.kind == Kind::Reshape;
      // Widening a tensor again costs less than loading it widened.
      const bool widens = primitive.kind == Kind::Map && primitive.op == MapOp::Cast &&
                          size_of(primitive.type.element) > size_of(at(primitive.operands[0]).type.element);
      // So does taking a mean or a maximum off it again.
      const bool centres = primitive.kind == Kind::Map && primitive.op == MapOp::Sub &&
                           is_broadcast(at(primitive.operands[1]));
      const bool is_free = is_view || widens || centres;
      if (!is_free && fewest[id] < copies[id] && copies[id] > 1) in_memory_[id] = true;
      spend_work(std::ssize(primitive.operands));
      for (const TensorId operand : primitive.operands)
        fewest[operand] = std::min(fewest[operand], is_free ? fewest[id] : copies[id]);
    }
  }

  std::string operators_of(const std::set<TensorId>& primitives) const {
    std::string names;
    std::set<std::string> seen;
    for (const TensorId id : primitives)
      if (seen.insert(at(id).origin).second) names += (names.empty() ? "" : "+") + at(id).origin;
    return names;
  }

  int buffer_of(TensorId id) {
    const auto [entry, added] = buffers_.emplace(id, static_cast<int>(dispatch_.buffers.size()));
    if (!added) return entry->second;
    const bool is_constant = at(id).kind == Kind::Constant;
    dispatch_.buffers.push_back(
        tensor_parameter(fmt::format("{}{}", is_constant ? "constant" : "workspace", entry->second),
                         at(id).type, is_constant ? ParameterRole::Constant : ParameterRole::Workspace));
    dispatch_.buffers.back().contents = at(id).contents.bytes;
    return entry->second;
  }

  TensorGraph graph_;
  Dispatch dispatch_;
  std::map<TensorId, int> buffers_;
  std::vector<bool> in_memory_;
};

}  // namespace

Dispatch fuse(TensorGraph graph, std::vector<GraphParameter> signature) {
  return Fuser(std::move(graph), std::move(signature)).run();
}

}  // namespace ptolab::graphs
