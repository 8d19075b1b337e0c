#include "sim/values/quantised.h"

#include <cmath>
#include <cstring>

namespace ptolab {
namespace {

/// The fields of a 64-bit parameter.
struct Parameter {
  uint64_t bits = 0;

  /// An f32 of which the chip reads 10 bits of the fraction.
  float scale() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) & 0xFFFFE000U); }
  int shift() const { return static_cast<int>(bits >> 32 & 0xF) + 1; }
  int64_t offset() const { return static_cast<int64_t>(bits << 18) >> 55; }
  bool is_signed() const { return (bits >> 46 & 1) != 0; }
};

std::vector<Parameter> parameters_of(const ExecutedOp& op, CoreMemory& memory) {
  std::vector<Parameter> parameters(op.work.sources[0].cols);
  if (op.traits->quantisation == Quantisation::Scalar) {
    std::ranges::fill(parameters, Parameter{static_cast<uint64_t>(op.scalars[0])});
  } else if (const TileRef& tile = op.work.sources[1]; op.work.source_count > 1) {
    // The fix pipe reads 8 bytes for each column, whatever the tile's type says.
    const std::span<const TileOperand> sources = op.traits->tile.sources();
    const bool extracts = !sources.empty() && sources[0].def->at_offset;
    const Region bytes = tile.region();
    int64_t at = extracts ? std::clamp<int64_t>(op.last_offset, 0, bytes.run) * size_of(tile.element) : 0;
    for (Parameter& parameter : parameters) {
      if (at + kQuantisationParameterBytes > bytes.run) break;
      std::memcpy(&parameter.bits, memory.space(tile.space) + bytes.begin + at, sizeof parameter.bits);
      at += kQuantisationParameterBytes;
    }
  }
  return parameters;
}

int64_t to_integer(double value, Parameter parameter, Element wanted) {
  if (wanted == Element::I16)
    return std::clamp<int64_t>(static_cast<int64_t>(value) >> parameter.shift(), INT16_MIN, INT16_MAX);
  const double scaled =
      round_to_integer(static_cast<float>(value) * parameter.scale(), Rounding::NearestEven);
  const int64_t sum = std::clamp<int64_t>(saturate_to(Element::I16, scaled), -256, 255) + parameter.offset();
  return parameter.is_signed() ? std::clamp<int64_t>(sum, INT8_MIN, INT8_MAX)
                               : std::clamp<int64_t>(sum, 0, UINT8_MAX);
}

float to_float(double value, Parameter parameter, Element wanted) {
  constexpr float kLargestHalf = 65504;
  const float scaled = static_cast<float>(value) * parameter.scale();
  return wanted == Element::F16 && std::isfinite(scaled) ? std::clamp(scaled, -kLargestHalf, kLargestHalf)
                                                         : scaled;
}

}  // namespace

std::vector<char> quantised(const ExecutedOp& op, CoreMemory& memory, const TileRef& tile, Element wanted) {
  const std::vector<Parameter> parameters = parameters_of(op, memory);
  const bool is_transposed = tile.layout.column_major != op.work.sources[0].layout.column_major;
  std::vector<char> dense(static_cast<size_t>(tile.rows) * tile.cols * size_of(wanted));
  const auto apply = [&]<class From, class To>(const Matrix<From>& given,
                                               To (*convert)(double, Parameter, Element)) {
    std::vector<To> results(given.values.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const Parameter parameter = parameters[is_transposed ? i / tile.cols : i % tile.cols];
      results[i] = convert(static_cast<double>(given.values[i]), parameter, wanted);
      if (op.traits->relu) results[i] = std::max<To>(results[i], 0);
    }
    encode_all(wanted, std::span(results), dense.data());
  };
  const auto from = [&](const auto& given) {
    is_float(wanted) ? apply(given, to_float) : apply(given, to_integer);
  };
  is_float(tile.element) ? from(memory.read<float>(tile)) : from(memory.read<int64_t>(tile));
  return dense;
}

}  // namespace ptolab
