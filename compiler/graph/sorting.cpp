#include "compiler/graph/sorting.h"

#include <cmath>

#include "compiler/graph/operators/operator.h"
#include "support/arithmetic.h"

namespace ptolab::graphs {
namespace {

/// The padding loses every tie, since it comes last.
Term padded_with_lowest(Term keys, int64_t multiple) {
  const int64_t length = keys.shape()[1].evaluate({});
  return concat(
      {keys, broadcast(like(keys, -INFINITY), {keys.shape()[0], round_up(length, multiple) - length})}, 1);
}

SortedRows largest_of_short_rows(Term keys, int64_t count) {
  keys = padded_with_lowest(keys, kSortedRunLength);
  const Extent rows = keys.shape()[0];
  // A sort only carries its tags along, so they can be the bits of floats, which need no conversion
  // afterwards.
  std::vector<Word> places(kMostSortedAtOnce);
  const int64_t span = sorted_span(keys.shape()[1].evaluate({}));
  for (int64_t i = 0; i < kMostSortedAtOnce; ++i)
    places[i] = std::bit_cast<uint32_t>(static_cast<float>(i % span));
  const Term tags = keys.builder->constant(tensor_of_words({Element::U32, {kMostSortedAtOnce}}, places));
  const Term pairs = keys.builder->add({.kind = PrimitiveKind::Sort,
                                        .type = {Element::F32, {rows, 2 * count}},
                                        .operands = {keys.id, tags.id},
                                        .axes = {1}});
  return {slice(pairs, 1, 0, count, 2), slice(pairs, 1, 1, count, 2)};
}

}  // namespace

int64_t sorted_span(int64_t width) {
  int64_t span = kSortedRunLength;
  while (span < width) span *= 4;
  return span;
}

bool can_sort(const Extent& length, const Extent& count) {
  constexpr int64_t kPlacesInF32 = 1 << 24;
  if (!length.constant() || !count.constant()) return false;
  return length.evaluate({}) <=
         (count.evaluate({}) <= kLongestSortedRow / 2 ? kPlacesInF32 : kLongestSortedRow);
}

SortedRows largest_of_rows(Term keys, int64_t count) {
  if (keys.shape()[1].evaluate({}) <= kLongestSortedRow) return largest_of_short_rows(keys, count);
  // The largest of a long row are among the largest of its pieces.
  keys = padded_with_lowest(keys, kLongestSortedRow);
  const Extent rows = keys.shape()[0];
  const int64_t pieces = keys.shape()[1].evaluate({}) / kLongestSortedRow;
  const SortedRows each = largest_of_short_rows(reshape(keys, {rows * pieces, kLongestSortedRow}), count);
  const Term piece = cast(positions_along(*keys.builder, {rows, pieces, count}, 1), Element::F32);
  const Term places = reshape(each.places, {rows, pieces, count}) + piece * kLongestSortedRow;
  const SortedRows all = largest_of_rows(reshape(each.values, {rows, pieces * count}), count);
  return {all.values, gather_elements(reshape(places, {rows, pieces * count}), cast(all.places, Element::I32),
                                      1, std::nullopt)};
}

Inlined sort_kernel(const TensorGraph& graph, TensorId sort) {
  const Primitive& primitive = graph.primitives[sort];
  FusedKernel kernel;
  kernel.domain = graph.primitives[primitive.operands[0]].type.shape;
  kernel.reduced = {false, true};
  const auto load = [&](int operand, Element element, const Extent& pitch) {
    const StridedAccess access{storage_of(graph, primitive.operands[operand]), 0, {pitch, 1}};
    return FusedValue{.kind = ValueKind::Load, .element = element, .access = access};
  };
  kernel.values = {load(0, Element::F32, kernel.domain[1]),
                   load(1, Element::U32, 0),
                   {.kind = ValueKind::Sort, .operands = {0, 1}}};
  kernel.store = StridedAccess{sort, 0, dense_strides(primitive.type.shape)};
  return {std::move(kernel), {sort}};
}

}  // namespace ptolab::graphs
