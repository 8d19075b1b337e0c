#include "compiler/tiling/cube_work.h"

#include <numeric>

#include "compiler/ir/ops/transfer_limits.h"

namespace ptolab::graphs {

TileRef dense_tile(Space space, Element element, int64_t rows, int64_t cols) {
  const auto width = static_cast<int32_t>(cols);
  return {.leading = width,
          .rows = static_cast<int32_t>(rows),
          .cols = width,
          .space = space,
          .element = element};
}

GlobalRef window_of(const GmLines& lines) {
  const auto& [element, count, length, pitch] = lines;
  const int64_t run = length * size_of(element);
  // Runs start at any sum of whole pitches and whole runs.
  const int64_t step = std::gcd(run, pitch);
  return {.element = element,
          .rows = count,
          .cols = length,
          .col_stride = size_of(element),
          .row_dimensions = {{{count, pitch == run ? run : ((run / step + 1) | 1) * step}}}};
}

CountedWork panel_load(const Chip& chip, const GmLines& lines, double count) {
  GmLines each = lines;
  if (lines.pitch / size_of(lines.element) > most_l1_stride(chip.arch)) each.count = 1;
  return {
      {.cost_class = CostClass::Move,
       .global_use = GlobalUse::Read,
       .destination = {.layout = {.box_rows = static_cast<int16_t>(chip.cube.box_side)}, .space = Space::L1},
       .global = window_of(each)},
      Pipe::MTE2,
      each.count == lines.count ? count : count * real(lines.count)};
}

CountedWork sum_store(const GmLines& lines, double count) {
  return {{.cost_class = CostClass::Move,
           .global_use = GlobalUse::Write,
           .source_count = 1,
           .sources = {dense_tile(Space::L0C, lines.element, lines.count, lines.length)},
           .global = window_of(lines)},
          Pipe::FIX,
          count};
}

CountedWork slice_move(const TileRef& slice, double count) {
  return {{.cost_class = CostClass::Move,
           .source_count = 1,
           .destination = slice,
           .sources = {{{.space = Space::L1}}}},
          Pipe::MTE1,
          count};
}

CountedWork multiplication(const Chip& chip, const TileRef& left, const TileRef& right, double count) {
  const int64_t boxes = int64_t{left.rows} * right.cols / (chip.cube.box_side * chip.cube.box_side);
  return {{.cost_class = CostClass::Matmul, .source_count = 3, .sources = {left, right}},
          Pipe::M,
          count,
          boxes < chip.matmul_in_order_boxes};
}

}  // namespace ptolab::graphs
