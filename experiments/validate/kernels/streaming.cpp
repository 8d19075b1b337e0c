// Kernels that stream a matrix through the cores: an add, plain loads, and a change of layout.
#include <fmt/core.h>

#include <vector>

#include "experiments/validate/kernels/kernels.h"
#include "support/arithmetic.h"
#include "support/error.h"

namespace ptolab::validation {
namespace {

using enum Pipe;
using Stage = std::function<void()>;

/// Load, compute and store with the fewest flags. `visit` is given the number of a tile and of its buffer
/// set, and calls run() with that tile's stages.
class ThreeStages {
 public:
  ThreeStages(ManualKernel& kernel, Pipe compute) : kernel_(kernel), compute_(compute) {}

  void for_each_tile(const Index& tiles, int sets, const std::function<void(const Index&, int)>& visit) {
    for (int set = 0; set < sets; ++set) {
      kernel_.set_flag(compute_, MTE2, set);
      kernel_.set_flag(MTE3, compute_, set);
    }
    kernel_.repeat(quotient(tiles + (sets - 1), sets), [&](const Index& round) {
      for (int set = 0; set < sets; ++set) {
        const Index tile = round * sets + set;
        kernel_.branch(kernel_.compare(Predicate::Slt, tile, tiles), [&] { visit(tile, set); });
      }
    });
    for (int set = 0; set < sets; ++set) {
      kernel_.wait_flag(compute_, MTE2, set);
      kernel_.wait_flag(MTE3, compute_, set);
    }
  }

  void run(int set, const Stage& load, const Stage& compute, const Stage& store) {
    kernel_.wait_flag(compute_, MTE2, set);
    load();
    kernel_.hand_over(MTE2, compute_, set);
    kernel_.wait_flag(MTE3, compute_, set);
    compute();
    kernel_.set_flag(compute_, MTE2, set);
    kernel_.hand_over(compute_, MTE3, set);
    store();
    kernel_.set_flag(MTE3, compute_, set);
  }

