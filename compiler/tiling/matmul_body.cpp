#include "compiler/tiling/matmul_body.h"

#include <fmt/format.h>

#include <utility>

#include "compiler/ir/tile_op.h"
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
  std::vector<Expression> origin;
  Expression rows;
  Expression cols;
  Expression part;
};

/// Where a panel comes from.
struct PanelSource {
  Typed start;
  WindowSide rows;
  WindowSide cols;
  bool transposed = false;
  bool bypasses_l2 = false;

  /// The side whose steps are not contiguous.
  WindowSide& lines() { return transposed ? cols : rows; }
};

std::string_view panel_layout(bool transposed) {
  return transposed ? "blayout=row_major, slayout=col_major" : "blayout=col_major, slayout=row_major";
}

class MatmulWriter {
 public:
  MatmulWriter(TaskWriter& out, const FusedKernel& kernel, const MatmulChoices& choices)
      : out_(out),
        kernel_(kernel),
        product_(kernel.product.value()),
        choices_(choices),
        element_(out.element_of(product_.a.buffer)),
        rows_{out.extent(kernel.domain[kernel.row()]), choices.m},
        cols_{out.extent(kernel.domain[kernel.col()]), choices.n},
        depth_{out.extent(product_.depth), choices.panel} {}

  void for_each_piece(const std::function<void(const Piece&)>& body) {
    Expression items = rows_.count() * cols_.count() * choices_.split;
    for (size_t d = 0; d < kernel_.row(); ++d) items = items * out_.extent(kernel_.domain[d]);
    const Expression block = TaskWriter::core_number("pto.get_block_idx");
    out_.loop("item", block, items, TaskWriter::core_number("pto.get_block_num"),
              [&](const Expression& item) { body(piece_numbered(item)); });
  }

  Typed multiply(const Piece& piece) {
    const Typed sum =
        allocate("sum", "acc", is_float(element_) ? Element::F32 : Element::I32, {choices_.m, choices_.n},
                 {piece.rows, piece.cols}, "blayout=col_major, slayout=row_major, fractal=1024");
    const Expression share = ceil_div(depth_.count(), choices_.split) * choices_.panel;
    const Expression first = piece.part * share;
    const Expression end = choices_.split == 1 ? depth_.length : smaller(first + share, depth_.length);
    const bool is_never_empty = (share * (choices_.split - 1)).constant() &&
                                depth_.length.constant() > (share * (choices_.split - 1)).constant();
    if (!is_never_empty) out_.branch(compare("sge", first, end), [&] { multiply_zeros(piece, sum); });
    out_.loop("k", first, end, choices_.panel, [&](const Expression& k) {
      const Expression depth = depth_.size_at(k);
      const Typed a = load_panel(piece, true, k, depth);
      const Typed b = load_panel(piece, false, k, depth);
      out_.loop("inner", 0, depth, choices_.slice, [&](const Expression& inner) {
        const bool whole = depth_.length.constant().value_or(1) % choices_.slice == 0 &&
                           choices_.panel % choices_.slice == 0;
        const std::vector<Typed> slices = extract(
            piece, a, b, inner, whole ? choices_.slice : TiledAxis{depth, choices_.slice}.size_at(inner));
        const auto start = [&] { out_.tile_op("tmatmul", slices, sum); };
        if ((k + inner).is(0)) return start();
        out_.branch(compare("eq", k + inner, first), start,
                    [&] { out_.tile_op("tmatmul.acc", {sum, slices[0], slices[1]}, sum); });
      });
    });
    return sum;
  }

  void store(const Piece& piece, const Typed& sum, const ProductTarget& target) {
    const StridedAccess& access = target.access;
    const Typed start = out_.pointer(
        access.buffer, true, batch_offset(access, piece) + piece.part * out_.extent(target.part_stride));
    const Expression pitch = rows_.length.is(1) ? cols_.length : out_.extent(access.strides[kernel_.row()]);
    const Typed window = out_.window(start, out_.element_of(access.buffer),
                                     {rows_.length, pitch, piece.origin[kernel_.row()], piece.rows},
                                     {cols_.length, 1, piece.origin[kernel_.col()], piece.cols});
    out_.tile_op("tstore", {sum}, window,
                 fmt::format("{}{}", kApartAttribute,
                             target.relu ? ", reluPreMode = #pto<relu_pre_mode normal_relu>" : ""));
  }

