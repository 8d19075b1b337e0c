// Gathers and scatters.
#include "compiler/graph/operators/operator.h"

namespace ptolab::graphs {
namespace {

/// Where each element of a tensor of some shape lies in the data.
struct Places {
  Extents shape;
  std::vector<AxisSource> sources;
  std::vector<int> axes;
  std::vector<Term> indices;  ///< One for each of `axes`, of that shape.
  std::optional<Word> ignored;
};

Term indexed(PrimitiveKind kind, TensorType type, std::vector<TensorId> operands, Places places,
             MapOp op = MapOp::Copy) {
  for (const Term& index : places.indices) operands.push_back(index.id);
  for (const int axis : places.axes) places.sources[axis] = {};
  return places.indices[0].builder->add({.kind = kind,
                                         .type = std::move(type),
                                         .operands = std::move(operands),
                                         .op = op,
                                         .sources = std::move(places.sources),
                                         .axes = std::move(places.axes),
                                         .ignored = places.ignored});
}

Term gathered(Term data, const Places& places) {
  for (const int axis : places.axes)
    if (data.shape()[axis] == 0 && product_of(places.shape) != 0) fail("it indexes an axis of length 0");
  return indexed(PrimitiveKind::Gather, {data.element(), places.shape}, {data.id}, places);
}

Places places_of_elements(Term data, Term indices, int axis) {
  const auto refusal = [&] {
    return fmt::format("its indices, {}, must not be larger than its data, {}, along any axis but {}",
                       to_string(indices.shape()), to_string(data.shape()), axis);
  };
  if (indices.rank() != data.rank()) throw InputError(refusal());
  for (int other = 0; other < data.rank(); ++other)
    if (other != axis && !indices.shape()[other].never_exceeds(data.shape()[other]))
      fail_over({indices.shape()[other] - data.shape()[other]}, refusal());
  return {indices.shape(), same_axes(data.rank()), {axis}, {indices}};
}

Places places_of_elements(const Call& call) {
  const int axis = normal_axis(call.integer("axis", 0), call.input(0).rank());
  call.use_as_indices(call.input(1), call.input(0).shape()[axis]);
  return places_of_elements(call.input(0), call.input(1), axis);
}

/// The last axis of the indices holds places along the data's first axes after `batch`.
Places places_of_slices(const Call& call, int64_t batch) {
  const Extents data = call.input(0).shape();
  const Term indices = call.input(1);
  Places places{indices.shape(), same_axes(call.input(0).rank())};
  const int64_t depth = places.shape.empty() ? 0 : places.shape.back().constant().value_or(0);
  const std::string refusal = fmt::format("indices of shape {} do not suit data of shape {}",
                                          to_string(places.shape), to_string(data));
  if (batch < 0 || batch >= indices.rank()) throw InputError(refusal);
  if (depth < 1 || depth > std::ssize(data) - batch) fail_over({places.shape.back()}, refusal);
  if (!std::equal(data.begin(), data.begin() + batch, places.shape.begin()))
    fail_unequal({data.begin(), data.begin() + batch}, {places.shape.begin(), places.shape.begin() + batch},
                 refusal);
  places.shape.pop_back();
  places.axes = axis_range(static_cast<int>(batch), static_cast<int>(batch + depth));
  for (int64_t axis = batch + depth; axis < std::ssize(data); ++axis) {
    places.sources[axis].axis = static_cast<int>(places.shape.size());
    places.shape.push_back(data[axis]);
  }
  for (int part = 0; part < depth; ++part) {
    call.use_as_indices(indices, data[batch + part], {}, part, static_cast<int>(depth));
    std::vector<AxisSource> sources = same_axes(indices.rank());
    sources.back() = {.start = part};
    places.indices.push_back(reindex(indices, places.shape, sources));
  }
  return places;
}

Results gather(const Call& call) {
  const Term data = call.input(0);
  const Term indices = call.input(1);
  const int axis = normal_axis(call.integer("axis", 0), data.rank());
  const Extent length = data.shape()[axis];
  call.use_as_indices(indices, length);
  Places places{data.shape(), same_axes(data.rank()), {axis}};
  const Extents inserted = indices.shape();
  places.shape.insert(places.shape.erase(places.shape.begin() + axis), inserted.begin(), inserted.end());
  for (int later = axis + 1; later < data.rank(); ++later) places.sources[later].axis += indices.rank() - 1;
  if (indices.uniform_value() && length.constant()) {
    const Word index = indices.primitive().value;
    places.sources[axis] = {.start = index < 0 ? length + index : index};
    return {reindex(data, places.shape, places.sources)};
  }
  std::vector<AxisSource> sources = same_axes(indices.rank());
  for (AxisSource& source : sources) source.axis += axis;
  places.indices = {reindex(indices, places.shape, sources)};
  return {gathered(data, places)};
}

Results scattered(const Call& call, const Places& places) {
  const std::string reduction = call.text("reduction", "none");
  if (reduction != "none" && reduction != "add" && reduction != "mul" && reduction != "max" &&
      reduction != "min")
    fail("its reduction must be none, add, mul, max or min, but is '{}'", reduction);
  const Term data = reduction == "none" ? call.input(0) : call.number_input(0);
  const TensorType wanted{data.element(), places.shape};
  if (call.input(2).primitive().type != wanted)
    fail_unequal(wanted.shape, call.input(2).shape(),
                 fmt::format("its updates must be {}, but are {}", to_string(wanted),
                             to_string(call.input(2).primitive().type)));
  if (product_of(places.shape) == 0) return {data};
  return {indexed(PrimitiveKind::Scatter, data.primitive().type, {data.id, call.input(2).id}, places,
                  kMapOpNames.find(reduction).value_or(MapOp::Copy))};
}

/// Writes the update into each sequence's cache, from that sequence's own place on.
Results scattered_into_cache(const Call& call) {
  const Term cache = call.input(0), update = call.input(1);
  const int axis = normal_axis(call.integer("axis", -2), cache.rank());
  const std::string mode = call.text("mode", "linear");
  if (mode != "linear" && mode != "circular") fail("its mode must be linear or circular, but is '{}'", mode);
  if (axis == 0) fail("its axis must not be that of the batch");
  Extents shape = cache.shape();
  if (update.rank() == cache.rank()) shape[axis] = update.shape()[axis];
  if (update.element() != cache.element() || update.shape() != shape)
    fail_unequal(
        shape, update.shape(),
        fmt::format("its update must be {}, but is {}", to_string(TensorType{cache.element(), shape}),
                    to_string(update.primitive().type)));
  Term places = cast(positions_along(call.builder, shape, axis), Element::I64);
  if (call.has(2)) {
    if (call.input(2).element() != Element::I64 || call.input(2).shape() != Extents{shape[0]})
      fail_unequal({shape[0]}, call.input(2).shape(),
                   "its write_indices must hold one int64 for each sequence");
    Extents each(shape.size(), 1);
    each[0] = shape[0];
    places = places + reshape(call.input(2), each);
  }
  if (mode == "circular")
    places = map(MapOp::Rem, {places, call.builder.size(Element::I64, cache.shape()[axis])});
  return {indexed(PrimitiveKind::Scatter, cache.primitive().type, {cache.id, update.id},
                  {shape, same_axes(cache.rank()), {axis}, {broadcast(places, shape)}})};
}

constexpr Operator kIndexing[] = {
    {"Gather", 2, "axis", gather},
    {"GatherElements", 2, "axis",
     [](const Call& call) -> Results { return {gathered(call.input(0), places_of_elements(call))}; }},
    {"GatherND", 2, "batch_dims",
     [](const Call& call) -> Results {
       return {gathered(call.input(0), places_of_slices(call, call.integer("batch_dims", 0)))};
     }},
    {"ScatterElements", 3, "axis reduction",
     [](const Call& call) { return scattered(call, places_of_elements(call)); }},
    {"Scatter", 3, "axis", [](const Call& call) { return scattered(call, places_of_elements(call)); }},
    {"TensorScatter", 3, "axis mode", scattered_into_cache},
    {"ScatterND", 3, "reduction",
     [](const Call& call) { return scattered(call, places_of_slices(call, 0)); }},
};

}  // namespace

Term gather_elements(Term data, Term indices, int axis, std::optional<Word> ignored) {
  Places places = places_of_elements(data, indices, axis);
  places.ignored = ignored;
  return gathered(data, places);
}

std::span<const Operator> indexing_operators() { return kIndexing; }

}  // namespace ptolab::graphs
