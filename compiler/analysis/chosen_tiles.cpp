// Tiles that a branch or a loop passes on. Such a handle stands for one of several places.
#include "compiler/analysis/handles.h"

namespace ptolab {
namespace {

/// Beyond this many, the places within one allocation become one.
constexpr size_t kManyPlaces = 32;

bool widen(Range& range, Range more) {
  const Range before = std::exchange(range, range.hull(more));
  return range.low != before.low || range.high != before.high;
}

}  // namespace

bool TileRanges::add(const TileRanges& more) {
  if (places.empty()) valid = more.valid;
  bool grew = widen(valid.rows, more.valid.rows);
  grew |= widen(valid.cols, more.valid.cols);
  for (const Place& place : more.places) {
    const auto known = std::ranges::find_if(places, [&](const Place& other) {
      return other.root == place.root && other.storage == place.storage;
    });
    if (known == places.end()) {
      places.push_back(place);
      grew = true;
      continue;
    }
    grew |= widen(known->address, place.address);
    grew |= widen(known->origin.rows, place.origin.rows);
    grew |= widen(known->origin.cols, place.origin.cols);
  }
  return grew;
}

std::vector<Handles::Tile> Handles::places_of(Tile tile) {
  std::vector<Tile> places = std::exchange(tile.others, {});
  for (Tile& place : places) place.valid = tile.valid;
  places.insert(places.begin(), std::move(tile));
  return places;
}

Handles::Tile Handles::one_of(std::vector<Tile> places) {
  Tile first = std::move(places[0]);
  places.erase(places.begin());
  first.others = std::move(places);
  return first;
}

TileRanges Handles::ranges_of(const Tile& tile) const {
  TileRanges ranges;
  for (const Tile& place : places_of(tile))
    ranges.add({{{place.root,
                  place.storage,
                  scalars_.range(place.address),
                  {scalars_.range(place.origin.rows), scalars_.range(place.origin.cols)}}},
                {scalars_.range(place.valid.rows), scalars_.range(place.valid.cols)}});
  return ranges;
}

Linear Handles::anywhere_in(Range range, int loop) {
  return range.low == range.high ? Linear(range.low) : scalars_.unknown(range, loop);
}

void Handles::define_choice(Value result, std::vector<Tile> places, int loop) {
  for (Tile& place : places) {
    place.choice = places.size() > 1 ? scalars_.unknown({0, 0}, loop) : Linear();
    place.ring = {};
    carried_.yielded.insert(place.root);
  }
  tiles_[result] = one_of(std::move(places));
}

void Handles::define_within(Value result, const TileRanges& ranges, int loop) {
  std::vector<Tile> places;
  places.reserve(ranges.places.size());
  for (const auto& [root, storage, address, origin] : ranges.places)
    places.push_back({root,
                      storage,
                      anywhere_in(address, loop),
                      {anywhere_in(origin.rows, loop), anywhere_in(origin.cols, loop)},
                      {anywhere_in(ranges.valid.rows, loop), anywhere_in(ranges.valid.cols, loop)}});
  define_choice(result, std::move(places), loop);
}

void Handles::note_yield(Value result, Value yielded) {
  std::vector<Tile>& places = yields_[result];
  for (Tile& place : places_of(tiles_[yielded])) places.push_back(std::move(place));
}

void Handles::choose(Value result, int loop) {
  const std::vector<Tile> all = std::exchange(yields_[result], {});
  const TileRanges ranges = ranges_of(one_of(all));
  if (all.size() > kManyPlaces) return define_within(result, ranges, loop);
  std::vector<Tile> places;
  for (const Tile& place : all)
    if (std::ranges::none_of(places, [&](const Tile& other) {
          return other.root == place.root && other.storage == place.storage &&
                 other.address == place.address && other.origin == place.origin;
        }))
      places.push_back(place);
  for (const auto side : {&Shape<Linear>::rows, &Shape<Linear>::cols}) {
    Range range = scalars_.range(all[0].valid.*side);
    for (const Tile& place : all) widen(range, scalars_.range(place.valid.*side));
    if (std::ranges::any_of(all, [&](const Tile& place) { return place.valid.*side != all[0].valid.*side; }))
      places[0].valid.*side = anywhere_in(range, loop);
  }
  define_choice(result, std::move(places), loop);
}

void Handles::enter_loop(const Carried& tile, int loop) {
  TileRanges& ranges = carried_.by_argument[tile.argument];
  ranges.add(ranges_of(tiles_[tile.initial]));
  for (const TileRanges::Place& place : ranges.places)
    if (!timeline_.allocations.contains(place.root)) carried_.born_in_loop.insert(place.root);
  define_within(tile.argument, ranges, loop);
}

void Handles::leave_loop(const Op& op, size_t result, Value argument, int outer) {
  const TileRanges yielded = ranges_of(tiles_[op.regions[0].ops.back().operands[result]]);
  if (argument != kNoValue && carried_.by_argument[argument].add(yielded)) carried_.grew_at = &op;
  define_within(op.results[result], op.code() == OpCode::For ? carried_.by_argument[argument] : yielded,
                outer);
}

void Handles::follow_each_place(const Op& op, int loop) {
  const Tile whole = tiles_[op.operands[0]];
  std::vector<Tile> made;
  for (const Tile& place : places_of(whole)) {
    tiles_[op.operands[0]] = place;
    follow(op, loop);
    made.emplace_back(tiles_[op.results[0]]).choice = place.choice;
  }
  tiles_[op.operands[0]] = whole;
  tiles_[op.results[0]] = one_of(std::move(made));
}

}  // namespace ptolab
