// The layout of a window on GM, which decides how a load or a store walks it.
#pragma once

#include "compiler/ir/tile_op.h"

namespace ptolab {

/// By rows, by columns, in boxes as L1 holds them, and in the boxes of the scales of an MX product.
enum class GlobalLayout : uint8_t { ND, DN, NZ, MxA, MxB };
inline constexpr EnumNames<GlobalLayout, 5> kGlobalLayoutSpellings{
    {{"nd", "dn", "nz", "mx_a_zz", "mx_b_nn"}}};

/// The rows of a box in GM, and the columns of a box of scales.
inline constexpr int64_t kGlobalBoxRows = 16;
inline constexpr int64_t kScaleBoxCols = 2;

/// The library sees every window with five dimensions, of which the leading ones may be 1.
template <class Side>
using FiveSides = std::array<Side, kMaxViewRank>;

/// How one op meets its window.
struct WindowForm {
  GlobalLayout layout = GlobalLayout::ND;  ///< The view's.
  GlobalLayout walk = GlobalLayout::ND;    ///< The library goes by the tile's order if that is unboxed.
  /// Whether the matrix is anything but the last dimension by all the others.
  bool is_stacked = false;
  /// Whether a load fills the last block of each line with the tile's pad value.
  bool pads = false;

  bool is_boxed() const { return walk >= GlobalLayout::NZ; }
  bool has_scales() const { return walk >= GlobalLayout::MxA; }

  /// The matrix that a window of these sizes holds.
  template <class Number, class Multiply>
  Shape<Number> matrix(const FiveSides<Number>& sizes, Multiply&& multiply) const {
    constexpr std::array<unsigned, 5> kRowDimensions{0b01111, 0b01000, 0b01100, 0b01011, 0b10100};
    Shape<Number> shape{Number(1), Number(1)};
    for (size_t d = 0; d < sizes.size(); ++d) {
      Number& side = (kRowDimensions[static_cast<size_t>(walk)] >> d & 1) != 0 ? shape.rows : shape.cols;
      side = multiply(side, sizes[d]);
    }
    return shape;
  }
};

/// The sizes that a window's type states.
FiveSides<int64_t> stated_sizes(const Type& window);

/// A stated layout holds. Without one, a view has the layout that ptoas infers from its constants.
class ViewLayouts {
 public:
  /// Throws InputError if a branch or a loop chooses between a view in boxes and one that is not.
  explicit ViewLayouts(const Function& function);

  /// For any tile op. Only loads and stores heed the layout.
  WindowForm form_for(const TileOp& op) const;

 private:
  struct Known {
    std::optional<GlobalLayout> layout;  ///< Without one, the window suits its tile.
    bool is_stated = false;
  };

  void follow(const Block& block, const Function& function);
  void merge(const Op& op, Value merged, std::span<const Value> choices, const Function& function);
  std::optional<GlobalLayout> inferred(const Op& view, const Type& type) const;

  std::vector<Known> views_;
  std::vector<std::optional<int64_t>> constants_;
};

}  // namespace ptolab
