// The vector cores' side of attention.
#include <limits>

#include "compiler/tiling/attention_steps.h"

namespace ptolab::graphs {
namespace {

class RunningSoftmax {
 public:
  explicit RunningSoftmax(AttentionLoop& loop)
      : loop_(loop),
        out_(loop.out),
        steps_(loop.steps),
        choices_(loop.choices),
        scored_(score_element(loop.kernel, loop.element)),
        half_(choices_.rows / choices_.vector_cores),
        width_(out_.extent(loop.kernel.domain.back())),
        padded_width_(padded_head(loop.kernel.domain.back())) {}

  void write() {
    loop_.connect(CoreKind::Vector);
    const Index first_row = out_.core_number("pto.get_subblock_idx") * half_;
    const Operand largest = line("largest", half_, half_), total = line("total", half_, half_);
    const Operand sum = matrix("sum", Element::F32, {half_, padded_width_}, half_, width_);
    if (has_regular_diagonal()) triangle_ = upper_triangle(1, choices_.chunk, choices_.chunk, choices_.chunk);
    loop_.for_each_step([&](const AttentionStep& step) {
      step_ = step;
      row_ = step.origin[loop_.kernel.row()] + first_row;
      rows_ = step.rows.is(choices_.rows) ? half_ : smaller(larger(step.rows - first_row, 0), half_);
      const Operand shrink = line("shrink", half_, half_), added = line("added", half_, half_);
      out_.branch(step.is_first, [&] { fill(largest, std::numeric_limits<float>::lowest()); });
      out_.op("pto.tmov", {largest, shrink});
      fill(added, 0);
      loop_.with_slot(CoreKind::Vector, kScoreSlots, [&](const Operand& scores) {
        loop_.with_slot(CoreKind::Vector, kWeightSlots, [&](const Operand& weights) {
          loop_.if_it_has_keys(step, [&] {
            out_.loop("row", 0, rows_, choices_.chunk,
                      [&](const Index& row) { weigh(row, scores, weights, largest, added); });
          });
        });
      });
      out_.op("pto.tsub", {shrink, largest, shrink});
      out_.op("pto.texp", {shrink, shrink});
      // The later stage must not read the running maximum itself, which has moved on by then.
      const Operand latest = choices_.split > 1 ? line("latest", half_, half_) : Operand();
      if (choices_.split > 1) out_.op("pto.tmov", {largest, latest});
      accumulate(sum, total, shrink, added);
      out_.branch(step.is_last,
                  [&] { choices_.split > 1 ? store_part(sum, total, latest) : store_result(sum, total); });
    });
  }

 private:
  using Size = std::array<int64_t, 2>;

  Operand matrix(std::string hint, Element element, Size size, const Index& rows, const Index& cols) {
    return out_.tile(std::move(hint), element, {Space::UB}, size[0], size[1], rows, cols);
  }
  Operand line(std::string hint, int64_t size, const Index& valid, Element element = Element::F32) {
    return matrix(std::move(hint), element, {1, size}, 1, valid);
  }
  Operand as_column(const Operand& numbers, const Index& valid) {
    const Type row = numbers.type();
    const bool is_whole = valid.is(row.tile.cols);
    const TileType type{
        Space::UB,         row.tile.cols, 1, is_whole ? row.tile.cols : kDynamic, is_whole ? 1 : kDynamic,
        Order::ColumnMajor};
    const Operand column =
        out_.define("column", {TypeKind::Tile, row.element, type}, "pto.treshape", {numbers});
    if (!is_whole) out_.op("pto.set_validshape", {column, valid, 1});
    return column;
  }
  Operand own_rows(const Operand& sum) {
    return rows_.is(half_) ? sum : out_.subview(sum, half_, padded_width_, {0, 0}, {rows_, width_});
  }
  Operand number(Element element, double value) {
    return out_.number(element, as_word(round_to(element, value)));
  }
  void fill(const Operand& tile, double value) {
    out_.op("pto.texpands", {number(Element::F32, value), tile});
  }

  Operand converted(const Operand& tile, Element to, const Index& rows, const Index& cols) {
    const Type from = tile.type();
    if (from.element == to) return tile;
    const Operand result = matrix("converted", to, {from.tile.rows, from.tile.cols}, rows, cols);
    out_.op("pto.tcvt", {tile, result},
            {{"rmode", size_of(to) < 4 ? "#pto<round_mode RINT>" : "#pto<round_mode NONE>"}});
    return result;
  }

