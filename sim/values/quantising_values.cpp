// What the quantising ops compute.
#include <cmath>

#include "compiler/ir/ops/converting.h"
#include "sim/values/computation.h"
#include "sim/values/pairs.h"
#include "sim/values/value_rows.h"

namespace ptolab {
namespace {

using enum Element;

TileRef seen_as(TileRef tile, Element element) {
  tile.element = element;
  return tile;
}

void quantise(Evaluation& evaluation) {
  Computation<float> c(evaluation, F32);
  Matrix<float> scaled = c.source(0);
  const Matrix<float> scale = c.source(1);
  const Matrix<float> offset = c.op.source_count() > 2 ? c.source(2) : Matrix<float>(scaled.rows, 1);
  Matrix<int64_t> whole(scaled.rows, scaled.cols);
  for (int64_t i = 0; i < scaled.rows; ++i) {
    for (int64_t j = 0; j < scaled.cols; ++j) {
      scaled(i, j) *= scale.values[i];
      scaled(i, j) += offset.values[i];
      whole(i, j) = saturate_to(I32, std::rint(scaled(i, j)));
    }
  }
  // A2/A3 works in the source, and leaves i32 in the scratch tile and narrower rows of f16 over the source.
  if (c.tile.arch == Arch::A2A3) {
    if (ops::has_operand(c.tile, "work")) c.memory.write(seen_as(c.op.destination(1), I32), whole);
    const TileRef& source = c.op.source(0);
    c.memory.write(source, scaled);
    if (source.layout == TileLayout{} && source.row == 0 && source.col == 0) {
      TileRef halves = seen_as(source, F16);
      halves.leading = static_cast<int32_t>(round_up(source.leading, 16));
      std::ranges::transform(whole.values, scaled.values.begin(),
                             [](int64_t x) { return static_cast<float>(x); });
      c.memory.write(halves, scaled);
    }
  }
  c.generate<int64_t>(
      [&](int64_t i, int64_t j) { return saturate_to(c.d.element, static_cast<double>(whole(i, j))); });
}

void dequantise(Evaluation& evaluation) {
  Computation<float> c(evaluation, F32);
  const Matrix<int64_t> a = c.memory.read<int64_t>(c.op.source(0));
  const Matrix<float> scale = c.source(1);
  const Matrix<float> offset = c.source(2);
  c.generate(
      [&](int64_t i, int64_t j) { return (static_cast<float>(a(i, j)) - offset(i, 0)) * scale(i, 0); });
}

/// The f8E8M0 code of the scale for a group whose largest magnitude is `most`.
int shared_exponent(float most, Element type, bool rounds_up) {
  constexpr int kNan = 255;
  if (std::isnan(most)) return kNan;
  const auto largest = static_cast<float>(largest_small_float(type));
  const auto bits = std::bit_cast<uint32_t>(rounds_up ? most * (1 / largest) : most);
  const auto exponent = static_cast<int>(bits >> 23);
  if (!rounds_up) return std::max(exponent - std::ilogb(largest), 0);
  const bool is_above = (bits & 0x7FFFFF) > (exponent == 0 ? 0x400000U : 0U);
  return std::min(exponent + (is_above ? 1 : 0), kNan - 1);
}

void quantise_mx(Evaluation& evaluation) {
  Computation<float> c(evaluation, F32);
  const ops::MxQuantising mode(c.tile);
  const Element type = mode.to_fp4 ? F4E2M1x2 : F8E4M3;
  const Matrix<float> a = c.source(0);
  const auto group_of = [&](int64_t i, int64_t j) {
    return mode.down_columns ? i / ops::kScaleGroup * a.cols + j : (i * a.cols + j) / ops::kScaleGroup;
  };
  const auto like = [&](int index) {
    return Matrix<float>(c.op.destination(index).rows, c.op.destination(index).cols);
  };
  // From f16 the library makes bf16 scales and, unless it rounds up, bf16 maxima.
  const bool from_f16 = c.op.source(0).element == F16;
  const Element of_maxima = from_f16 && !mode.rounds_up ? BF16 : c.op.source(0).element;
  Matrix<float> maxima = like(2);
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < a.cols; ++j) {
      float& most = maxima.values[group_of(i, j)];
      if (std::isnan(a(i, j)) || std::abs(a(i, j)) > most) most = std::abs(a(i, j));
    }
  }
  Matrix<float> scaling = like(3);
  Matrix<int64_t> exponents(c.op.destination(1).rows, c.op.destination(1).cols);
  for (int64_t group = 0; group < std::ssize(maxima.values); ++group) {
    float& most = maxima.values[group];
    most = static_cast<float>(round_to(of_maxima, most, Rounding::Truncate));
    const int code = shared_exponent(most, type, mode.rounds_up);
    const int64_t row = group / a.cols;
    exponents.values[mode.interleaves ? (row / 2 * a.cols + group % a.cols) * 2 + row % 2 : group] = code;
    scaling.values[group] = static_cast<float>(1 / small_float_value(F8E8M0, static_cast<uint8_t>(code)));
  }
  const double limit = largest_small_float(type);
  write_codes(c.memory, c.d, type, Rounding::NearestEven, [&](int64_t i, int64_t j) {
    return std::clamp<double>(a(i, j) * scaling.values[group_of(i, j)], -limit, limit);
  });
  c.memory.write(seen_as(c.op.destination(1), U8), exponents);
  c.memory.write(seen_as(c.op.destination(2), of_maxima), maxima);
  c.memory.write(from_f16 ? seen_as(c.op.destination(3), BF16) : c.op.destination(3), scaling);
}

}  // namespace

ValueRows quantising_rows() {
  return {
      {{"tquant", "tquant/offset", "tquant/scratch", "tquant/offset-scratch"}, quantise},
      {{"tdequant"}, dequantise},
      {{"tquant.mx"}, quantise_mx},
  };
}

}  // namespace ptolab
