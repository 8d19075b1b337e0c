#include "compiler/tiling/matmul_body.h"

#include <utility>

#include "compiler/ir/ops/transfer_limits.h"
#include "compiler/tiling/cube_tiles.h"
#include "compiler/tiling/vector_body.h"
#include "support/arithmetic.h"

namespace ptolab::graphs {
namespace {

constexpr int kStoredSignal = 0;
constexpr int kTakenSignal = 1;
/// How many tiles the cube core may be ahead. Hardware counts signals only up to 15.
constexpr int kMostAhead = 4;

/// One tile of one part of the product.
struct Piece {
  std::vector<Index> origin;
  Index rows;
  Index cols;
  Index part;
};

/// Where a panel comes from.
struct PanelSource {
  Operand start;
  WindowSide rows;
  WindowSide cols;
  bool transposed = false;
  bool bypasses_l2 = false;

  /// The side whose steps are not contiguous.
  WindowSide& lines() { return transposed ? cols : rows; }
};

/// No panel crosses from one run of an unfolded matrix to the next, so k steps as if each were whole panels.
Extent stepped_depth(const MatrixProduct& product, int64_t panel) {
  if (!product.unfolding) return product.depth;
  return product_of(product.unfolding->runs.lengths) * round_up(product.unfolding->run, panel);
}

class MatmulWriter {
 public:
  MatmulWriter(TaskBuilder& out, const FusedKernel& kernel, const MatmulChoices& choices)
      : out_(out),
        kernel_(kernel),
        product_(kernel.product.value()),
        choices_(choices),
        element_(out.element_of(product_.a.buffer)),
        rows_{out.extent(kernel.domain[kernel.row()]), choices.m},
        cols_{out.extent(kernel.domain[kernel.col()]), choices.n},
        depth_{out.extent(stepped_depth(product_, choices.panel)), choices.panel} {}

  void for_each_piece(const std::function<void(const Piece&)>& body) {
    Index items = rows_.count() * cols_.count() * choices_.split;
    for (size_t d = 0; d < kernel_.row(); ++d) items = items * out_.extent(kernel_.domain[d]);
    const Index block = out_.core_number("pto.get_block_idx");
    out_.loop("item", block, items, out_.core_number("pto.get_block_num"),
              [&](const Index& item) { body(piece_numbered(item)); });
  }

  Operand multiply(const Piece& piece) {
    const Operand sum = allocate("sum", kSum, is_float(element_) ? Element::F32 : Element::I32,
                                 {choices_.m, choices_.n}, {piece.rows, piece.cols});
    const Index share = ceil_div(depth_.count(), choices_.split) * choices_.panel;
    const Index first = piece.part * share;
    const Index end = choices_.split == 1 ? depth_.length : smaller(first + share, depth_.length);
    const bool is_never_empty = (share * (choices_.split - 1)).constant() &&
                                depth_.length.constant() > (share * (choices_.split - 1)).constant();
    if (!is_never_empty)
      out_.branch(out_.compare(Predicate::Sge, first, end), [&] { multiply_zeros(piece, sum); });
    out_.loop("k", first, end, choices_.panel, [&](const Index& k) {
      const Panels panels = load_panels(piece, choices_.staggers ? staggered(piece, k) : k);
      const Index& depth = panels.depth;
      out_.loop("inner", 0, depth, choices_.slice, [&](const Index& inner) {
        const bool whole =
            (product_.unfolding ? product_.unfolding->run : depth_.length.constant().value_or(1)) %
                    choices_.slice ==
                0 &&
            choices_.panel % choices_.slice == 0;
        const Operands slices =
            extract(piece, panels.a, panels.b, inner,
                    whole ? choices_.slice : TiledAxis{depth, choices_.slice}.size_at(inner));
        const auto start = [&] { out_.op("pto.tmatmul", {slices[0], slices[1], sum}); };
        if ((k + inner).is(0)) return start();
        out_.branch(out_.compare(Predicate::Eq, k + inner, first), start,
                    [&] { out_.op("pto.tmatmul.acc", {sum, slices[0], slices[1], sum}); });
      });
    });
    return sum;
  }

