// The loads of a product's factors into L1, a panel at a time.
#pragma once

#include "compiler/tiling/matmul_body.h"
#include "compiler/tiling/tile_ledger.h"

namespace ptolab::graphs {

/// One tile of one part of the product.
struct ProductPiece {
  std::vector<Index> origin;
  Index rows;
  Index cols;
  Index part;
};

struct Panels {
  Operand a;
  Operand b;
  Index depth;
};

class PanelLoader {
 public:
  PanelLoader(TaskBuilder& out, const FusedKernel& kernel, const MatmulChoices& choices)
      : out_(out), kernel_(kernel), product_(kernel.product.value()), choices_(choices) {}

  Panels load_panels(const ProductPiece& piece, const Index& k);
  Operand allocate_panel(const ProductPiece& piece, bool is_a, int64_t capacity, const Index& depth,
                         bool transposed);

 private:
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

  TileSize panel_size(bool is_a, int64_t depth) const;
  Index folded_offset(const FoldedAxes& axes, Index number);
  Operand unfold_panel(const ProductPiece& piece, const Unfolding& unfolding, const Index& run_offset,
                       const WindowSide& inner);
  Operand load_panel(const ProductPiece& piece, bool is_a, const Index& k, const Index& depth);
  void load(const PanelSource& source, const Operand& tile, bool is_line = false);
  void load_by_lines(PanelSource source, const Operand& panel, TileSize size);

  TaskBuilder& out_;
  const FusedKernel& kernel_;
  const MatrixProduct& product_;
  MatmulChoices choices_;
};

}  // namespace ptolab::graphs
