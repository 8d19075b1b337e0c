// What the ops compute that gather and scatter, within UB and with GM. They copy bytes, whatever the type.
#include "compiler/ir/ops/arranging.h"
#include "sim/values/computation.h"
#include "sim/values/value_rows.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

/// A dense copy of a tile's bytes.
class Elements {
 public:
  explicit Elements(const TileRef& tile)
      : tile_(tile), size_(size_of(tile.element)), bytes_(int64_t{tile.rows} * tile.cols * size_) {}
  Elements(CoreMemory& memory, const TileRef& tile) : Elements(tile) {
    if (!tile.empty()) gather_tile(memory.space(tile.space), tile, bytes_.data());
  }

  bool has(int64_t i, int64_t j) const { return i >= 0 && j >= 0 && i < tile_.rows && j < tile_.cols; }
  char* at(int64_t i, int64_t j) { return bytes_.data() + (i * tile_.cols + j) * size_; }
  void set(int64_t i, int64_t j, const char* from) { std::copy_n(from, size_, at(i, j)); }
  void store(CoreMemory& memory) const { scatter_tile(memory.space(tile_.space), tile_, bytes_.data()); }

 private:
  const TileRef& tile_;
  int64_t size_;
  std::vector<char> bytes_;
};

/// Copies bytes of the storage of the op's first source, unless they lie outside it.
void look_up(Evaluation& evaluation, int64_t offset, int64_t bytes, char* into) {
  const TileRef& table = evaluation.op.source(0);
  const Region region = table.region();
  if (offset >= 0 && offset <= region.end() - region.begin - bytes)
    std::copy_n(evaluation.memory.space(table.space) + region.begin + offset, bytes, into);
  else
    evaluation.stray_index = true;
}

/// Far outside every tile, and still safe to multiply.
int64_t tamed_index(int64_t index) { return std::clamp<int64_t>(index, -1, INT32_MAX); }

void gather_by_indices(Evaluation& evaluation) {
  const TileRef& d = evaluation.op.destination(0);
  const Matrix<int64_t> indices = evaluation.memory.read<int64_t>(evaluation.op.source(1));
  const int64_t size = size_of(d.element);
  Elements result(d);
  for (int64_t at = 0; const int64_t index : indices.values)
    look_up(evaluation, tamed_index(index) * size, size, result.at(0, at++));
  result.store(evaluation.memory);
}

void gather_blocks(Evaluation& evaluation) {
  constexpr int64_t kBlock = 32;
  const TileRef& d = evaluation.op.destination(0);
  const Matrix<int64_t> offsets = evaluation.memory.read<int64_t>(evaluation.op.source(1));
  const int64_t row_bytes = int64_t{d.cols} * size_of(d.element);
  Elements result(d);
  for (int64_t i = 0; i < d.rows; ++i)
    for (int64_t j = 0; j < offsets.cols && j * kBlock < row_bytes; ++j)
      look_up(evaluation, offsets(i, j) % kBlock == 0 ? offsets(i, j) : -1,
              std::min(kBlock, row_bytes - j * kBlock), result.at(i, 0) + j * kBlock);
  result.store(evaluation.memory);
}

template <bool kGathers>
void move_by_pattern(Evaluation& evaluation) {
  const ExecutedOp& op = evaluation.op;
  const MaskPattern pattern = mask_pattern_of(*op.site->op);
  Elements source(evaluation.memory, op.source(0));
  Elements result(op.destination(0));
  const TileRef& packed = kGathers ? op.destination(0) : op.source(0);
  for (int64_t i = 0; i < packed.rows; ++i) {
    for (int64_t j = 0; j < packed.cols; ++j) {
      const int64_t row = pattern.of_rows ? i * pattern.period + pattern.phase : i;
      const int64_t col = pattern.of_rows ? j : j * pattern.period + pattern.phase;
      if (kGathers && source.has(row, col)) result.set(i, j, source.at(row, col));
      if (!kGathers && result.has(row, col)) result.set(row, col, source.at(i, j));
    }
  }
  result.store(evaluation.memory);
}

