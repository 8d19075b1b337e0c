#include <cstring>

#include "compiler/ir/ops/copying_rules.h"
#include "sim/values/moved_elements.h"
#include "sim/values/quantised.h"
#include "sim/values/value_rows.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// The bytes in GM of a tile's elements, which are counted along its rows.
class Passage {
 public:
  /// Exchanges the tile's rows and columns if that makes the runs longer.
  Passage(const ExecutedOp& op, TileRef& tile) : form_(op.traits->window), global_(op.work.global) {
    if (form_.is_stacked) {
      if (form_.walk == GlobalLayout::DN || form_.walk == GlobalLayout::MxB) tile = transposed(tile);
    } else if (runs_down_columns(tile) && global_.row_rank == 1) {
      tile = transposed(tile);
      std::swap(global_.rows, global_.cols);
      std::swap(global_.col_stride, global_.row_dimensions[0].stride);
    }
    shape_ =
        form_.is_boxed() ? Shape<int64_t>{tile.rows, tile.cols} : Shape<int64_t>{global_.rows, global_.cols};
  }

  void read(GlobalMemory& memory, char* dense) const {
    for_each_run([&](int64_t offset, int64_t at, int64_t bytes) {
      memory.read(global_.buffer, offset, bytes, dense + at);
    });
  }

  void write(GlobalMemory& memory, const char* dense) const {
    for_each_run([&](int64_t offset, int64_t at, int64_t bytes) {
      memory.write(global_.buffer, offset, bytes, dense + at);
    });
  }

  /// Calls `copy(GM offset, dense offset, bytes)` for each run of elements that is contiguous in both.
  template <class Copy>
  void for_each_run(Copy&& copy) const {
    const int64_t size = size_of(global_.element);
    const int64_t run = global_.col_stride == size ? global_.cols : 1;
    for (int64_t i = 0; i < shape_.rows; ++i) {
      const int64_t row = global_.row_offset(i);
      for (int64_t j = 0; j < shape_.cols; j += run)
        copy(form_.is_boxed() ? global_.row_offset(row_of_box(i, j / run)) : row + j * global_.col_stride,
             (i * shape_.cols + j) * size, std::min(run, shape_.cols - j) * size);
    }
  }

 private:
  /// The row of the window that holds row `i` of the tile's column of boxes `box`.
  int64_t row_of_box(int64_t i, int64_t box) const {
    const int64_t band = global_.row_dimensions[0].size;
    if (!form_.has_scales()) return box * band + i;
    return i / kGlobalBoxRows * band + box * kGlobalBoxRows + i % kGlobalBoxRows;
  }

  WindowForm form_;
  GlobalRef global_;
  Shape<int64_t> shape_;
};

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

void narrow_to_window(const ExecutedOp& op, TileRef& tile) {
  const GlobalRef& global = op.work.global;
  const bool turned = op.traits->window.is_stacked;
  tile.rows = static_cast<int32_t>(turned ? global.cols : global.rows);
  tile.cols = static_cast<int32_t>(turned ? global.rows : global.cols);
}

/// Fills the tile with its pad value, and narrows it to what is loaded.
void pad(const ExecutedOp& op, CoreMemory& memory, TileRef& tile) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Pad kind = op.traits->tile.main().tile().pad;
  const double extreme = kind == Pad::Zero ? 0 : kind == Pad::Max ? kInfinity : -kInfinity;
  const uint64_t bits =
      encode(tile.element, is_float(tile.element) ? as_word(extreme) : saturate_to(tile.element, extreme));
  char* const dense = memory.staging(tile);
  for (int64_t i = 0; i < int64_t{tile.rows} * tile.cols; ++i)
    std::memcpy(dense + i * size_of(tile.element), &bits, size_of(tile.element));
  scatter_tile(memory.space(tile.space), tile, dense);
  narrow_to_window(op, tile);
}

void load(const ExecutedOp& op, GlobalMemory& global_memory, CoreMemory& memory) {
  TileRef tile = op.work.destination;
  if (op.traits->window.pads) pad(op, memory, tile);
  const Passage passage(op, tile);
  passage.read(global_memory, memory.staging(tile));
  scatter_tile(memory.space(tile.space), tile, memory.staging(tile));
}

void store(const ExecutedOp& op, CoreMemory& memory, GlobalMemory& global_memory) {
  TileRef tile = op.work.sources[0];
  const GlobalRef& global = op.work.global;
  const Passage passage(op, tile);
  std::vector<char> dense = dense_copy(op, memory, tile, global.element);
  if (op.work.global_use == GlobalUse::AtomicAdd) {
    std::vector<char> old(dense.size());
    passage.read(global_memory, old.data());
    if (is_float(global.element))
      add_into<float>(global.element, old, dense);
    else
      add_into<int64_t>(global.element, old, dense);
  }
  passage.write(global_memory, dense.data());
}

/// The library leaves some piece of the window in the tile. This leaves the first.
void prefetch_values(Evaluation& evaluation) {
  ExecutedOp head = evaluation.op;
  GlobalRef& global = head.work.global;
  TileRef& to = head.work.destination;
  global.rows = to.rows = static_cast<int32_t>(std::min<int64_t>(global.rows, to.rows));
  global.cols = to.cols = static_cast<int32_t>(std::min<int64_t>(global.cols, to.cols));
  load(head, evaluation.global, evaluation.target);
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
  if (op.work.global_use == GlobalUse::Read) return load(op, evaluation.global, target);
  TileRef from = op.work.sources[0];
  if (runs_down_columns(to)) {
    from = transposed(from);
    to = transposed(to);
  }
  scatter_tile(target.space(to.space), to, dense_copy(op, evaluation.memory, from, to.element).data());
}

void for_each_moved_element(const ExecutedOp& op, const std::function<void(int64_t, int64_t)>& visit) {
  const bool loads = op.work.global_use == GlobalUse::Read;
  TileRef tile = loads ? op.work.destination : op.work.sources[0];
  if (tile.empty()) return;
  if (loads && op.traits->window.pads) narrow_to_window(op, tile);
  const int64_t size = size_of(op.work.global.element);
  const int64_t count = int64_t{tile.rows} * tile.cols;
  Passage(op, tile).for_each_run([&](int64_t offset, int64_t at, int64_t bytes) {
    for (int64_t k = at / size; k < std::min((at + bytes) / size, count); ++k, offset += size)
      visit(tile.address_of(k / tile.cols, k % tile.cols), offset);
  });
}

ValueRows copying_rows() {
  return {
      {{"tload", "tload/cache_offset", "tstore", "tmov", "textract", "tinsert"}, move_values},
      {{"tprefetch"}, prefetch_values},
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
