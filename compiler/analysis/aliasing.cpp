#include "compiler/analysis/aliasing.h"

#include <algorithm>
#include <numeric>

namespace ptolab {
namespace {

/// Compares formulas of one execution with those of another.
class Comparer {
 public:
  Comparer(const Timeline& timeline, Relation relation) : timeline_(timeline), relation_(relation) {}

  /// The range of `second` in the later execution minus `first` in the earlier one.
  Range difference(const Linear& first, const Linear& second) const {
    // The counter has moved by its increment at least, so that much is added as a formula and can cancel.
    const Scope& loop = timeline_.scopes[relation_.loop];
    const bool keeps_step =
        !relation_.on_either_core || timeline_.scalars.symbol(loop.counter).is_same_on_both_cores;
    const int64_t moves = relation_.carried && keeps_step ? second.factor_of(loop.counter) : 0;
    const auto moved = [&](int64_t factor) { return (Range{moves, moves} * Range{factor, factor}).low; };
    const auto later_factor = [&](int symbol) {
      return second.factor_of(symbol) + moved(loop.increment.factor_of(symbol));
    };
    const int64_t constant = second.constant + moved(loop.increment.constant) - first.constant;
    Range total{constant, constant};
    for (const auto& [symbol, factor] : second.terms)
      total = total + term(symbol, first.factor_of(symbol), later_factor(symbol));
    for (const auto& [symbol, factor] : first.terms)
      if (second.factor_of(symbol) == 0) total = total + term(symbol, factor, later_factor(symbol));
    for (const auto& [symbol, factor] : loop.increment.terms)
      if (second.factor_of(symbol) == 0 && first.factor_of(symbol) == 0)
        total = total + term(symbol, 0, later_factor(symbol));
    return total;
  }

  bool equal(const Linear& first, const Linear& second) const {
    const Range range = difference(first, second);
    return range.low == 0 && range.high == 0;
  }

  /// Whether [first, first + first_size) and [second, second + second_size) cannot meet.
  bool apart(const Linear& first, int64_t first_size, const Linear& second, int64_t second_size) const {
    const Range distance = difference(first, second);
    return (distance.low >= first_size && first_size < Range::kUnbounded) ||
           (distance.high <= -second_size && second_size < Range::kUnbounded);
  }

  /// Whether two counts cannot leave the same remainder by `modulus`.
  bool differ_modulo(const Linear& first, const Linear& second, int64_t modulus) const {
    for (const Linear* form : {&first, &second})
      for (const auto& [index, factor] : form->terms)
        if (const Symbol& symbol = timeline_.scalars.symbol(index);
            changes(symbol) || first.factor_of(index) != second.factor_of(index))
          modulus = std::gcd(modulus, factor * symbol.granule);
    return (second.constant - first.constant) % modulus != 0;
  }

 private:
  bool changes(const Symbol& symbol) const {
    if (relation_.on_either_core && !symbol.is_same_on_both_cores) return true;
    return symbol.loop != 0 && timeline_.within(symbol.loop, relation_.loop) &&
           (relation_.carried || symbol.loop != relation_.loop);
  }

  Range term(int index, int64_t earlier, int64_t later) const {
    const Symbol& symbol = timeline_.scalars.symbol(index);
    const Scope& loop = timeline_.scopes[relation_.loop];
    const auto times = [](Range range, int64_t factor) { return range * Range{factor, factor}; };
    if (relation_.carried && index == loop.counter &&
        (symbol.is_same_on_both_cores || !relation_.on_either_core)) {
      const Range further{0, symbol.range.high == Range::kUnbounded
                                 ? Range::kUnbounded
                                 : std::max<int64_t>(symbol.range.high - 1, 0)};
      return times(symbol.range, later - earlier) + times(further, later);
    }
    return changes(symbol) ? times(symbol.range, later) + times(symbol.range, -earlier)
                           : times(symbol.range, later - earlier);
  }

