// Operators whose results depend on an element's place: ranges, triangles and rotary embeddings.
#include <cmath>
#include <numeric>

#include "compiler/graph/join_columns.h"
#include "compiler/graph/operators/operator.h"

namespace ptolab::graphs {
namespace {

using enum MapOp;

double one_known_real(const Call& call, size_t index, std::string_view what) {
  const Term term = call.float_input(index);
  const std::optional<double> value = reshape(term, {}).uniform_value();
  if (!value)
    fail_over(term.lengths_behind(),
              fmt::format("its {} '{}' must be known at compile time, as an initialiser or a Constant is",
                          what, call.node.inputs[index]));
  return *value;
}

Extent length_of_range(const Call& call) {
  if (is_float(call.input(0).element())) {
    const double start = one_known_real(call, 0, "start");
    const double count =
        std::ceil((one_known_real(call, 1, "limit") - start) / one_known_real(call, 2, "delta"));
    if (!std::isfinite(count)) fail("its bounds must be finite, and its delta must not be 0");
    return saturate_to(Element::I64, std::max(count, 0.0));
  }
  const Extent delta = one_known_integer(call, 2, "delta");
  const Extent distance = one_known_integer(call, 1, "limit") - one_known_integer(call, 0, "start");
  if (delta == 0) fail("its delta must not be 0");
  if (distance.constant() && delta.constant()) {
    const int64_t sign = delta.evaluate({}) < 0 ? -1 : 1;
    const int64_t ahead = (distance * sign).evaluate({});
    return ahead <= 0 ? 0 : (ahead - 1) / (delta * sign).evaluate({}) + 1;
  }
  const std::optional<Extent> count = distance.divided_by(delta);
  if (!count || !Extent(0).never_exceeds(*count))
    fail_over({distance, delta}, "its length depends on the symbols' values");
  return *count;
}

Results arithmetic_range(const Call& call) {
  const Element element = call.number_input(0).element();
  if (call.input(1).element() != element || call.input(2).element() != element)
    fail("its start, limit and delta must have one element type");
  const Element wide = is_float(element) ? Element::F32 : element;
  Term values = cast(positions_along(call.builder, {length_of_range(call)}, 0), wide);
  const Term start = cast(reshape(call.input(0), {}), wide);
  const Term delta = cast(reshape(call.input(2), {}), wide);
  if (delta.uniform_value() != 1) values = values * delta;
  return {cast(start.uniform_value() == 0 ? values : values + start, element)};
}

/// `inside` where the column, less the row, is `op` to `diagonal`, or else the other way round.
Term by_diagonal(MapOp op, bool column_first, Term diagonal, Term inside) {
  const Extents shape = inside.shape();
  const int rank = inside.rank();
  // Positions are below 2^30, so the clamp changes no outcome and the sum cannot wrap.
  constexpr double kFar = 1 << 30;
  const Term near = map(Max, {map(Min, {diagonal, like(diagonal, kFar)}), like(diagonal, -kFar)});
  const Term row = positions_along(*inside.builder, shape, rank - 2) + cast(near, Element::I32);
  const Term column = positions_along(*inside.builder, shape, rank - 1);
  return map(op, {column_first ? column : row, column_first ? row : column, inside, like(inside, 0)});
}

Results triangle(const Call& call) {
  const Term x = call.input(0);
  if (x.rank() < 2) fail("its input needs at least 2 axes, but has {}", x.rank());
  const Term diagonal = call.has(1) ? reshape(call.input(1), {}) : call.builder.number(Element::I64, 0);
  if (diagonal.element() != Element::I64) fail("its k must be int64");
  return {by_diagonal(IfLessEqual, call.integer("upper", 1) == 0, diagonal, x)};
}

Results eye_like(const Call& call) {
  const Term x = call.input(0);
  if (x.rank() != 2) fail("its input must be a matrix, but is {}", to_string(x.primitive().type));
  const Element element =
      call.has_attribute("dtype") ? element_of_onnx_type(call.integer("dtype"), "its result") : x.element();
  return {by_diagonal(IfEqual, true, call.builder.splat({Element::I64}, call.integer("k", 0)),
                      broadcast(call.builder.number(element, 1), x.shape()))};
}

Results one_hot(const Call& call) {
  const Term indices = cast(call.number_input(0), Element::I64);
  const Extent depth = is_float(call.input(1).element())
                           ? saturate_to(Element::I64, std::trunc(one_known_real(call, 1, "depth")))
                           : one_known_integer(call, 1, "depth");
  if (!Extent(0).never_exceeds(depth)) fail_over({depth}, "its depth must not be negative");
  const Term values = reshape(call.input(2), {2});
  const int axis = normal_axis(call.integer("axis", -1), indices.rank() + 1);
  Extents shape = indices.shape();
  shape.insert(shape.begin() + axis, 1);
  const Term length = call.builder.size(Element::I64, depth);
  const Term forward = map(IfLess, {indices, like(indices, 0), indices + length, indices});
  const Term place = cast(map(Max, {map(Min, {forward, length}), like(indices, -1)}), Element::I32);
  const Term chosen = reshape(place, shape);
  shape[axis] = depth;
  return {map(IfEqual, {positions_along(call.builder, shape, axis), chosen, slice(values, 0, 1, 1),
                        slice(values, 0, 0, 1)})};
}

/// A table of cosines or sines, as [batch, tokens, pairs].
Term rotary_table(const Call& call, size_t index, const Extents& shape) {
  Term table = call.float_input(index);
  if (table.rank() != (call.has(3) ? 2 : 3))
    fail("its input '{}' must have {} axes, but is {}", call.node.inputs[index], call.has(3) ? 2 : 3,
         to_string(table.primitive().type));
  if (const Extent pairs = table.shape().back(); !shape.back().never_exceeds(pairs))
    fail_unequal({pairs}, {shape.back()},
                 fmt::format("its input '{}' must have {} values for each token, but has {}",
                             call.node.inputs[index], to_string(shape.back()), to_string(pairs)));
  table = slice(table, table.rank() - 1, 0, shape.back());
  if (call.has(3)) {
    const Term ids = call.input(3);
    if (ids.rank() != 2) fail("its position_ids must have 2 axes, but have {}", ids.rank());
    call.use_as_indices(ids, table.shape()[0]);
    const Extents rows{ids.shape()[0], ids.shape()[1], shape.back()};
    table = gather_elements(broadcast(table, {rows[0], table.shape()[0], rows[2]}),
                            reindex(ids, rows, same_axes(2)), 1, std::nullopt);
  }
  return broadcast(table, shape);
}

Results rotary_embedding(const Call& call) {
  constexpr int64_t kMostPairs = 4096;
  const Term input = call.float_input(0);
  Extents shape = input.shape();
  if (input.rank() != 3 && input.rank() != 4)
    fail("its input must have 3 or 4 axes, but has {}", input.rank());
  const int tokens = input.rank() == 4 ? 2 : 1;
  if (input.rank() == 3) {
    const int64_t heads = call.integer("num_heads");
    const std::optional<Extent> size = heads > 0 ? shape[2].divided_by(heads) : std::nullopt;
    if (!size)
      fail_over({shape[2]}, fmt::format("{} is no multiple of {} heads", to_string(shape[2]), heads));
    shape = {shape[0], shape[1], heads, *size};
  }
  const Term x = reshape(input, shape);
  const int64_t stated = call.integer("rotary_embedding_dim", 0);
  const Extent turned = stated == 0 ? shape[3] : stated;
  const std::optional<Extent> pairs = turned.divided_by(2);
  if (!pairs || stated < 0 || !turned.never_exceeds(shape[3]))
    fail_over({shape[3]}, fmt::format("it cannot turn {} of a head's {} elements in pairs", to_string(turned),
                                      to_string(shape[3])));
  const int64_t half = pairs->constant().value_or(-1);
  if (half < 0 || half > kMostPairs)
    fail_over({*pairs}, fmt::format("it turns {} pairs, but needs a fixed number of at most {}",
                                    to_string(*pairs), kMostPairs));
  const bool interleaved = call.integer("interleaved", 0) != 0;
  std::vector<int64_t> pair_of, partner_of;
  std::vector<Word> signs;
  for (int64_t place = 0; place < 2 * half; ++place) {
    pair_of.push_back(place % half);
    partner_of.push_back(interleaved ? place ^ 1 : (place + half) % (2 * half));
    signs.push_back(as_word(partner_of.back() > place ? -1 : 1));
  }
  const auto factor = [&](size_t index) {
    const Term given = rotary_table(call, index, {shape[0], shape[tokens], half});
    // Halves are copied in each tile. Pairs would take a gather there, so a kernel doubles them for all
    // heads.
    const Term table = interleaved ? reshape(reindex(given, {shape[0], shape[tokens], half, 2}, same_axes(3)),
                                             {shape[0], shape[tokens], turned})
                                   : take_columns(given, pair_of);
    return reindex(cast(table, Element::F32), {shape[0], shape[1], shape[2], turned}, {{0}, {tokens}, {3}});
  };
  const Term own = cast(slice(x, 3, 0, turned), Element::F32);
  const Term partner = cast(take_columns(x, partner_of), Element::F32);
  const Term sines = factor(2) * call.builder.constant(tensor_of_words({Element::F32, {turned}}, signs));
  const Term first = cast(own * factor(1) + partner * sines, x.element());
  return {reshape(concat({first, slice(x, 3, turned, shape[3] - turned)}, 3), input.shape())};
}

constexpr Operator kPositional[] = {
    {"Range", 3, "stash_type", arithmetic_range},
    {"Trilu", 2, "upper", triangle},
    {"EyeLike", 1, "dtype k", eye_like},
    {"OneHot", 3, "axis", one_hot},
    {"RotaryEmbedding", 4, "interleaved num_heads rotary_embedding_dim", rotary_embedding},
};

}  // namespace

Extent one_known_integer(const Call& call, size_t index, std::string_view what) {
  const Extents values = call.known_input(index, what);
  if (values.size() != 1) fail("its {} must be one number, but has {}", what, values.size());
  return values[0];
}

Term positions_along(TensorBuilder& builder, const Extents& shape, int axis) {
  constexpr int64_t kMostListed = 1 << 20;
  constexpr int64_t kMostPositions = 1 << 28;
  const Extent& length = shape[axis];
  if (length.constant().value_or(0) > kMostPositions)
    fail("it counts along an axis of length {}, but at most {} is supported", to_string(length),
         kMostPositions);
  Extents line(shape.size(), 1);
  line[axis] = length;
  if (length.constant().value_or(INT64_MAX) > kMostListed)
    return reshape(scan_on_all_cores(builder.splat({Element::I32, {length}}, 1), 0, true, false), line);
  std::vector<Word> places(length.evaluate({}));
  std::iota(places.begin(), places.end(), 0);
  return reshape(builder.constant(tensor_of_words({Element::I32, {length}}, places)), line);
}

std::span<const Operator> positional_operators() { return kPositional; }

}  // namespace ptolab::graphs