 private:
  ManualKernel& kernel_;
  Pipe compute_;
};

void add_on_scalar_unit(ManualKernel& kernel, const Tile& x, const Tile& y, const Tile& z) {
  kernel.repeat(z.cols, [&](const Index& i) {
    const auto widened = [&](const Tile& tile) {
      const Operand value = kernel.define("element", Type::scalar(Element::F16), "pto.tgetval", {tile, i});
      return kernel.cast("arith.extf", value, Element::F32);
    };
    const Operand first = widened(x);
    const Operand sum = arithmetic("arith.addf", first, widened(y));
    kernel.op("pto.tsetval", {i, kernel.cast("arith.truncf", sum, Element::F16), z});
  });
}

}  // namespace

void add_kernel(ManualKernel& kernel, int blocks, const Settings& settings) {
  const int64_t rows = settings.number("rows");
  const int64_t cols = settings.number("cols");
  const int64_t length = settings.number("tile");
  const bool bypass = settings.number_or("bypass", 0) != 0;
  const bool scalar = settings.number_or("scalar", 0) != 0;
  const Operand x = kernel.matrix(Element::F16, 1, rows * cols);
  const Operand y = kernel.matrix(Element::F16, 1, rows * cols);
  const Operand z = kernel.matrix(Element::F16, 1, rows * cols);

  const Index core = kernel.core_number("pto.get_block_idx");
  const auto first_of = [&](const Index& number) {
    const Index longer_runs = smaller(number, rows % blocks);
    return (number * (rows / blocks) + longer_runs) * cols;
  };
  const Index begin = first_of(core);
  const Index end = first_of(core + 1);
  ThreeStages stages(kernel, scalar ? S : V);
  stages.for_each_tile(
      (end - begin + (length - 1)) / length, std::stoi(settings.choice("buffers", {"1", "2"})),
      [&](const Index& number, int set) {
        const Index at = begin + number * length;
        const Index valid = smaller(end - at, length);
        const auto buffer = [&](char name) {
          return kernel.tile({.cols = length}, settings.number(fmt::format("{}{}", name, set), 0), 1, valid);
        };
        const Tile in_x = buffer('x'), in_y = buffer('y'), out = buffer('z');
        stages.run(
            set,
            [&] {
              kernel.load(in_x, x, 0, at, bypass);
              kernel.load(in_y, y, 0, at, bypass);
            },
            [&] {
              scalar ? add_on_scalar_unit(kernel, in_x, in_y, out) : kernel.op("pto.tadd", {in_x, in_y, out});
            },
            [&] { kernel.store(out, z, 0, at); });
      });
}

// As published, every load goes to one buffer with no flag between, so the checker reports races.
void copy_kernel(ManualKernel& kernel, int blocks, const Settings& settings) {
  const int64_t rows = settings.number("rows");
  const int64_t cols = settings.number("cols");
  const bool to_l1 = settings.choice("to", {"ub", "l1"}) == "l1";
  const TileShape shape{to_l1 ? Space::L1 : Space::UB, Element::F16, settings.number("tile_rows"),
                        settings.number("tile_cols"), to_l1 ? Boxes::NZ : Boxes::None};
  const std::string bands = settings.choice("bands", {"own", "same_order", "staggered"});
  const int64_t parts = settings.number_or("parts", 1);
  const int64_t width = cols / parts;
  const int64_t height = rows / blocks;
  const bool bypass = settings.number_or("bypass", 0) != 0;

  const Operand matrix = kernel.matrix(Element::F16, rows, cols);
  const Index core = kernel.core_number("pto.get_block_idx");
  const Tile whole = kernel.tile(shape, 0);
  const auto read_band = [&](const Index& top, const Index& left) {
    kernel.repeat(height / shape.rows, [&](const Index& i) {
      const Index row = top + i * shape.rows;
      kernel.repeat(width / shape.cols,
                    [&](const Index& j) { kernel.load(whole, matrix, row, left + j * shape.cols, bypass); });
      if (const int64_t rest = width % shape.cols; rest > 0)
        kernel.load(kernel.tile(shape, 0, shape.rows, rest), matrix, row, left + (width - rest), bypass);
    });
  };
  kernel.repeat(parts, [&](const Index& part) {
    const Index left = part * width;
    kernel.repeat(settings.number_or("passes", 1), [&](const Index&) {
      if (bands == "own") return read_band(core * height, left);
      kernel.repeat(blocks, [&](const Index& band) {
        read_band((bands == "staggered" ? modulo(core + band, blocks) : band) * height, left);
      });
    });
  });
  kernel.barrier(All);
}

void nd_to_nz_kernel(ManualKernel& kernel, int blocks, const Settings& settings) {
  constexpr int64_t kTileRows = 144, kTileCols = 128, kBoxCols = 16, kGridCols = 8;
  const int64_t size = settings.number("size");
  const int64_t stride = settings.number("stride", kTileRows);
  if (blocks % kGridCols != 0) fail("nd_to_nz needs a multiple of {} blocks, not {}", kGridCols, blocks);
  const Operand input = kernel.matrix(Element::F16, size, size);
  // A row of the output is one column of boxes.
  const Operand output = kernel.matrix(Element::F16, size / kBoxCols, size * kBoxCols);

  // The rows of tiles are dealt to the rows of the grid in runs, as evenly as they go.
  const int64_t tile_rows = ceil_div(size, kTileRows);
  const int64_t grid_rows = blocks / kGridCols;
  const int64_t across = size / kTileCols / kGridCols;
  const Index core = kernel.core_number("pto.get_block_idx");
  const Index grid_row = core / kGridCols;
  const auto first_of = [&](const Index& number) {
    const Index longer_runs = smaller(number, tile_rows % grid_rows);
    return number * (tile_rows / grid_rows) + longer_runs;
  };
  const Index top = first_of(grid_row);
  const Index left = core % kGridCols * across;
  ThreeStages stages(kernel, V);
  stages.for_each_tile((first_of(grid_row + 1) - top) * across, 2, [&](const Index& number, int set) {
    const Index row = (top + quotient(number, across)) * kTileRows;
    const Index col = (left + modulo(number, across)) * kTileCols;
    const Index valid = smaller(size - row, kTileRows);
    const int64_t out_address = (2 * kTileRows + set * stride) * kTileCols * 2;
    const Tile in = kernel.tile({.rows = kTileRows, .cols = kTileCols}, set * kTileRows * kTileCols * 2,
                                valid, kTileCols);
    const Tile boxed =
        kernel.tile({.rows = stride, .cols = kTileCols, .boxes = Boxes::NZ}, out_address, valid, kTileCols);
    const Tile bursts = kernel.tile({.rows = kTileCols / kBoxCols, .cols = stride * kBoxCols}, out_address,
                                    kTileCols / kBoxCols, valid * kBoxCols);
    stages.run(
        set, [&] { kernel.load(in, input, row, col); }, [&] { kernel.op("pto.tmov", {in, boxed}); },
        [&] {
          const Index box_col = col / kBoxCols;
          kernel.store(bursts, output, box_col, row * kBoxCols);
        });
  });
}

}  // namespace ptolab::validation
