#include "compiler/graph/memory_order.h"

#include <numeric>

namespace ptolab::graphs {

Term strided(Term x, Extents shape, Extents strides) {
  const Primitive& source = x.primitive();
  if (source.kind == PrimitiveKind::Strided && source.strides == dense_strides(source.type.shape))
    x = x.operand(0);
  return x.builder->add({.kind = PrimitiveKind::Strided,
                         .type = {x.element(), std::move(shape)},
                         .operands = {x.id},
                         .strides = std::move(strides)});
}

Term in_memory(Term x) {
  const PrimitiveKind kind =
      (x.primitive().kind == PrimitiveKind::Reshape ? x.operand(0) : x).primitive().kind;
  return kind <= PrimitiveKind::Size ? x : strided(x, x.shape(), dense_strides(x.shape()));
}

Term moved_axis(Term x, int from, int to) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

// A tile's row of int8 fills half a request to memory at best, while a panel's run of k fills a whole one.
Term ordered_for_int8(Term b, const Extent& rows) {
  constexpr int64_t kLeastSide = 512;
  const Extents shape = b.shape();
  // A constant is copied at compile time.
  const int64_t least_rows = b.constant_view() ? 256 : 2048;
  if (b.rank() != 2 || b.primitive().kind == PrimitiveKind::Reindex || rows.constant() < least_rows ||
      shape[0].constant() < kLeastSide || shape[1].constant() < kLeastSide)
    return b;
  return transpose(in_memory(transpose(b, {1, 0})), {1, 0});
}

}  // namespace ptolab::graphs