  /// Masks in f32 on scores in f16 are added after widening.
  Operand with_masks(Operand scores, const Index& row, const Index& rows) {
    for (const StridedAccess& mask : steps_.masks) {
      const Element element = out_.element_of(mask.buffer);
      const Extent& stride = mask.strides[loop_.kernel.row()];
      const bool is_line = stride == 0;
      const Index keys = out_.extent(steps_.keys), lines = is_line ? 1 : rows;
      const WindowSide side = is_line ? WindowSide{1, keys}
                                      : WindowSide{out_.extent(loop_.kernel.domain[loop_.kernel.row()]),
                                                   out_.extent(stride), row_ + row, rows};
      const Operand loaded =
          matrix("mask", element, {is_line ? 1 : choices_.chunk, choices_.keys}, lines, step_.keys);
      out_.op(
          "pto.tload",
          {out_.matrix_window(loop_.pointer(mask, step_), side, {keys, 1, step_.key, step_.keys}), loaded});
      if (element != scores.type().element) scores = converted(scores, Element::F32, rows, step_.keys);
      out_.op(is_line ? "pto.tcolexpandadd" : "pto.tadd",
              {scores, converted(loaded, scores.type().element, lines, step_.keys), scores});
    }
    return scores;
  }

  /// Minus infinity from `first` plus the row's number on, and else 0.
  Operand upper_triangle(const Index& first, int64_t capacity, const Index& rows, const Index& cols) {
    const Operand hidden = matrix("hidden", scored_, {choices_.chunk, capacity}, rows, cols);
    out_.op("pto.ttri", {out_.cast("arith.index_cast", first, Element::I32), hidden},
            {{"upperOrLower", "1"}});
    // Minus infinity times 0 would be no number, so it is reached by doubling the lowest one.
    const double lowest = scored_ == Element::F16 ? -65504 : std::numeric_limits<float>::lowest();
    out_.op("pto.tmuls", {hidden, number(scored_, lowest), hidden});
    out_.op("pto.tadd", {hidden, hidden, hidden});
    return hidden;
  }

  /// Whether the diagonal crosses every chunk in the same way, so that one triangle serves them all.
  bool has_regular_diagonal() const {
    const int64_t chunk = choices_.chunk;
    return steps_.form.diagonal && steps_.form.diagonal->divided_by(chunk) && choices_.keys % chunk == 0 &&
           (choices_.split == 1 || choices_.slice % chunk == 0);
  }

  void hide_later_keys(const Operand& scores, const Index& row, const Index& rows) {
    const int64_t chunk = choices_.chunk;
    const Index corner = row_ + row + out_.extent(steps_.form.diagonal.value()) - step_.key;
    out_.branch(out_.compare(Predicate::Slt, corner + 1, step_.keys), [&] {
      if (!has_regular_diagonal())
        return out_.op("pto.tadd",
                       {scores, upper_triangle(corner + 1, choices_.keys, rows, step_.keys), scores});
      out_.branch(out_.compare(Predicate::Sge, corner, 0), [&] {
        const std::array<Index, 2> valid{rows, smaller(step_.keys - corner, chunk)};
        const Operand square = out_.subview(scores, chunk, chunk, {0, corner}, valid);
        out_.op("pto.tadd", {square, out_.subview(triangle_, chunk, chunk, {0, 0}, valid), square});
      });
      out_.loop("col", larger(corner + chunk, 0), step_.keys, chunk, [&](const Index& col) {
        const Operand square =
            out_.subview(scores, chunk, chunk, {0, col}, {rows, smaller(step_.keys - col, chunk)});
        out_.op("pto.texpands", {number(scored_, -std::numeric_limits<double>::infinity()), square});
      });
    });
  }

  /// Takes a chunk of rows from scores to weights.
  void weigh(const Index& row, const Operand& score_slot, const Operand& weight_slot, const Operand& largest,
             const Operand& added) {
    const int64_t chunk = choices_.chunk;
    const Index rows = TiledAxis{rows_, chunk}.size_at(row), &keys = step_.keys;
    const auto own_part = [&](const Operand& numbers) {
      return out_.subview(numbers, 1, chunk, {0, row}, {1, rows});
    };
    const auto reduced = [&](std::string_view op, const Operand& tile) {
      const Element element = tile.type().element;
      const Operand result = line("reduced", chunk, rows, element);
      const int64_t room = std::max<int64_t>(choices_.keys / 2, 256 / size_of(element));
      out_.op(op, {tile, matrix("scratch", element, {chunk, room}, chunk, room), as_column(result, rows)});
      return converted(result, Element::F32, 1, rows);
    };
    Operand scores = matrix("scores", scored_, {chunk, choices_.keys}, rows, keys);
    out_.op("pto.tload", {out_.window(score_slot, {row, 0}, {rows, keys}), scores});
    if (steps_.form.scale != 1) out_.op("pto.tmuls", {scores, number(scored_, steps_.form.scale), scores});
    if (steps_.form.diagonal) hide_later_keys(scores, row, rows);
    scores = with_masks(scores, row, rows);
    const Operand top = reduced("pto.trowmax", scores);
    scores = converted(scores, Element::F32, rows, keys);
    out_.op("pto.tmax", {top, own_part(largest), top});
    out_.op("pto.trowexpandsub", {scores, as_column(top, rows), scores});
    out_.op("pto.tmov", {top, own_part(largest)});
    out_.op("pto.texp", {scores, scores});
    out_.op("pto.tstore",
            {converted(scores, loop_.element, rows, keys), out_.window(weight_slot, {row, 0}, {rows, keys})},
            {{kApartAttribute}});
    out_.op("pto.tmov", {reduced("pto.trowsum", scores), own_part(added)});
  }

