// Operators that find the largest or smallest elements, and their places.
#include <cmath>

#include "compiler/graph/operators/operator.h"
#include "compiler/graph/sorting.h"
#include "compiler/graph/wide_integers.h"

namespace ptolab::graphs {
namespace {

using enum MapOp;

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

Results top_by_sorting(MapOp op, Term x, int axis, int64_t count) {
  std::vector<int> order = axis_range(0, x.rank());
  std::swap(order[axis], order.back());
  Term keys = cast(transpose(x, order), Element::F32);
  Extents shape = keys.shape();
  // A sort descends, and puts a NaN beyond the infinity of its sign.
  const Term for_nan = like(keys, op == Max ? NAN : -INFINITY);
  keys = map(IfEqual, {keys, keys, op == Max ? keys : map(Neg, {keys}), for_nan});
  const Extent length = std::exchange(shape.back(), 1);
  const SortedRows top = largest_of_rows(reshape(keys, {product_of(shape), length}), count);
  shape.back() = count;
  const auto restored = [&](Term matrix, Element to) {
    return cast(transpose(reshape(matrix, shape), order), to);
  };
  const Term places = restored(top.places, Element::I64);
  return {op == Max ? restored(top.values, x.element()) : gather_elements(x, places, axis, std::nullopt),
          places};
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
  const bool is_exact_in_f32 = is_float(x.element()) || size_of(x.element()) <= 2;
  if (is_exact_in_f32 && can_sort(length, count)) return top_by_sorting(op, x, axis, count.evaluate({}));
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

constexpr std::string_view kOfSearches = "axis keepdims select_last_index";
constexpr Operator kSearching[] = {
    {"ArgMax", 1, kOfSearches, arg_extreme<Max>},
    {"ArgMin", 1, kOfSearches, arg_extreme<Min>},
    {"Hardmax", 1, "axis", hardmax},
    {"TopK", 2, "axis largest sorted", top_k, 10, "k"},
};

}  // namespace

std::span<const Operator> searching_operators() { return kSearching; }

}  // namespace ptolab::graphs
