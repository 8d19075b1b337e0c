#include "hw/workload/graph_inputs.h"

#include <algorithm>
#include <cstring>

#include "hw/device/graph_arguments.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// Enough for several tiles, and quick to check.
constexpr int kAssumedBits = 16;

[[noreturn]] void refuse_shape(const GraphParameter& parameter, const Tensor& tensor) {
  fail("'{}' must have the shape {}, but has {}", parameter.name, to_string(parameter.shape.value()),
       to_string(Extents(tensor.shape.begin(), tensor.shape.end())));
}

void check_indices(const graphs::IndexUse& use, const GraphParameter& input, const Tensor& tensor,
                   int64_t limit) {
  const int size = size_of(tensor.element);
  for (int64_t i = use.first; i < std::ssize(tensor.bytes) / size; i += use.step) {
    uint64_t bits = 0;
    std::memcpy(&bits, tensor.bytes.data() + i * size, size);
    const Word index = decode(tensor.element, bits);
    if ((index < -limit || index >= limit) && index != use.ignored)
      fail("element {} of '{}' is {}, but {} takes it as an index into an axis of length {}", i, input.name,
           index, use.user, limit);
  }
}

}  // namespace

void bind_dimensions(const std::vector<GraphParameter>& parameters, Arguments& arguments) {
  std::map<std::string, size_t> places;
  std::map<std::string, std::string> sources;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].role != ParameterRole::Dimension) continue;
    places[parameters[i].name] = i;
    if (arguments[i].scalar < 0)
      fail("the dimension {} must be from 0 on, but is {}", parameters[i].name, arguments[i].scalar);
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].role != ParameterRole::Input || !arguments[i].tensor) continue;
    const Extents& shape = parameters[i].shape.value();
    const std::vector<int64_t>& given = arguments[i].tensor->shape;
    if (given.size() != shape.size()) refuse_shape(parameters[i], *arguments[i].tensor);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::optional<std::string> symbol = shape[axis].as_symbol();
      if (!symbol) continue;
      Argument& dimension = arguments[places.at(*symbol)];
      if (dimension.given && dimension.scalar != given[axis])
        fail("{} is {} by {}, but {} by '{}'", *symbol, dimension.scalar,
             sources.contains(*symbol) ? "'" + sources[*symbol] + "'" : "its argument", given[axis],
             parameters[i].name);
      if (!dimension.given) sources[*symbol] = parameters[i].name;
      dimension = {.given = true, .scalar = given[axis]};
    }
  }
}

Arguments complete_inputs(const graphs::Contract& contract, Arguments arguments,
                          std::optional<uint64_t> seed) {
  const std::vector<GraphParameter>& parameters = contract.signature;
  arguments.resize(parameters.size());
  bind_dimensions(parameters, arguments);
  if (seed)
    for (Argument& argument : arguments) argument.seeded = !argument.given;
  // In a decoder, batch, tokens and cache multiply, though no one input has them all.
  const bool has_many_symbols =
      std::ranges::count(parameters, ParameterRole::Dimension, &GraphParameter::role) > 3;
  const DimensionValues assumed =
      graphs::assumed_dimensions(contract, has_many_symbols ? kAssumedBits / 2 : kAssumedBits);
  for (size_t i = 0; i < parameters.size(); ++i)
    if (parameters[i].role == ParameterRole::Dimension && !arguments[i].given)
      arguments[i].scalar = assumed.at(parameters[i].name);
  const DimensionValues dimensions = dimensions_of(parameters, arguments);

  for (size_t i = 0; i < parameters.size(); ++i) {
    const GraphParameter& parameter = parameters[i];
    if (arguments[i].tensor && arguments[i].tensor->shape != shape_of(parameter, dimensions))
      refuse_shape(parameter, *arguments[i].tensor);
    if (arguments[i].tensor && parameter.continues)
      fail("'{}' starts with the contents of '{}', so it takes no argument", parameter.name,
           parameters[*parameter.continues].name);
    if (!seed || parameter.role != ParameterRole::Input || arguments[i].given) continue;
    const Element element = parameter.type.element;
    const int64_t high = is_float(element) || parameter.is_boolean ? 1 : 7;
    arguments[i].fill = {is_unsigned(element) ? 0 : -high, high, mix_bits(*seed + mix_bits(i))};
  }
  std::map<int, int64_t> limits;
  for (const graphs::IndexUse& use : contract.index_uses) {
    const int64_t limit = use.limit.evaluate(dimensions);
    Argument& argument = arguments[use.input];
    if (argument.tensor) check_indices(use, parameters[use.input], *argument.tensor, limit);
    int64_t& least = limits.try_emplace(use.input, limit).first->second;
    least = std::min(least, limit);
    if (seed) argument.fill = {0, std::max<int64_t>(least - 1, 0), argument.fill.seed};
  }
  return arguments;
}

}  // namespace ptolab