  void if_it_has_rows(const Builder::Body& body) {
    rows_.is(half_) ? body() : out_.branch(out_.compare(Predicate::Sgt, rows_, 0), body);
  }

  void accumulate(const Operand& sum, const Operand& total, const Operand& shrink, const Operand& added) {
    out_.branch(step_.is_first, [&] {
      fill(total, 0);
      fill(sum, 0);
    });
    out_.op("pto.tmul", {total, shrink, total});
    out_.op("pto.tadd", {total, added, total});
    loop_.with_slot(CoreKind::Vector, kMixedSlots, [&](const Operand& slot) {
      loop_.if_it_has_keys(step_, [&] {
        if_it_has_rows([&] {
          const Operand mixed = matrix("mixed", Element::F32, {half_, padded_width_}, rows_, width_),
                        own = own_rows(sum);
          out_.op("pto.tload", {out_.window(slot, {0, 0}, {rows_, width_}), mixed});
          out_.op("pto.trowexpandmul", {own, as_column(shrink, rows_), own});
          out_.op("pto.tadd", {own, mixed, own});
        });
      });
    });
  }

  void store_rows(const Operand& tile, const Operand& start, const Index& pitch) {
    const Index queries = out_.extent(loop_.kernel.domain[loop_.kernel.row()]);
    out_.op("pto.tstore",
            {tile, out_.matrix_window(start, {queries, pitch, row_, rows_}, {width_, 1, 0, width_})},
            {{kApartAttribute}});
  }

  void store_result(const Operand& sum, const Operand& total) {
    if_it_has_rows([&] {
      const auto raise_total = [&] {
        out_.op("pto.tmaxs", {total, number(Element::F32, kLeastTotal), total});
      };
      if (steps_.form.zeroes_empty_rows)
        raise_total();
      else if (!steps_.keys.constant())
        out_.branch(out_.compare(Predicate::Eq, out_.extent(steps_.keys), 0), raise_total);
      const Operand result = matrix("result", Element::F32, {half_, padded_width_}, rows_, width_);
      out_.op("pto.trowexpanddiv", {own_rows(sum), as_column(total, rows_), result});
      const Access& store = loop_.kernel.store;
      store_rows(converted(result, out_.element_of(store.buffer), rows_, width_),
                 loop_.pointer(store, step_, true), out_.extent(store.strides[loop_.kernel.row()]));
    });
  }

  /// As dense tensors of [part, batch..., query], with the totals behind the largest scores.
  void store_part(const Operand& sum, const Operand& total, const Operand& largest) {
    const FusedKernel& kernel = loop_.kernel;
    const Index queries = out_.extent(kernel.domain[kernel.row()]);
    Index head = step_.part, heads = choices_.split;
    for (size_t d = 0; d < kernel.row(); ++d) {
      head = head * out_.extent(kernel.domain[d]) + step_.origin[d];
      heads = heads * out_.extent(kernel.domain[d]);
    }
    if_it_has_rows([&] {
      store_rows(own_rows(sum), loop_.scratch(kPartSums, head * queries * width_), width_);
      for (const auto& [numbers, place] : {std::pair(largest, head), std::pair(total, heads + head)})
        out_.op("pto.tstore",
                {out_.subview(numbers, 1, half_, {0, 0}, {1, rows_}),
                 out_.matrix_window(loop_.scratch(kPartStatistics, place * queries), {1, queries},
                                    {queries, 1, row_, rows_})},
                {{kApartAttribute}});
    });
  }

  AttentionLoop& loop_;
  TaskBuilder& out_;
  const AttentionSteps& steps_;
  const AttentionChoices& choices_;
  Element scored_;
  int64_t half_;
  Index width_;
  int64_t padded_width_;
  Operand triangle_;
  // Of the step that is being written. The rows are this core's.
  AttentionStep step_;
  Index row_, rows_;
};

}  // namespace

void write_softmax_cores(AttentionLoop& loop) { RunningSoftmax(loop).write(); }

}  // namespace ptolab::graphs
