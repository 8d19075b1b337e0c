#include "compiler/graph/memory_order.h"

#include <algorithm>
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

Term in_memory(Term x) { return x.uniform_value() ? x : strided(x, x.shape(), dense_strides(x.shape())); }

Term moved_axis(Term x, int from, int to) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

Term second_axis_last(Term x) {
  const Term view = moved_axis(x, 1, x.rank() - 1);
  const Term stored = x.primitive().kind == PrimitiveKind::Reshape ? x.operand(0) : x;
  if (stored.primitive().kind != PrimitiveKind::Constant) return view;
  const Extents shape = x.shape();
  const int64_t moved = shape[1].evaluate({});
  const int64_t passed = product_of(std::span(shape).subspan(2)).evaluate({});
  if (moved == 1 || passed == 1) return view;
  const std::string& from = *stored.primitive().contents.bytes;
  const int64_t size = size_of(x.element());
  std::string bytes(from.size(), '\0');
  char* to = bytes.data();
  for (int64_t start = 0; start < std::ssize(from); start += moved * passed * size)
    for (int64_t i = 0; i < passed; ++i)
      for (int64_t j = 0; j < moved; ++j) to = std::copy_n(&from[start + (j * passed + i) * size], size, to);
  return x.builder->constant({view.primitive().type, Contents(std::move(bytes))});
}

// A tile's row of int8 fills half a request to memory at best, while a panel's run of k fills a whole one.
Term ordered_for_int8(Term b, const Extent& rows) {
  constexpr int64_t kLeastSide = 512;
  const Extents shape = b.shape();
  const PrimitiveKind kind = b.primitive().kind;
  const int64_t least_rows = kind == PrimitiveKind::Constant ? 256 : 2048;
  if (b.rank() != 2 || kind == PrimitiveKind::Reindex || rows.constant() < least_rows ||
      shape[0].constant() < kLeastSide || shape[1].constant() < kLeastSide)
    return b;
  const Term turned = kind == PrimitiveKind::Constant
                          ? squeeze(second_axis_last(reshape(b, {1, shape[0], shape[1]})), {0})
                          : in_memory(transpose(b, {1, 0}));
  return transpose(turned, {1, 0});
}

}  // namespace ptolab::graphs
