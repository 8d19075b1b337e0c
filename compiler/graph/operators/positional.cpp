// Operators whose results depend on an element's place: ranges, triangles, searches and rotary embeddings.
#include <cmath>
#include <numeric>

#include "compiler/graph/join_columns.h"
#include "compiler/graph/operators/operator.h"
#include "compiler/graph/wide_integers.h"

namespace ptolab::graphs {
namespace {

using enum MapOp;

Extent one_known_integer(const Call& call, size_t index, std::string_view what) {
  const Extents values = call.known_input(index, what);
  if (values.size() != 1) fail("its {} must be one number, but has {}", what, values.size());
  return values[0];
}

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

/// The positions along an axis of `x`, in f32 if that holds them: it is what the vector unit compares best.
Term places_for_search(Term x, int axis) {
  constexpr int64_t kExactInF32 = 1 << 24;
  const bool is_short = x.shape()[axis].constant().value_or(INT64_MAX) <= kExactInF32;
  return cast(positions_along(*x.builder, x.shape(), axis), is_short ? Element::F32 : Element::I32);
}

/// The first or last place of the largest or smallest element. The axis stays, with length 1.
Term place_of_extreme(MapOp op, Term x, int axis, bool last) {
  if (x.shape()[axis] == 0) fail("it searches an axis of length 0");
  if (is_wide_integer(x.element()) && fits_int32(x)) x = cast(x, Element::I32);
  const Term places = places_for_search(x, axis);
  const Term otherwise = x.builder->size(places.element(), last ? 0 : x.shape()[axis] - 1);
  const Term found = map(IfEqual, {x, reduce_on_all_cores(op, x, {axis}), places, otherwise});
  return reduce_on_all_cores(last ? Max : Min, found, {axis});
}

template <MapOp op>
Results arg_extreme(const Call& call) {
  const Term x = call.number_input(0);
  const int axis = normal_axis(call.integer("axis", 0), x.rank());
  const Term place =
      cast(place_of_extreme(op, x, axis, call.integer("select_last_index", 0) != 0), Element::I64);
  return {call.integer("keepdims", 1) != 0 ? place : squeeze(place, {axis})};
}

Results hardmax(const Call& call) {
  Term x = call.float_input(0);
  const Extents shape = x.shape();
  // Before opset 13, all axes from `axis` on are taken together.
  const bool flattens = call.node.opset < 13;
  int axis = normal_axis(call.integer("axis", flattens ? 1 : -1), x.rank());
  if (flattens) {
    x = reshape(x, {product_of(std::span(shape).first(axis)), product_of(std::span(shape).subspan(axis))});
    axis = 1;
  }
  const Term largest = place_of_extreme(Max, x, axis, false);
  return {reshape(map(IfEqual, {places_for_search(x, axis), largest, like(x, 1), like(x, 0)}), shape)};
}

/// Each round finds the best of the elements that come after the last round's, in the order of the result.
Term top_by_rounds(MapOp op, Term keys, int axis, int64_t count) {
  const Term places = places_for_search(keys, axis);
  const Term nowhere = keys.builder->size(places.element(), keys.shape()[axis]);
  const Term worst = like(keys, op == Max ? -INFINITY : INFINITY);
  Term open = places;
  Term candidates = keys;
  std::vector<Term> found;
  while (std::ssize(found) < count) {
    const Term best = reduce_on_all_cores(op, candidates, {axis});
    found.push_back(reduce_on_all_cores(Min, map(IfEqual, {keys, best, open, nowhere}), {axis}));
    const Term later = map(IfLess, {found.back(), places, places, nowhere});
    open = map(IfLess, {op == Max ? keys : best, op == Max ? best : keys, places,
                        map(IfEqual, {keys, best, later, nowhere})});
    candidates = map(IfEqual, {open, nowhere, worst, keys});
  }
  return concat(found, axis);
}

/// Counts for each element how many come before it, and then finds the element of each rank.
Term top_by_ranks(MapOp op, Term keys, int axis, const Extent& count) {
  const auto with_new_axis = [&](Term x, int at) {
    Extents shape = x.shape();
    shape.insert(shape.begin() + at, 1);
    return reshape(x, shape);
  };
  const Term places = places_for_search(keys, axis);
  const Term own = with_new_axis(keys, axis + 1);
  const Term other = with_new_axis(keys, axis);
  const Term one = like(places, 1);
  const Term zero = like(places, 0);
  const Term earlier = map(IfLess, {with_new_axis(places, axis), with_new_axis(places, axis + 1), one, zero});
  const Term before = map(IfLess, {op == Max ? own : other, op == Max ? other : own, one,
                                   map(IfEqual, {own, other, earlier, zero})});
  const Term ranks = with_new_axis(reshape(reduce(Add, before, {axis + 1}), keys.shape()), axis);
  const Term wanted = with_new_axis(slice(places, axis, 0, count), axis + 1);
  const Term found = map(IfEqual, {ranks, wanted, with_new_axis(places, axis), zero});
  return squeeze(reduce(Add, found, {axis + 1}), {axis + 1});
}

Results top_k(const Call& call) {
  const Term x = call.number_input(0);
  const int axis = normal_axis(call.integer("axis", -1), x.rank());
  const Extent length = x.shape()[axis];
  const Extent count = one_known_integer(call, 1, "k");
  if (!Extent(0).never_exceeds(count) || !count.never_exceeds(length))
    fail_over({count, length},
              fmt::format("it cannot take {} of an axis of length {}", to_string(count), to_string(length)));
  if (count == 0)
    return {slice(x, axis, 0, 0), cast(slice(places_for_search(x, axis), axis, 0, 0), Element::I64)};
  const MapOp op = call.integer("largest", 1) != 0 ? Max : Min;
  // A NaN counts as infinity, so that all elements have an order.
  const Term keys = is_float(x.element()) ? map(IfEqual, {x, x, x, like(x, INFINITY)}) : x;
  // A round costs launches and some passes over the data, and ranking as many passes as the axis is long.
  constexpr int64_t kMostRounds = 128;
  constexpr int64_t kPassesForRound = 16;
  const int64_t rounds = count.constant().value_or(INT64_MAX);
  const bool takes_rounds = rounds <= kMostRounds && (rounds == 1 || !is_wide_integer(x.element())) &&
                            (rounds - 1) * kPassesForRound < length.constant().value_or(INT64_MAX);
  const Term places =
      cast(takes_rounds ? top_by_rounds(op, keys, axis, rounds) : top_by_ranks(op, keys, axis, count),
           Element::I64);
  return {gather_elements(x, places, axis, std::nullopt), places};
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

constexpr std::string_view kOfSearches = "axis keepdims select_last_index";
constexpr Operator kPositional[] = {
    {"Range", 3, "stash_type", arithmetic_range},
    {"Trilu", 2, "upper", triangle},
    {"EyeLike", 1, "dtype k", eye_like},
    {"OneHot", 3, "axis", one_hot},
    {"ArgMax", 1, kOfSearches, arg_extreme<Max>},
    {"ArgMin", 1, kOfSearches, arg_extreme<Min>},
    {"Hardmax", 1, "axis", hardmax},
    {"TopK", 2, "axis largest sorted", top_k, 10, "k"},
    {"RotaryEmbedding", 4, "interleaved num_heads rotary_embedding_dim", rotary_embedding},
};

}  // namespace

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