  void store(const Piece& piece, const Operand& sum, const ProductTarget& target) {
    const StridedAccess& access = target.access;
    const Operand start = out_.pointer(
        access.buffer, true, batch_offset(access, piece) + piece.part * out_.extent(target.part_stride));
    const Index pitch = rows_.length.is(1) ? cols_.length : out_.extent(access.strides[kernel_.row()]);
    const Operand window =
        out_.matrix_window(start, {rows_.length, pitch, piece.origin[kernel_.row()], piece.rows},
                           {cols_.length, 1, piece.origin[kernel_.col()], piece.cols});
    NamedAttributes attributes{{kApartAttribute}};
    if (target.relu) attributes.push_back({"reluPreMode", "#pto<relu_pre_mode normal_relu>"});
    out_.op("pto.tstore", {sum, window}, attributes);
  }

 private:
  struct Panels {
    Operand a;
    Operand b;
    Index depth;
  };

  Piece piece_numbered(const Index& item) const {
    const TiledAxis& banded = choices_.bands_of_columns ? cols_ : rows_;
    const Index along = (choices_.bands_of_columns ? rows_ : cols_).count();
    const Index tiles = banded.count() * along;
    const Index tile = kernel_.row() == 0 && choices_.split == 1 ? item : item % tiles;
    const TiledAxis bands{banded.count(), choices_.swizzle};
    const Index band = bands.count().is(1) ? 0 : tile / (along * bands.piece) * bands.piece;
    const Index within = bands.count().is(1) ? tile : tile % (along * bands.piece);
    const Index across = band + within % bands.size_at(band);
    const Index onward = along.is(1) ? 0 : within / bands.size_at(band);

    Piece piece{std::vector<Index>(kernel_.domain.size())};
    const Index& row = piece.origin[kernel_.row()] =
        (choices_.bands_of_columns ? onward : across) * choices_.m;
    const Index& col = piece.origin[kernel_.col()] =
        (choices_.bands_of_columns ? across : onward) * choices_.n;
    piece.rows = rows_.size_at(row);
    piece.cols = cols_.size_at(col);
    piece.part = item / tiles % choices_.split;
    Index batch = item / tiles / choices_.split;
    for (size_t d = kernel_.row(); d-- > 0;) {
      const Index length = out_.extent(kernel_.domain[d]);
      piece.origin[d] = d == 0 ? batch : batch % length;
      batch = batch / length;
    }
    return piece;
  }

  Index batch_offset(const StridedAccess& access, const Piece& piece) {
    Index offset = out_.extent(access.offset);
    for (size_t d = 0; d < kernel_.row(); ++d)
      offset = offset + piece.origin[d] * out_.extent(access.strides[d]);
    return offset;
  }

  Operand allocate(std::string hint, TileType layout, Element element, TileSize size, const Spot& valid) {
    return cube_tile(out_, std::move(hint), layout, element, {size.rows, size.cols}, {valid.row, valid.col});
  }

  TileSize panel_size(bool is_a, int64_t depth) const {
    return is_a ? TileSize{choices_.m, depth} : TileSize{depth, choices_.n};
  }

  Operand allocate_panel(const Piece& piece, bool is_a, int64_t capacity, const Index& depth,
                         bool transposed) {
    return allocate(is_a ? "a_panel" : "b_panel", transposed ? kTransposedPanel : kPanel, element_,
                    panel_size(is_a, capacity), is_a ? Spot{piece.rows, depth} : Spot{depth, piece.cols});
  }

  /// By the tile's place alone, so that no sum depends on the number of cores.
  Index staggered(const Piece& piece, const Index& k) const {
    const int64_t starts = std::max<int64_t>(choices_.swizzle, 4);
    const Index diagonal =
        piece.origin[kernel_.row()] / choices_.m + piece.origin[kernel_.col()] / choices_.n;
    const Index panels = depth_.count();
    return (k / choices_.panel + diagonal % starts * panels / starts) % panels * choices_.panel;
  }

  Panels load_panels(const Piece& piece, const Index& k) {
    if (!product_.unfolding) {
      const Index depth = depth_.size_at(k);
      return {load_panel(piece, true, k, depth), load_panel(piece, false, k, depth), depth};
    }
    const Unfolding& unfolding = *product_.unfolding;
    const int64_t stepped = round_up(unfolding.run, choices_.panel);
    const Index run = k / stepped;
    const Index within = stepped == choices_.panel ? 0 : k % stepped;
    const Index depth = TiledAxis{unfolding.run, choices_.panel}.size_at(within);
    return {
        unfold_panel(piece, unfolding, folded_offset(unfolding.runs, run), {unfolding.run, 1, within, depth}),
        load_panel(piece, false, run * unfolding.run + within, depth), depth};
  }

