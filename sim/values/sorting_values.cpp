// What the ops compute that sort, merge and count.
#include <cmath>
#include <cstring>
#include <numeric>

#include "compiler/ir/ops/arranging.h"
#include "sim/values/value_rows.h"

namespace ptolab {
namespace {

struct Pair {
  std::array<char, 4> value{};
  uint32_t index = 0;
};
static_assert(sizeof(Pair) == kSortedPairBytes);

/// Sorts descend. A NaN lies beyond the infinity of its sign, which the library's padding relies on.
struct Precedes {
  Element element;

  bool operator()(const Pair& x, const Pair& y) const { return rank(x) > rank(y); }
  double rank(const Pair& pair) const {
    std::array<char, 8> bytes{};
    std::ranges::copy(pair.value, bytes.begin());
    float value = 0;
    decode_all(element, bytes.data(), std::span(&value, 1));
    return std::isnan(value) ? std::copysign(1e300, value) : std::clamp<double>(value, -1e299, 1e299);
  }
};

TileRef row_of(TileRef tile, int32_t row) {
  tile.row += row;
  tile.rows = 1;
  return tile;
}

/// The whole pairs in the first row of a tile.
std::vector<Pair> read_pairs(CoreMemory& memory, const TileRef& tile) {
  if (tile.empty()) return {};
  const TileRef row = row_of(tile, 0);
  std::vector<Pair> pairs(int64_t{row.cols} * size_of(row.element) / kSortedPairBytes);
  gather_tile(memory.space(row.space), row, memory.staging(row));
  std::copy_n(memory.staging(row), pairs.size() * sizeof(Pair), reinterpret_cast<char*>(pairs.data()));
  return pairs;
}

/// As many as the row has room for.
void write_pairs(CoreMemory& memory, TileRef row, std::span<const Pair> pairs) {
  row.cols = static_cast<int32_t>(
      std::min<int64_t>(row.cols, std::ssize(pairs) * kSortedPairBytes / size_of(row.element)));
  if (!row.empty()) scatter_tile(memory.space(row.space), row, reinterpret_cast<const char*>(pairs.data()));
}

void sort_runs(Evaluation& evaluation) {
  CoreMemory& memory = evaluation.memory;
  const TileRef& a = evaluation.op.source(0);
  const Matrix<int64_t> indices = memory.read<int64_t>(evaluation.op.source(1));
  for (int32_t i = 0; i < a.rows; ++i) {
    std::vector<Pair> pairs(a.cols);
    for (int64_t j = 0; j < a.cols; ++j) {
      std::memcpy(pairs[j].value.data(), memory.space(a.space) + a.address_of(i, j),
                  std::min(size_of(a.element), 4));
      pairs[j].index = static_cast<uint32_t>(indices(std::min<int64_t>(i, indices.rows - 1), j));
    }
    for (int64_t first = 0; first < a.cols; first += kSortedRun)
      std::stable_sort(pairs.begin() + first, pairs.begin() + std::min<int64_t>(first + kSortedRun, a.cols),
                       Precedes{a.element});
    write_pairs(memory, row_of(evaluation.op.destination(0), i), pairs);
  }
}

/// Takes the greatest head again and again, as the hardware does even if the lists are not sorted.
void merge_into(std::vector<Pair>& merged, std::vector<std::span<const Pair>> lists, Precedes precedes,
                bool stops_at_an_end) {
  const auto is_spent = [](std::span<const Pair> list) { return list.empty(); };
  for (std::erase_if(lists, is_spent); !lists.empty();) {
    std::span<const Pair>& best =
        *std::ranges::min_element(lists, precedes, [](auto list) { return list.front(); });
    merged.push_back(best.front());
    best = best.subspan(1);
    if (std::erase_if(lists, is_spent) > 0 && stops_at_an_end) return;
  }
}

void merge_runs(Evaluation& evaluation) {
  const TileRef& a = evaluation.op.source(0);
  const std::vector<Pair> pairs = read_pairs(evaluation.memory, a);
  const size_t length =
      std::clamp<Word>(evaluation.op.scalars[0], 0, INT32_MAX) * size_of(a.element) / kSortedPairBytes;
  std::vector<Pair> merged;
  for (std::span<const Pair> rest = pairs; length > 0 && rest.size() >= 4 * length;
       rest = rest.subspan(4 * length))
    merge_into(merged,
               {rest.first(length), rest.subspan(length, length), rest.subspan(2 * length, length),
                rest.subspan(3 * length, length)},
               {a.element}, false);
  write_pairs(evaluation.memory, row_of(evaluation.op.destination(0), 0), merged);
}

void merge_lists(Evaluation& evaluation) {
  const ExecutedOp& op = evaluation.op;
  std::vector<std::vector<Pair>> lists(op.source_count());
  for (int i = 0; i < op.source_count(); ++i) lists[i] = read_pairs(evaluation.memory, op.source(i));
  std::vector<Pair> merged;
  merge_into(merged, {lists.begin(), lists.end()}, {op.destination(0).element},
             op.site->op->attributes.flag("exhausted"));
  write_pairs(evaluation.memory, row_of(op.destination(0), 0), merged);
}

/// Bin b of a row counts its elements whose byte is at most b, among those whose higher bytes are the
/// filter's.
void count_bytes(Evaluation& evaluation) {
  const ExecutedOp& op = evaluation.op;
  CoreMemory& memory = evaluation.memory;
  const Matrix<int64_t> a = memory.read<int64_t>(op.source(0));
  const Matrix<int64_t> filter =
      op.source(1).empty() ? Matrix<int64_t>(0, 1) : memory.read<int64_t>(op.source(1));
  const int64_t counted = counted_byte_of(*op.site->op);
  const int64_t highest = size_of(op.source(0).element) - 1;
  Matrix<int64_t> bins(a.rows, kHistogramBins);
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < a.cols; ++j) {
      const auto byte = [&](int64_t place) { return a(i, j) >> 8 * place & 0xff; };
      bool passes = true;
      for (int64_t place = highest; place > counted; --place)
        passes = passes && byte(place) == (filter(highest == 1 ? i : highest - place, 0) & 0xff);
      if (passes) ++bins(i, byte(counted));
    }
    const std::span row(&bins(i, 0), kHistogramBins);
    std::partial_sum(row.begin(), row.end(), row.begin());
  }
  memory.write(op.destination(0), bins);
}

}  // namespace

ValueRows sorting_rows() {
  return {
      {{"tsort32"}, sort_runs},
      {{"tmrgsort"}, merge_runs},
      {{"tmrgsort/two", "tmrgsort/three", "tmrgsort/four"}, merge_lists},
      {{"thistogram"}, count_bytes},
  };
}

}  // namespace ptolab
