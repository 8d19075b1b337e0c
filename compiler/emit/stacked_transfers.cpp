// Loads and stores whose window is a stack of lines: bands of boxes, or columns in several dimensions.
#include "compiler/emit/program_writer.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

using enum GlobalLayout;
using Sides = std::vector<CppWindow::Side>;

Term boxes_in(const Term& length, int64_t box) {
  if (length.known) return ceil_div(*length.known, box);
  return Term(fmt::format("(({} + {}) / {})", length.text, box - 1, box));
}

/// A matrix of scales stands for as many boxes, one after the other.
Sides in_boxes(const Term& across, const Term& along) {
  constexpr int64_t kBox = kGlobalBoxRows * kScaleBoxCols;
  const Term boxes = boxes_in(along, kScaleBoxCols);
  const Term stride = boxes * kBox;
  return {{},
          {boxes_in(across, kGlobalBoxRows), stride, {stride.known.value_or(0), stride.known.value_or(0)}},
          {boxes, kBox, {kBox, kBox}},
          {kGlobalBoxRows, kScaleBoxCols, {kScaleBoxCols, kScaleBoxCols}},
          {kScaleBoxCols}};
}

void require_stride(Conditions& conditions, const CppWindow::Side& side, int64_t stride) {
  if (!side.size.is(1))
    conditions.require_between("a stride within a line", side.stride, side.strides, stride, stride);
}

void require_whole(Conditions& conditions, const Term& moved, const Term& all) {
  if (moved.known && all.known)
    conditions.require_between("the valid size across its lines", moved, {*moved.known, *moved.known},
                               *all.known, *all.known);
  else if (moved != all)
    conditions.require_at_run_time(fmt::format("{} == {}", moved.text, all.text));
}

}  // namespace

void ProgramWriter::write_stacked_transfer(const TileOp& op, const WindowForm& form) {
  const Value value = op.window()->value;
  const Tile& whole = tile_of(op.main());
  Sides sides = sides_of(value);
  if (form.has_scales() && sides.size() == 2)
    sides =
        form.walk == MxA ? in_boxes(sides[0].size, sides[1].size) : in_boxes(sides[1].size, sides[0].size);
  sides.insert(sides.begin(), kMaxViewRank - sides.size(), {});
  const FiveSides<int64_t> stated = stated_sizes(type_of(value));
  for (size_t d = 3; d < sides.size() && form.is_boxed() && type_of(value).shape.size() > 2; ++d)
    sides[d].size = stated[d];
  FiveSides<Term> sizes;
  std::ranges::transform(sides, sizes.begin(), &CppWindow::Side::size);
  const Shape<Term> all = form.matrix(sizes, std::multiplies());
  const Shape<Term> moved{smaller_of(whole.valid.rows, all.rows), smaller_of(whole.valid.cols, all.cols)};

  write_unless_empty(op, moved, [&] {
    const TransferLimits limits = limits_of(op, form.walk);
    const Term& across = form.walk == MxA ? moved.rows : moved.cols;
    const Term& along = form.walk == MxA ? moved.cols : moved.rows;
    Conditions conditions;
    if (!form.is_boxed() || !sides[0].size.is(1))
      require_whole(conditions, across, form.walk == MxA ? all.rows : all.cols);
    CppWindow lines;
    if (form.is_boxed()) {
      const int64_t height = sides[3].size.known.value_or(1);
      const int64_t width = sides[4].size.known.value_or(1);
      require_stride(conditions, sides[4], 1);
      require_stride(conditions, sides[3], width);
      require_stride(conditions, sides[2], height * width);
      if (limits.whole_boxes && along != all.rows)
        conditions.require_multiple("the number of valid rows", along, height);
      if (sides[0].size.is(1)) sides[1].size = boxes_in(across, form.walk == NZ ? width : height);
      // A store from the accumulator takes the distance between bands from this size.
      if (whole.type.tile.space != Space::L0C)
        sides[2].size = boxes_in(along, form.walk == NZ ? height : width);
      lines.sides = {sides[0], sides[1], {sides[2].size * (height * width)}};
    } else {
      require_stride(conditions, sides[3], 1);
      sides[3].size = along;
      lines.sides = {sides[0], sides[1], sides[2], sides[4], sides[3]};
    }
    const TileType& tile = whole.type.tile;
    const int64_t most_lines = std::max(tile.rows, tile.cols);
    require_one_call(conditions, lines, {most_lines, form.is_boxed() ? most_lines * 32 : most_lines}, op,
                     limits);
    write_guard(*op.op, "move this window", conditions);
    write_library_transfer(op, with_valid(whole, moved), {fields_[value][0], sides}, form.walk);
  });
}

}  // namespace ptolab