  Index folded_offset(const FoldedAxes& axes, Index number) {
    Index offset;
    for (size_t axis = axes.lengths.size(); axis-- > 0;) {
      const Index length = out_.extent(axes.lengths[axis]);
      offset = offset + (axis == 0 ? number : number % length) * out_.extent(axes.strides[axis]);
      if (axis > 0) number = number / length;
    }
    return offset;
  }

  /// One load for each line of the image that the tile's rows touch. The rows of a load may overlap in GM.
  Operand unfold_panel(const Piece& piece, const Unfolding& unfolding, const Index& run_offset,
                       const WindowSide& inner) {
    const int64_t capacity = round_up(choices_.panel, choices_.slice);
    const Operand panel = allocate_panel(piece, true, capacity, inner.size, false);
    const Index start = batch_offset(product_.a, piece) + run_offset;
    const Index line = out_.extent(unfolding.line);
    const Index stride = line.is(1) ? inner.length : out_.extent(product_.a.strides[kernel_.row()]);
    const Index& top = piece.origin[kernel_.row()];
    if (unfolding.lines.lengths.empty()) {
      load({out_.pointer(product_.a.buffer, false, start), {line, stride, top, piece.rows}, inner}, panel);
      return panel;
    }
    const Index bottom = top + piece.rows;
    const int64_t most = std::min(line.constant().value_or(choices_.m), choices_.m);
    out_.loop("line", top / line, ceil_div(bottom, line), 1, [&](const Index& number) {
      const Index first = larger(number * line, top);
      const Index rows = smaller(smaller(number * line + line, bottom) - first, most);
      const Operand from =
          out_.pointer(product_.a.buffer, false, start + folded_offset(unfolding.lines, number));
      load({from, {line, stride, first - number * line, rows}, inner},
           out_.subview(panel, most, capacity, {first - top, 0}, {rows, inner.size}), true);
    });
    return panel;
  }

  Operand load_panel(const Piece& piece, bool is_a, const Index& k, const Index& depth) {
    const Access& access = is_a ? product_.a : product_.b;
    const Extent& step = is_a ? product_.a_step : product_.b_step;
    const size_t d = is_a ? kernel_.row() : kernel_.col();
    WindowSide inner{out_.extent(product_.depth), out_.extent(step), k, depth};
    WindowSide outer{(is_a ? rows_ : cols_).length, out_.extent(access.strides[d]), piece.origin[d],
                     is_a ? piece.rows : piece.cols};
    // A side of length 1 takes whichever stride makes the other one a legal matrix.
    if (outer.length.is(1)) outer.stride = step == 1 ? inner.length : 1;
    if (inner.length.is(1) && outer.stride.is(1)) inner.stride = outer.length;
    const bool transposed = !(is_a ? inner : outer).stride.is(1);
    const int64_t capacity = round_up(choices_.panel, choices_.slice);
    const Operand panel = allocate_panel(piece, is_a, capacity, depth, transposed);
    const PanelSource source{
        out_.pointer(access.buffer, false, batch_offset(access, piece)), is_a ? outer : inner,
        is_a ? inner : outer, transposed,
        (is_a ? choices_.a_bypasses_l2 : choices_.b_bypasses_l2) && out_.is_never_written(access.buffer)};
    const auto by_lines = [&] { load_by_lines(source, panel, panel_size(is_a, capacity)); };
    const int64_t most = most_l1_stride(out_.arch());
    PanelSource near = source;
    Index& stride = near.lines().stride;
    if (near.lines().size.is(1) || stride.constant().value_or(INT64_MAX) <= most) {
      load(source, panel);
    } else if (stride.constant()) {
      by_lines();
    } else {
      const Index is_near = out_.compare(Predicate::Sle, stride, most);
      // This changes no stride that is used, and shows later passes its range.
      stride = larger(smaller(stride, most), 1);
      out_.branch(is_near, [&] { load(near, panel); }, by_lines);
    }
    return panel;
  }

