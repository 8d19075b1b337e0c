#include "compiler/ir/ops/copying_rules.h"
#include "sim/values/quantised.h"
#include "sim/values/value_rows.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// Calls `copy(GM offset, dense offset, bytes)` for each run of elements that is contiguous in both.
template <class Copy>
void for_each_run(const GlobalRef& global, Copy&& copy) {
  const int64_t size = size_of(global.element);
  const int64_t run = global.col_stride == size ? global.cols : 1;
  for (int64_t i = 0; i < global.rows; ++i) {
    const int64_t row = global.row_offset(i);
    for (int64_t j = 0; j < global.cols; j += run)
      copy(row + j * global.col_stride, (i * global.cols + j) * size, run * size);
  }
}

/// Exchanges rows and columns on both sides if that makes the runs longer.
void follow_memory_order(TileRef& tile, GlobalRef& global) {
  if (!runs_down_columns(tile) || global.row_rank != 1) return;
  tile = transposed(tile);
  std::swap(global.rows, global.cols);
  std::swap(global.col_stride, global.row_dimensions[0].stride);
}

void read_dense(GlobalMemory& memory, const GlobalRef& global, char* dense) {
  for_each_run(global, [&](int64_t offset, int64_t at, int64_t bytes) {
    memory.read(global.buffer, offset, bytes, dense + at);
  });
}

void write_dense(GlobalMemory& memory, const GlobalRef& global, const char* dense) {
  for_each_run(global, [&](int64_t offset, int64_t at, int64_t bytes) {
    memory.write(global.buffer, offset, bytes, dense + at);
  });
}

/// The tile's elements as `wanted`, densely, through the fix pipe's ReLU if the op asks for it.
std::vector<char> dense_copy(const ExecutedOp& op, CoreMemory& memory, const TileRef& tile, Element wanted) {
  if (op.traits->quantisation != Quantisation::None) return quantised(op, memory, tile, wanted);
  std::vector<char> dense(static_cast<size_t>(tile.rows) * tile.cols * size_of(wanted));
  const auto convert = [&]<class T>(Matrix<T> matrix, Element as) {
    if (op.traits->relu)
      for (T& value : matrix.values) value = std::max<T>(value, 0);
    encode_all(as, std::span(matrix.values), dense.data());
  };
  if (size_of(wanted) == size_of(tile.element) && !op.traits->relu)
    gather_tile(memory.space(tile.space), tile, dense.data());
  else if (is_float(tile.element))
    convert(memory.read<float>(tile), is_float(wanted) ? wanted : tile.element);
  else
    convert(memory.read<int64_t>(tile), tile.element);
  return dense;
}

template <class T>
void add_into(Element element, const std::vector<char>& addend, std::vector<char>& sum) {
  std::vector<T> left(sum.size() / size_of(element));
  std::vector<T> right(left.size());
  decode_all(element, sum.data(), std::span(left));
  decode_all(element, addend.data(), std::span(right));
  for (size_t i = 0; i < left.size(); ++i) {
    if constexpr (std::is_integral_v<T>)
      left[i] = static_cast<T>(static_cast<uint64_t>(left[i]) + right[i]);
    else
      left[i] += right[i];
  }
  encode_all(element, std::span(left), sum.data());
}

void store(const ExecutedOp& op, CoreMemory& memory, GlobalMemory& global_memory) {
  TileRef tile = op.work.sources[0];
  GlobalRef global = op.work.global;
  follow_memory_order(tile, global);
  std::vector<char> dense = dense_copy(op, memory, tile, global.element);
  if (op.work.global_use == GlobalUse::AtomicAdd) {
    std::vector<char> old(dense.size());
    read_dense(global_memory, global, old.data());
    if (is_float(global.element))
      add_into<float>(global.element, old, dense);
    else
      add_into<int64_t>(global.element, old, dense);
  }
  write_dense(global_memory, global, dense.data());
}

/// Lays MX scales out in boxes of 16 lines and 2 groups, with zeros for the lines that the last box lacks.
void pack_scales(Evaluation& evaluation) {
  constexpr int64_t kLines = 16;
  const TileRef& from = evaluation.op.work.sources[0];
  const TileRef& to = evaluation.op.work.destination;
  CoreMemory& memory = evaluation.memory;
  const std::vector<char> scales = dense_copy(evaluation.op, memory, from, from.element);
  const bool by_column = ops::packs_transposed(*evaluation.op.site->op);
  const int64_t lines = by_column ? from.cols : to.rows;
  const int64_t groups = by_column ? from.rows : to.cols;
  const Region room = to.region();
  char* const start = memory.space(to.space) + room.begin;
  for (int64_t line = 0; line < round_up(lines, kLines); ++line) {
    for (int64_t group = 0; group < groups; ++group) {
      const int64_t at = (line / kLines * groups + group / 2 * 2) * kLines + line % kLines * 2 + group % 2;
      if (at < room.end() - room.begin)
        start[at] = line < lines ? scales[by_column ? group * lines + line : line * groups + group] : '\0';
    }
  }
}

}  // namespace

void move_values(Evaluation& evaluation) {
  const ExecutedOp& op = evaluation.op;
  CoreMemory& target = evaluation.target;
  TileRef to = op.work.destination;
  if (op.work.global_use > GlobalUse::Read) return store(op, evaluation.memory, evaluation.global);
  if (op.work.global_use == GlobalUse::Read) {
    GlobalRef global = op.work.global;
    follow_memory_order(to, global);
    read_dense(evaluation.global, global, target.staging(to));
    return scatter_tile(target.space(to.space), to, target.staging(to));
  }
  TileRef from = op.work.sources[0];
  if (runs_down_columns(to)) {
    from = transposed(from);
    to = transposed(to);
  }
  scatter_tile(target.space(to.space), to, dense_copy(op, evaluation.memory, from, to.element).data());
}

ValueRows copying_rows() {
  return {
      {{"tload", "tstore", "tmov", "textract", "tinsert"}, move_values},
      {{"tstore/fp", "tmov/fp", "textract/fp", "tinsert/fp"}, move_values},
      {{"tstore/preQuantScalar", "tmov/preQuantScalar", "textract/preQuantScalar", "tinsert/preQuantScalar"},
       move_values},
      {{"tmov/zz"}, pack_scales},
      {{"talloc_to_aiv", "talloc_to_aic"}, nullptr},
      {{"tpush_to_aiv", "tpush_to_aic", "tpop_from_aic", "tpop_from_aiv"}, move_values},
      // The interpreter itself reads and writes single elements of GM.
      {{"load_scalar", "store_scalar", "tfree_from_aic", "tfree_from_aiv", "tprint"}, nullptr},
  };
}

}  // namespace ptolab