void scatter_by_indices(Evaluation& evaluation) {
  const ExecutedOp& op = evaluation.op;
  const TileRef& d = op.destination(0);
  Elements source(evaluation.memory, op.source(0));
  Elements result(d);
  if (!op.source(1).empty()) {
    const Matrix<int64_t> indices = evaluation.memory.read<int64_t>(op.source(1));
    for (int64_t at = 0; at < std::ssize(indices.values); ++at) {
      const int64_t index = indices.values[at];
      if (result.has(index / d.cols, index % d.cols))
        result.set(0, index, source.at(0, at));
      else
        evaluation.stray_index = true;
    }
  }
  result.store(evaluation.memory);
}

constexpr ValueFunction kMatches = in_source_type([]<class T>(Computation<T> c) {
  const Op& op = *c.tile.op;
  const bool greater = op.attributes.word("cmpMode") == "gt";
  const int64_t first = static_cast<int32_t>(op.attributes.integer("offset", op.location).value_or(0));
  const Matrix<T> a = c.source(0);
  const T threshold = c.scalar(0);
  Matrix<int64_t> places = c.memory.template read<int64_t>(c.d);
  Matrix<int64_t> counts = c.memory.template read<int64_t>(c.op.destination(1));
  for (int64_t i = 0; i < a.rows; ++i) {
    int64_t count = 0;
    for (int64_t j = 0; j < a.cols; ++j) {
      if (greater ? !(a(i, j) > threshold) : a(i, j) != threshold) continue;
      if (count < places.cols)
        places(i, count++) = first + i * c.op.source(0).leading + j;
      else
        c.evaluation.stray_index = true;
    }
    if (i < counts.cols) counts(0, i) = count;
  }
  c.memory.write(c.d, places);
  c.memory.write(c.op.destination(1), counts);
});

template <class T>
void combine_into(Element element, std::string_view combination, const char* update, std::span<char> old) {
  std::vector<T> left(old.size() / size_of(element));
  std::vector<T> right(left.size());
  decode_all(element, old.data(), std::span(left));
  decode_all(element, update, std::span(right));
  for (size_t i = 0; i < left.size(); ++i) {
    if (combination != "add")
      left[i] = combination == "max" ? std::max(left[i], right[i]) : std::min(left[i], right[i]);
    else if constexpr (std::is_integral_v<T>)
      left[i] = multiply_add(left[i], 1, right[i]);
    else
      left[i] += right[i];
  }
  encode_all(element, std::span(left), old.data());
}

void scatter_to_global(Evaluation& evaluation) {
  const GlobalRef& global = evaluation.op.work.global;
  Elements update(evaluation.memory, evaluation.op.source(0));
  const std::string_view combination = combination_of(*evaluation.op.site->op);
  if (combination.empty())
    return evaluation.global.write(global.buffer, global.offset, global.bytes(), update.at(0, 0));
  std::vector<char> old(global.bytes());
  evaluation.global.read(global.buffer, global.offset, global.bytes(), old.data());
  if (is_float(global.element))
    combine_into<float>(global.element, combination, update.at(0, 0), old);
  else
    combine_into<int64_t>(global.element, combination, update.at(0, 0), old);
  evaluation.global.write(global.buffer, global.offset, global.bytes(), old.data());
}

/// One of the instructions that the interpreter makes of a gather from GM or a scatter to it.
void run_indexed_piece(Evaluation& evaluation) {
  const ExecutedOp& op = evaluation.op;
  const Work& work = op.work;
  if (op.result != nullptr) {
    std::ranges::transform(evaluation.memory.read<int64_t>(work.sources[0]).values, op.result,
                           [](int64_t index) { return static_cast<uint32_t>(index); });
  } else if (work.source_count > 0) {
    scatter_to_global(evaluation);
  } else if (!work.destination.empty()) {
    Elements piece(work.destination);
    if (work.global_use == GlobalUse::Read)
      evaluation.global.read(work.global.buffer, work.global.offset, work.global.bytes(), piece.at(0, 0));
    piece.store(evaluation.memory);
  }
}

}  // namespace

ValueRows gathering_rows() {
  return {
      {{"tgather"}, gather_by_indices},
      {{"tgather/pattern"}, move_by_pattern<true>},
      {{"tgather/matches"}, kMatches},
      {{"tgatherb"}, gather_blocks},
      {{"tscatter"}, scatter_by_indices},
      {{"tscatter/pattern"}, move_by_pattern<false>},
      {{"mgather", "mgather/elements", "mgather/element", "mgather/l1_rows", "mgather/l1_elements",
        "mscatter", "mscatter/elements", "mscatter/element"},
       run_indexed_piece},
  };
}

}  // namespace ptolab
