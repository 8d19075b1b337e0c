#include "compiler/tiling/matmul_body.h"

#include <utility>

#include "compiler/tiling/cube_tiles.h"
#include "compiler/tiling/matmul_panels.h"
#include "compiler/tiling/vector_body.h"
#include "support/arithmetic.h"

namespace ptolab::graphs {
namespace {

constexpr int kStoredSignal = 0;
constexpr int kTakenSignal = 1;
/// How many tiles the cube core may be ahead. Hardware counts signals only up to 15.
constexpr int kMostAhead = 4;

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
        depth_{out.extent(stepped_depth(product_, choices.panel)), choices.panel},
        loader_(out, kernel, choices) {}

  void for_each_piece(const std::function<void(const ProductPiece&)>& body) {
    Index items = rows_.count() * cols_.count() * choices_.split;
    for (size_t d = 0; d < kernel_.row(); ++d) items = items * out_.extent(kernel_.domain[d]);
    const Index block = out_.core_number("pto.get_block_idx");
    out_.loop("item", block, items, out_.core_number("pto.get_block_num"),
              [&](const Index& item) { body(piece_numbered(item)); });
  }

  Operand multiply(const ProductPiece& piece) {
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
      const Panels panels = loader_.load_panels(piece, choices_.staggers ? staggered(piece, k) : k);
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

  void store(const ProductPiece& piece, const Operand& sum, const ProductTarget& target) {
    const StridedAccess& access = target.access;
    const Operand start =
        out_.pointer(access.buffer, true,
                     out_.batch_offset(access, piece.origin) + piece.part * out_.extent(target.part_stride));
    const Index pitch = rows_.length.is(1) ? cols_.length : out_.extent(access.strides[kernel_.row()]);
    const Operand window =
        out_.matrix_window(start, {rows_.length, pitch, piece.origin[kernel_.row()], piece.rows},
                           {cols_.length, 1, piece.origin[kernel_.col()], piece.cols});
    NamedAttributes attributes{{kApartAttribute}};
    if (target.relu) attributes.push_back({"reluPreMode", "#pto<relu_pre_mode normal_relu>"});
    out_.op("pto.tstore", {sum, window}, attributes);
  }

 private:
  ProductPiece piece_numbered(const Index& item) const {
    const TiledAxis& banded = choices_.bands_of_columns ? cols_ : rows_;
    const Index along = (choices_.bands_of_columns ? rows_ : cols_).count();
    const Index tiles = banded.count() * along;
    const Index tile = kernel_.row() == 0 && choices_.split == 1 ? item : item % tiles;
    const TiledAxis bands{banded.count(), choices_.swizzle};
    const Index band = bands.count().is(1) ? 0 : tile / (along * bands.piece) * bands.piece;
    const Index within = bands.count().is(1) ? tile : tile % (along * bands.piece);
    const Index across = band + within % bands.size_at(band);
    const Index onward = along.is(1) ? 0 : within / bands.size_at(band);

    ProductPiece piece{std::vector<Index>(kernel_.domain.size())};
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

  Operand allocate(std::string hint, TileType layout, Element element, TileSize size, const Spot& valid) {
    return cube_tile(out_, std::move(hint), layout, element, {size.rows, size.cols}, {valid.row, valid.col});
  }

  /// By the tile's place alone, so that no sum depends on the number of cores.
  Index staggered(const ProductPiece& piece, const Index& k) const {
    const int64_t starts = std::max<int64_t>(choices_.swizzle, 4);
    const Index diagonal =
        piece.origin[kernel_.row()] / choices_.m + piece.origin[kernel_.col()] / choices_.n;
    const Index panels = depth_.count();
    return (k / choices_.panel + diagonal % starts * panels / starts) % panels * choices_.panel;
  }

  Operands extract(const ProductPiece& piece, const Operand& a, const Operand& b, const Index& inner,
                   const Index& depth) {
    const Operand left = allocate("left", kLeft, element_, {choices_.m, choices_.slice}, {piece.rows, depth});
    const Operand right =
        allocate("right", kRight, element_, {choices_.slice, choices_.n}, {depth, piece.cols});
    out_.op("pto.textract", {a, 0, inner, left});
    out_.op("pto.textract", {b, inner, 0, right});
    return {left, right};
  }

  /// Nothing else can clear an accumulator.
  void multiply_zeros(const ProductPiece& piece, const Operand& sum) {
    const Operand a = loader_.allocate_panel(piece, true, choices_.slice, choices_.slice, false);
    const Operand b = loader_.allocate_panel(piece, false, choices_.slice, choices_.slice, false);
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
  PanelLoader loader_;
};

}  // namespace

void write_matmul(TaskBuilder& out, const FusedKernel& kernel, const MatmulChoices& choices,
                  const ProductTarget& target) {
  MatmulWriter writer(out, kernel, choices);
  writer.for_each_piece(
      [&](const ProductPiece& piece) { writer.store(piece, writer.multiply(piece), target); });
}

void write_matmul_and_epilogue(TaskBuilder& out, const FusedKernel& kernel, const MatmulChoices& choices,
                               const ProductTarget& target, const FusedKernel& epilogue, int64_t rows) {
  MatmulWriter writer(out, kernel, choices);
  out.section(CoreKind::Cube, [&] {
    writer.for_each_piece([&](const ProductPiece& piece) {
      const Operand sum = writer.multiply(piece);
      out.signal("pto.sync.wait", Pipe::FIX, kTakenSignal);
      writer.store(piece, sum, target);
      out.signal("pto.sync.set", Pipe::FIX, kStoredSignal);
    });
    for (int i = 0; i < kMostAhead; ++i) out.signal("pto.sync.wait", Pipe::FIX, kTakenSignal);
  });
  out.section(CoreKind::Vector, [&] {
    for (int i = 0; i < kMostAhead; ++i) out.signal("pto.sync.set", Pipe::MTE3, kTakenSignal);
    writer.for_each_piece([&](const ProductPiece& piece) {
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
