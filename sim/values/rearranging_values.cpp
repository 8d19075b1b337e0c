// What the ops compute that fill tiles, or move elements within UB.
#include <concepts>
#include <limits>

#include "sim/values/computation.h"
#include "sim/values/value_rows.h"

namespace ptolab {
namespace {

constexpr ValueFunction kFill =
    in_result_type([](auto c) { c.generate([value = c.scalar(0)](int64_t, int64_t) { return value; }); });

constexpr ValueFunction kExpand = in_result_type([](auto c) {
  const auto v = c.source(0);
  c.generate([&](int64_t i, int64_t j) { return v(v.rows == 1 ? 0 : i, v.cols == 1 ? 0 : j); });
});

constexpr ValueFunction kTranspose = in_result_type([]<class T>(Computation<T> c) {
  c.memory.write(c.d, c.memory.template read<T>(transposed(c.op.source(0))));
});

constexpr ValueFunction kFillPad = in_result_type([]<class T>(Computation<T> c) {
  TileRef from = c.op.source(0);
  from.element = c.element;
  const Matrix<T> a = c.memory.template read<T>(from);
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Pad kind = c.tile.main().tile().pad;
  const double extreme = kind == Pad::Zero ? 0 : kind == Pad::Max ? kInfinity : -kInfinity;
  const T pad = std::integral<T> ? static_cast<T>(saturate_to(c.element, extreme)) : static_cast<T>(extreme);
  c.generate([&](int64_t i, int64_t j) { return i < a.rows && j < a.cols ? a(i, j) : pad; });
});

constexpr ValueFunction kConcat = in_result_type([]<class T>(Computation<T> c) {
  const Matrix<T> a = c.source(0);
  const Matrix<T> b = c.source(1);
  const Matrix<T> old = c.memory.template read<T>(c.d);
  c.generate([&](int64_t i, int64_t j) {
    return j < a.cols ? a(i, j) : j < a.cols + b.cols ? b(i, j - a.cols) : old(i, j);
  });
});

/// The library divides each count by the size of its own type, as if it were in bytes.
constexpr ValueFunction kCountedConcat = in_result_type([]<class T>(Computation<T> c) {
  Matrix<T> result = c.memory.template read<T>(c.d);
  std::vector<int64_t> filled(result.rows);
  for (int part = 0; part < 2; ++part) {
    const Matrix<T> from = c.source(part);
    const TileRef& counts = c.op.source(2 + part);
    const Matrix<int64_t> bytes = c.memory.template read<int64_t>(counts);
    for (int64_t i = 0; i < result.rows; ++i) {
      const int64_t room = result.cols - filled[i];
      const int64_t count = bytes(i, 0) < 0 ? room : std::min(bytes(i, 0) / size_of(counts.element), room);
      c.evaluation.stray_index |= count > from.cols;
      for (int64_t j = 0; j < std::min(count, from.cols); ++j) result(i, filled[i] + j) = from(i, j);
      filled[i] += count;
    }
  }
  c.memory.write(c.d, result);
});

constexpr ValueFunction kTriangle = in_result_type([]<class T>(Computation<T> c) {
  const int64_t diagonal = static_cast<int32_t>(c.op.scalars[0]);
  const bool upper = c.tile.op->attributes.integer("upperOrLower", c.tile.op->location) == 1;
  c.generate(
      [&](int64_t i, int64_t j) { return T((upper ? j >= i + diagonal : j <= i + diagonal) ? 1 : 0); });
});

using Words = std::array<uint32_t, 4>;

Words philox(Words block, std::array<uint32_t, 2> key, int64_t rounds) {
  for (int64_t round = 0; round < rounds; ++round) {
    const uint64_t first = uint64_t{block[0]} * 0xD2511F53;
    const uint64_t second = uint64_t{block[2]} * 0xCD9E8D57;
    block = {static_cast<uint32_t>(second >> 32) ^ block[1] ^ key[0], static_cast<uint32_t>(second),
             static_cast<uint32_t>(first >> 32) ^ block[3] ^ key[1], static_cast<uint32_t>(first)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return block;
}

/// TRandom.hpp: each counter gives four neighbours, 64 counters at a time.
void random_bits(Evaluation& evaluation) {
  constexpr int64_t kLanes = 64;
  const ExecutedOp& op = evaluation.op;
  const TileRef& d = op.destination(0);
  const int64_t rounds = op.site->op->attributes.integer("rounds", op.site->op->location).value_or(10);
  const auto word = [&](size_t i) { return static_cast<uint32_t>(op.scalars.at(i)); };
  const int64_t counters_per_row = (d.cols - 1) / (4 * kLanes) * kLanes + (d.cols - 1) % kLanes + 1;
  Matrix<int64_t> bits(d.rows, d.cols);
  for (int64_t i = 0; i < d.rows; ++i) {
    for (int64_t j = 0; j < d.cols; j += 4) {
      Words block{};
      auto carry = static_cast<uint64_t>(i * counters_per_row + j / 4);
      for (size_t place = 0; place < block.size(); ++place, carry >>= 32)
        block[place] = static_cast<uint32_t>(carry += word(2 + place));
      std::copy_n(philox(block, {word(0), word(1)}, rounds).begin(), std::min<int64_t>(4, d.cols - j),
                  &bits(i, j));
    }
  }
  evaluation.memory.write(d, bits);
}

constexpr ValueFunction kIota = in_result_type([]<class T>(Computation<T> c) {
  const T start = c.scalar(0);
  const int64_t step = c.tile.op->attributes.flag("descending") ? -1 : 1;
  c.generate([&](int64_t, int64_t j) { return static_cast<T>(static_cast<uint64_t>(start) + j * step); });
});

constexpr ValueFunction kGetElement = in_source_type([]<class T>(Computation<T> c) {
  if constexpr (std::integral<T>)
    *c.op.result = c.source(0)(0, 0);
  else
    *c.op.result = as_word(c.source(0)(0, 0));
});

}  // namespace

ValueRows rearranging_rows() {
  return {
      {{"texpands", "tsetval"}, kFill},
      {{"tci"}, kIota},
      {{"trowexpand", "tcolexpand"}, kExpand},
      {{"ttrans"}, kTranspose},
      {{"tconcat"}, kConcat},
      {{"tfillpad", "tfillpad_inplace", "tfillpad_expand"}, kFillPad},
      {{"tgetval"}, kGetElement},
      {{"tconcatidx"}, kCountedConcat},
      {{"ttri"}, kTriangle},
      {{"trandom"}, random_bits},
      {{"tprint/staged", "tprint/window"}, nullptr},
  };
}

}  // namespace ptolab
