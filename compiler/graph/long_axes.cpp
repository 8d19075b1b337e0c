#include "compiler/graph/long_axes.h"

#include <algorithm>
#include <cmath>

#include "support/arithmetic.h"

namespace ptolab::graphs {
namespace {

/// The largest divisor of `length` from `least` to `most`.
std::optional<int64_t> divisor_between(int64_t length, int64_t least, int64_t most) {
  for (int64_t divisor = most; divisor >= least; --divisor)
    if (length % divisor == 0) return divisor;
  return std::nullopt;
}

/// `count` pieces of `length` from `start` on, with that axis cut in two: the pieces, and the places in one.
Term in_pieces(Term x, int axis, int64_t start, int64_t count, int64_t length) {
  Extents shape = x.shape();
  shape[axis] = length;
  shape.insert(shape.begin() + axis, count);
  return reshape(slice(x, axis, start, count * length), shape);
}

Term with_length(Term x, Extents shape, int axis, int64_t length) {
  shape[axis] = length;
  return reshape(x, std::move(shape));
}

Term running_sums(Term x, int axis, bool exclusive, bool reverse) {
  if (x.shape()[axis] == 1) return exclusive ? broadcast(like(x, 0), x.shape()) : x;
  return x.builder->add({.kind = PrimitiveKind::Scan,
                         .type = x.primitive().type,
                         .operands = {x.id},
                         .axes = {axis},
                         .exclusive = exclusive,
                         .reverse = reverse});
}

/// A scan takes a step for each place, however few lanes it fills. So from a length of `least` on, pieces are
/// scanned side by side, and then raised by the sums of those before them.
Term scan_in_pieces(Term x, int axis, bool exclusive, bool reverse, int64_t least) {
  constexpr int64_t kManyScans = 8192;
  constexpr int64_t kShortest = 32, kLongest = 128, kLeastForSums = 256;
  const int64_t length = x.shape()[axis].constant().value_or(1);
  if (length < least || x.rank() == kMostAxes ||
      product_of(x.shape()).constant().value_or(INT64_MAX) / length >= kManyScans)
    return running_sums(x, axis, exclusive, reverse);
  // Two or three levels of about equal length take the fewest steps.
  const auto real = static_cast<double>(length);
  const double root = length <= kLongest * kLongest ? std::sqrt(real) : std::cbrt(real);
  const int64_t aim = std::clamp(round_up(static_cast<int64_t>(root), 16), kShortest, kLongest);
  const int64_t piece = divisor_between(length, aim * 2 / 3, aim * 4 / 3).value_or(aim);
  const int64_t count = length / piece;
  const int64_t rest = length % piece;

  const Term pieces = in_pieces(x, axis, reverse ? rest : 0, count, piece);
  const Term sums = reduce(MapOp::Add, pieces, {axis + 1});
  const Term before = scan_in_pieces(sums, axis, true, reverse, kLeastForSums);
  const Term most = with_length(running_sums(pieces, axis + 1, exclusive, reverse) + before, x.shape(), axis,
                                length - rest);
  if (rest == 0) return most;
  const auto last_of = [&](Term each) {
    return with_length(slice(each, axis, reverse ? 0 : count - 1, 1), x.shape(), axis, 1);
  };
  const Term others =
      running_sums(slice(x, axis, reverse ? 0 : length - rest, rest), axis, exclusive, reverse) +
      (last_of(before) + last_of(sums));
  return concat({reverse ? others : most, reverse ? most : others}, axis);
}

}  // namespace

Term reduce_on_all_cores(MapOp op, Term x, std::vector<int> axes) {
  constexpr int64_t kLong = 1 << 17;
  constexpr int64_t kFewResults = 32;
  constexpr int64_t kFewestPieces = 32, kMostPieces = 96;
  std::erase_if(axes, [&](int axis) { return x.shape()[axis] == 1; });
  if (axes.empty()) return reduce(op, x, axes);
  std::sort(axes.begin(), axes.end());
  Extents shape = x.shape();
  for (const int axis : axes) shape[axis] = 1;
  // Results that lie side by side share a tile, so it takes more of them to fill the cores.
  const int64_t few = axes.back() == x.rank() - 1 ? kFewResults : kFewResults * 64;
  if (product_of(shape).constant().value_or(few) >= few ||
      product_of(x.shape()).constant().value_or(kLong) < kLong)
    return reduce(op, x, axes);
  const int axis = axes[0];
  if (axes.size() > 1) return reduce(op, reduce_on_all_cores(op, x, {axes.begin() + 1, axes.end()}), {axis});
  const int64_t length = x.shape()[axis].constant().value_or(1);
  if (length < 2 * kMostPieces || x.rank() == kMostAxes) return reduce(op, x, axes);
  const int64_t count = divisor_between(length, kFewestPieces, kMostPieces).value_or(kMostPieces);
  const Term pieces = in_pieces(x, axis, 0, count, length / count);
  const Term most = reshape(reduce(op, reduce(op, pieces, {axis + 1}), {axis}), shape);
  const int64_t rest = length % count;
  return rest == 0 ? most : map(op, {most, reduce(op, slice(x, axis, length - rest, rest), {axis})});
}

Term scan_on_all_cores(Term x, int axis, bool exclusive, bool reverse) {
  constexpr int64_t kLong = 1024;
  // A count of positions stays whole, so that a causal mask can be read from it. It is folded later.
  if (x.uniform_value() && !is_float(x.element())) return running_sums(x, axis, exclusive, reverse);
  return scan_in_pieces(x, axis, exclusive, reverse, kLong);
}

}  // namespace ptolab::graphs