 private:
  Piece piece_numbered(const Expression& item) const {
    const TiledAxis& banded = choices_.bands_of_columns ? cols_ : rows_;
    const Expression along = (choices_.bands_of_columns ? rows_ : cols_).count();
    const Expression tiles = banded.count() * along;
    const Expression tile = kernel_.row() == 0 && choices_.split == 1 ? item : item % tiles;
    const TiledAxis bands{banded.count(), choices_.swizzle};
    const Expression band = bands.count().is(1) ? 0 : tile / (along * bands.piece) * bands.piece;
    const Expression within = bands.count().is(1) ? tile : tile % (along * bands.piece);
    const Expression across = band + within % bands.size_at(band);
    const Expression onward = along.is(1) ? 0 : within / bands.size_at(band);

    Piece piece{std::vector<Expression>(kernel_.domain.size())};
    const Expression& row = piece.origin[kernel_.row()] =
        (choices_.bands_of_columns ? onward : across) * choices_.m;
    const Expression& col = piece.origin[kernel_.col()] =
        (choices_.bands_of_columns ? across : onward) * choices_.n;
    piece.rows = rows_.size_at(row);
    piece.cols = cols_.size_at(col);
    piece.part = item / tiles % choices_.split;
    Expression batch = item / tiles / choices_.split;
    for (size_t d = kernel_.row(); d-- > 0;) {
      const Expression length = out_.extent(kernel_.domain[d]);
      piece.origin[d] = d == 0 ? batch : batch % length;
      batch = batch / length;
    }
    return piece;
  }

  Expression batch_offset(const StridedAccess& access, const Piece& piece) {
    Expression offset = out_.extent(access.offset);
    for (size_t d = 0; d < kernel_.row(); ++d)
      offset = offset + piece.origin[d] * out_.extent(access.strides[d]);
    return offset;
  }

  /// In L0 a tile that is not full must be packed to its valid shape, which is how the cube reads it.
  Typed allocate(std::string_view hint, std::string_view space, Element element, TileSize size,
                 const Spot& valid, std::string_view layout) {
    const bool packs = space != "mat" && !(valid.row.is(size.rows) && valid.col.is(size.cols));
    return out_.allocate(hint,
                         fmt::format("{}, {}x{}x{}, {}{}", space, size.rows, size.cols,
                                     kElementNames[element], layout, packs ? ", compact=1" : ""),
                         size.rows, size.cols, valid.row, valid.col);
  }

  TileSize panel_size(bool is_a, int64_t depth) const {
    return is_a ? TileSize{choices_.m, depth} : TileSize{depth, choices_.n};
  }

  Typed allocate_panel(const Piece& piece, bool is_a, int64_t capacity, const Expression& depth,
                       bool transposed) {
    return allocate(is_a ? "a_panel" : "b_panel", "mat", element_, panel_size(is_a, capacity),
                    is_a ? Spot{piece.rows, depth} : Spot{depth, piece.cols}, panel_layout(transposed));
  }

  Typed load_panel(const Piece& piece, bool is_a, const Expression& k, const Expression& depth) {
    const Access& access = is_a ? product_.a : product_.b;
    const Extent& step = is_a ? product_.a_step : product_.b_step;
    const size_t d = is_a ? kernel_.row() : kernel_.col();
    WindowSide inner{depth_.length, out_.extent(step), k, depth};
    WindowSide outer{(is_a ? rows_ : cols_).length, out_.extent(access.strides[d]), piece.origin[d],
                     is_a ? piece.rows : piece.cols};
    // A side of length 1 takes whichever stride makes the other one a legal matrix.
    if (outer.length.is(1)) outer.stride = step == 1 ? inner.length : 1;
    if (inner.length.is(1) && outer.stride.is(1)) inner.stride = outer.length;
    const bool transposed = !(is_a ? inner : outer).stride.is(1);
    const int64_t capacity = round_up(choices_.panel, choices_.slice);
    const Typed panel = allocate_panel(piece, is_a, capacity, depth, transposed);
    const PanelSource source{out_.pointer(access.buffer, false, batch_offset(access, piece)),
                             is_a ? outer : inner, is_a ? inner : outer, transposed,
                             is_a ? choices_.a_bypasses_l2 : choices_.b_bypasses_l2};
    const auto by_lines = [&] { load_by_lines(source, panel, panel_size(is_a, capacity)); };
    const int64_t most = most_l1_stride(choices_.arch);
    PanelSource near = source;
    Expression& stride = near.lines().stride;
    if (near.lines().size.is(1) || stride.constant().value_or(INT64_MAX) <= most) {
      load(source, panel);
    } else if (stride.constant()) {
      by_lines();
    } else {
      const Expression is_near = compare("sle", stride, most);
      // This changes no stride that is used, and shows later passes its range.
      stride = larger(smaller(stride, most), 1);
      out_.branch(is_near, [&] { load(near, panel); }, by_lines);
    }
    return panel;
  }