  void load(const PanelSource& source, const Operand& tile, bool is_line = false) {
    NamedAttributes attributes;
    if (is_line) attributes.push_back({kApartAttribute});
    if (source.bypasses_l2) attributes.push_back({kBypassAttribute});
    out_.op("pto.tload",
            {out_.matrix_window(source.start, source.rows, source.cols, source.transposed), tile},
            attributes);
  }

  /// For lines that lie further apart than a load's stride can say.
  void load_by_lines(PanelSource source, const Operand& panel, TileSize size) {
    const bool by_column = source.transposed;
    (by_column ? size.cols : size.rows) = 1;
    WindowSide& lines = source.lines();
    out_.loop("line", 0, std::exchange(lines.size, 1), 1, [&](const Index& line) {
      lines.origin = lines.origin + line;
      const Operand part =
          out_.subview(panel, size.rows, size.cols, {by_column ? 0 : line, by_column ? line : 0},
                       {source.rows.size, source.cols.size});
      load(source, part, true);
    });
  }

  Operands extract(const Piece& piece, const Operand& a, const Operand& b, const Index& inner,
                   const Index& depth) {
    const Operand left = allocate("left", kLeft, element_, {choices_.m, choices_.slice}, {piece.rows, depth});
    const Operand right =
        allocate("right", kRight, element_, {choices_.slice, choices_.n}, {depth, piece.cols});
    out_.op("pto.textract", {a, 0, inner, left});
    out_.op("pto.textract", {b, inner, 0, right});
    return {left, right};
  }

  /// Nothing else can clear an accumulator.
  void multiply_zeros(const Piece& piece, const Operand& sum) {
    const Operand a = allocate_panel(piece, true, choices_.slice, choices_.slice, false);
    const Operand b = allocate_panel(piece, false, choices_.slice, choices_.slice, false);
    for (const Operand& panel : {a, b}) out_.op("pto.texpands", {out_.number(element_, 0), panel});
    const Operands slices = extract(piece, a, b, 0, choices_.slice);
    out_.op("pto.tmatmul", {slices[0], slices[1], sum});
  }

  TaskBuilder& out_;
  const FusedKernel& kernel_;
  const MatrixProduct& product_;
  MatmulChoices choices_;
  Element element_;
  TiledAxis rows_;
  TiledAxis cols_;
  TiledAxis depth_;
};

}  // namespace

void write_matmul(TaskBuilder& out, const FusedKernel& kernel, const MatmulChoices& choices,
                  const ProductTarget& target) {
  MatmulWriter writer(out, kernel, choices);
  writer.for_each_piece([&](const Piece& piece) { writer.store(piece, writer.multiply(piece), target); });
}

void write_matmul_and_epilogue(TaskBuilder& out, const FusedKernel& kernel, const MatmulChoices& choices,
                               const ProductTarget& target, const FusedKernel& epilogue, int64_t rows) {
  MatmulWriter writer(out, kernel, choices);
  out.section(CoreKind::Cube, [&] {
    writer.for_each_piece([&](const Piece& piece) {
      const Operand sum = writer.multiply(piece);
      out.signal("pto.sync.wait", Pipe::FIX, kTakenSignal);
      writer.store(piece, sum, target);
      out.signal("pto.sync.set", Pipe::FIX, kStoredSignal);
    });
    for (int i = 0; i < kMostAhead; ++i) out.signal("pto.sync.wait", Pipe::FIX, kTakenSignal);
  });
  out.section(CoreKind::Vector, [&] {
    for (int i = 0; i < kMostAhead; ++i) out.signal("pto.sync.set", Pipe::MTE3, kTakenSignal);
    writer.for_each_piece([&](const Piece& piece) {
      out.signal("pto.sync.wait", Pipe::MTE2, kStoredSignal);
      const Index first = out.core_number("pto.get_subblock_idx") * rows;
      out.loop("row", first, piece.rows, rows * out.vector_cores, [&](const Index& row) {
        VectorWriter vector(out, {rows, choices.n});
        vector.valid = {TiledAxis{piece.rows, rows}.size_at(row), piece.cols};
        std::vector<Index> origin = piece.origin;
        origin[kernel.row()] = origin[kernel.row()] + row;
        VectorBody(vector, epilogue, {}).write_tile(origin);
      });
      out.signal("pto.sync.set", Pipe::MTE3, kTakenSignal);
    });
  });
}

}  // namespace ptolab::graphs