  const Timeline& timeline_;
  Relation relation_;
};

bool regions_meet(const Region& a, const Region& b) {
  if (a.begin >= b.end() || b.begin >= a.end()) return false;
  if (a.count == 1 && b.count == 1) return true;
  if (a.count > 1 && b.count > 1 && a.pitch != b.pitch) return true;
  const int64_t pitch = std::max(a.pitch, b.pitch);
  const int64_t phase = ((b.begin - a.begin) % pitch + pitch) % pitch;
  return phase < a.run || phase + b.run > pitch;
}

/// Whether different indices of the view are different elements.
bool is_injective(const GlobalAccess& view, const Scalars& scalars) {
  std::vector<const GlobalAccess::Dimension*> dimensions;
  for (const GlobalAccess::Dimension& dimension : view.dimensions)
    if (dimension.extent != Linear(1)) dimensions.push_back(&dimension);
  std::ranges::stable_sort(dimensions, {}, [](const GlobalAccess::Dimension* dimension) {
    return dimension->stride.is_constant() ? dimension->stride.constant : Range::kUnbounded;
  });
  if (!dimensions.empty() && scalars.range(dimensions[0]->stride).low < 1) return false;
  for (size_t d = 1; d < dimensions.size(); ++d) {
    const auto& [extent, stride, offset, size] = *dimensions[d - 1];
    const Linear& outer = dimensions[d]->stride;
    const bool packed = stride == Linear(1) && outer == extent;
    if (!packed && scalars.range(outer).low < (scalars.range(extent) * scalars.range(stride)).high)
      return false;
  }
  return true;
}

/// Whether two windows of one view are apart along some dimension.
bool apart_in_view(const Timeline& timeline, const Comparer& comparer, const GlobalAccess& a,
                   const GlobalAccess& b) {
  if (a.dimensions.size() != b.dimensions.size() || !comparer.equal(a.base, b.base)) return false;
  bool apart = false;
  for (size_t d = 0; d < a.dimensions.size(); ++d) {
    const GlobalAccess::Dimension& x = a.dimensions[d];
    const GlobalAccess::Dimension& y = b.dimensions[d];
    if (!comparer.equal(x.stride, y.stride)) return false;
    apart = apart || comparer.apart(x.offset, timeline.scalars.range(x.size).high, y.offset,
                                    timeline.scalars.range(y.size).high);
  }
  return apart && is_injective(a, timeline.scalars) && is_injective(b, timeline.scalars);
}

/// Whether the spans from first to last element of two windows with constant strides are apart.
bool apart_in_buffer(const Timeline& timeline, const Comparer& comparer, const GlobalAccess& a,
                     const GlobalAccess& b) {
  const auto flatten = [&](const GlobalAccess& access, Linear& first, int64_t& length) {
    // Sizes below this keep every product and sum here inside 64 bits.
    constexpr int64_t kSmall = int64_t{1} << 29;
    const auto small = [](int64_t value) { return value > -kSmall && value < kSmall; };
    first = access.base;
    length = 1;
    for (const auto& [extent, stride, offset, size] : access.dimensions) {
      const int64_t most = timeline.scalars.range(size).high;
      if (!stride.is_constant() || stride.constant < 0 || !small(stride.constant) || !small(most) ||
          !small(offset.constant))
        return false;
      length += std::max<int64_t>(most - 1, 0) * stride.constant;
      first.constant += offset.constant * stride.constant;
      for (const auto& [symbol, factor] : offset.terms) {
        if (!small(factor)) return false;
        const auto at = std::ranges::find(first.terms, symbol, &Linear::Term::symbol);
        if (at == first.terms.end())
          first.terms.push_back({symbol, factor * stride.constant});
        else
          at->factor += factor * stride.constant;
      }
    }
    return true;
  };
  std::array<Linear, 2> first;
  std::array<int64_t, 2> length{};
  return flatten(a, first[0], length[0]) && flatten(b, first[1], length[1]) &&
         comparer.apart(first[0], length[0], first[1], length[1]);
}

/// Whether two tiles whose addresses move, such as one row in each iteration, lie end to end or further
/// apart.
bool apart_by_address(const Comparer& comparer, const TileAccess& a, const TileAccess& b) {
  const auto span_of = [](const TileAccess& access) -> std::optional<std::pair<Linear, int64_t>> {
    if (!access.origin.rows.is_constant() || !access.origin.cols.is_constant() || access.largest.empty())
      return {};
    const Region region = access.largest.region();
    Linear begin = access.address;
    begin.constant += region.begin - access.largest.address;
    return std::pair(begin, region.end() - region.begin);
  };
  const auto x = span_of(a);
  const auto y = span_of(b);
  return x && y && comparer.apart(x->first, x->second, y->first, y->second);
}

/// Whether the slots of two FIFOs that hand over views lie in different parts of one buffer.
bool have_slots_apart(const Comparer& comparer, const GlobalAccess& a, const GlobalAccess& b) {
  const auto first_byte = [](const GlobalAccess& access) {
    Linear byte = access.base;
    byte.constant *= size_of(access.element);
    for (Linear::Term& term : byte.terms) term.factor *= size_of(access.element);
    return byte;
  };
  return a.slots_bytes > 0 && b.slots_bytes > 0 &&
         comparer.apart(first_byte(a), a.slots_bytes, first_byte(b), b.slots_bytes);
}

}  // namespace

bool may_alias(const Timeline& timeline, const TileAccess& first, const TileAccess& second,
               Relation relation) {
  if (first.space() != second.space() || !regions_meet(first.region, second.region)) return false;
  if ((first.exact && second.exact) || first.role == AccessRole::LibraryScratch ||
      second.role == AccessRole::LibraryScratch)
    return true;
  // Moving windows of one unboxed tile, such as one row in each iteration.
  const TileRef& a = first.largest;
  const TileRef& b = second.largest;
  const Comparer comparer(timeline, relation);
  if (apart_by_address(comparer, first, second)) return false;
  if (first.ring.channel != kNoChannel && first.ring.channel == second.ring.channel &&
      comparer.differ_modulo(first.ring.position, second.ring.position, first.ring.slots))
    return false;
  if (a.layout != b.layout || a.layout.boxed() || a.leading != b.leading ||
      size_of(a.element) != size_of(b.element) || !comparer.equal(first.address, second.address))
    return true;
  return !comparer.apart(first.origin.rows, a.rows, second.origin.rows, b.rows) &&
         !comparer.apart(first.origin.cols, a.cols, second.origin.cols, b.cols);
}

bool may_alias(const Timeline& timeline, const GlobalAccess& first, const GlobalAccess& second,
               Relation relation) {
  if (first.buffer == GlobalAccess::kAnyBuffer || second.buffer == GlobalAccess::kAnyBuffer) return true;
  if (first.buffer != second.buffer) return false;
  const Comparer comparer(timeline, relation);
  if (have_slots_apart(comparer, first, second)) return false;
  if (!first.located || !second.located || size_of(first.element) != size_of(second.element)) return true;
  return !apart_in_view(timeline, comparer, first, second) &&
         !apart_in_buffer(timeline, comparer, first, second);
}

}  // namespace ptolab