  void load(const PanelSource& source, const Typed& tile, bool is_line = false) {
    std::vector<std::string_view> attributes;
    if (is_line) attributes.push_back(kApartAttribute);
    if (source.bypasses_l2) attributes.emplace_back("ptolab.l2_bypass");
    out_.tile_op("tload", {out_.window(source.start, element_, source.rows, source.cols, source.transposed)},
                 tile, fmt::format("{}", fmt::join(attributes, ", ")));
  }

  /// For lines that lie further apart than a load's stride can say.
  void load_by_lines(PanelSource source, const Typed& panel, TileSize size) {
    const bool by_column = source.transposed;
    (by_column ? size.cols : size.rows) = 1;
    const std::string type = fmt::format("!pto.tile_buf<mat, {}x{}x{}, {}, valid=?x?>", size.rows, size.cols,
                                         kElementNames[element_], panel_layout(by_column));
    WindowSide& lines = source.lines();
    out_.loop("line", 0, std::exchange(lines.size, 1), 1, [&](const Expression& line) {
      lines.origin = lines.origin + line;
      const Expression part = out_.define(
          "line",
          fmt::format("pto.subview $0[$1, $2] sizes [{}, {}] valid [$3, $4] : {} -> {}", size.rows, size.cols,
                      panel.type, type),
          {panel.value, by_column ? 0 : line, by_column ? line : 0, source.rows.size, source.cols.size});
      load(source, {part, type}, true);
    });
  }

  std::vector<Typed> extract(const Piece& piece, const Typed& a, const Typed& b, const Expression& inner,
                             const Expression& depth) {
    const Typed left = allocate("left", "left", element_, {choices_.m, choices_.slice}, {piece.rows, depth},
                                "blayout=row_major, slayout=row_major");
    const Typed right = allocate("right", "right", element_, {choices_.slice, choices_.n},
                                 {depth, piece.cols}, "blayout=row_major, slayout=col_major");
    out_.tile_op("textract", {a, {0}, {inner}}, left);
    out_.tile_op("textract", {b, {inner}, {0}}, right);
    return {left, right};
  }

  /// Nothing else can clear an accumulator.
  void multiply_zeros(const Piece& piece, const Typed& sum) {
    const Typed a = allocate_panel(piece, true, choices_.slice, choices_.slice, false);
    const Typed b = allocate_panel(piece, false, choices_.slice, choices_.slice, false);
    for (const Typed& panel : {a, b}) out_.tile_op("texpands", {TaskWriter::number(element_, 0)}, panel);
    out_.tile_op("tmatmul", extract(piece, a, b, 0, choices_.slice), sum);
  }

  TaskWriter& out_;
  const FusedKernel& kernel_;
  const MatrixProduct& product_;
  MatmulChoices choices_;
  Element element_;
  TiledAxis rows_;
  TiledAxis cols_;
  TiledAxis depth_;
};

}  // namespace

void write_matmul(TaskWriter& out, const FusedKernel& kernel, const MatmulChoices& choices,
                  const ProductTarget& target) {
  MatmulWriter writer(out, kernel, choices);
  writer.for_each_piece([&](const Piece& piece) { writer.store(piece, writer.multiply(piece), target); });
}

void write_matmul_and_epilogue(TaskWriter& out, const FusedKernel& kernel, const MatmulChoices& choices,
                               const ProductTarget& target, const FusedKernel& epilogue, int64_t rows) {
  MatmulWriter writer(out, kernel, choices);
  const auto signal = [&](std::string_view verb, std::string_view pipe, int id) {
    out.write(fmt::format("pto.sync.{} <PIPE_{}>, {}", verb, pipe, id));
  };
  out.section(CoreKind::Cube, [&] {
    writer.for_each_piece([&](const Piece& piece) {
      const Typed sum = writer.multiply(piece);
      signal("wait", "FIX", kTakenSignal);
      writer.store(piece, sum, target);
      signal("set", "FIX", kStoredSignal);
    });
    for (int i = 0; i < kMostAhead; ++i) signal("wait", "FIX", kTakenSignal);
  });
  out.section(CoreKind::Vector, [&] {
    for (int i = 0; i < kMostAhead; ++i) signal("set", "MTE3", kTakenSignal);
    writer.for_each_piece([&](const Piece& piece) {
      signal("wait", "MTE2", kStoredSignal);
      const Expression first = TaskWriter::core_number("pto.get_subblock_idx") * rows;
      out.loop("row", first, piece.rows, rows * kVectorCoresPerBlock, [&](const Expression& row) {
        VectorWriter vector(out, {rows, choices.n});
        vector.valid = {TiledAxis{piece.rows, rows}.size_at(row), piece.cols};
        std::vector<Expression> origin = piece.origin;
        origin[kernel.row()] = origin[kernel.row()] + row;
        VectorBody(vector, epilogue, {}).write_tile(origin);
      });
      signal("set", "MTE3", kTakenSignal);
    });
  });
}

}  // namespace ptolab::graphs
