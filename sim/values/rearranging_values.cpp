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

void gather(Evaluation& evaluation) {
  CoreMemory& memory = evaluation.memory;
  const TileRef& table = evaluation.op.source(0);
  const TileRef& d = evaluation.op.destination(0);
  const Matrix<int64_t> indices = memory.read<int64_t>(evaluation.op.source(1));
  const int64_t size = size_of(table.element);
  const Region region = table.region();
  const char* storage = memory.space(table.space) + region.begin;
  const int64_t count = (region.end() - region.begin) / size;
  char* dense = memory.staging(d);
  for (const int64_t index : indices.values) {
    if (index >= 0 && index < count) {
      std::copy_n(storage + index * size, size, dense);
    } else {
      std::fill_n(dense, size, 0);
      evaluation.stray_index = true;
    }
    dense += size;
  }
  scatter_tile(memory.space(d.space), d, memory.staging(d));
}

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
      {{"tgather"}, gather},
      {{"ttrans"}, kTranspose},
      {{"tconcat"}, kConcat},
      {{"tfillpad", "tfillpad_inplace", "tfillpad_expand"}, kFillPad},
      {{"tgetval"}, kGetElement},

  };
}

}  // namespace ptolab
