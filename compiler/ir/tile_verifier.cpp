// Holds a tile op to the memories and element types that its definition allows.
#include <algorithm>

#include "compiler/ir/strings.h"
#include "compiler/ir/tile_op.h"
#include "compiler/ir/verifier.h"

namespace ptolab {
namespace {

/// The memory in which the variant wants a source or a destination.
Space space_for(const TileOp& op, const OpVariant& variant, const TileOperand& tile) {
  const size_t place = std::count_if(op.def->operands.data(), tile.def, [](const OperandDef& earlier) {
    return earlier.role <= OperandRole::Destination;
  });
  return variant.spaces[std::min(place, variant.spaces.size() - 1)];
}

/// How many of the op's sources and destinations lie where the variant wants them, before one does not.
int tiles_in_place(const TileOp& op, const OpVariant& variant) {
  if (variant.only_on.value_or(op.arch) != op.arch || (variant.needs_scratch && op.scratch() == nullptr))
    return -1;
  int count = 0;
  for (const TileOperand& tile : op.tiles()) {
    if (tile.tile().space != space_for(op, variant, tile)) break;
    ++count;
  }
  return count;
}

[[noreturn]] void refuse_space(const TileOp& op, const TileOperand& tile,
                               const std::vector<std::string_view>& wanted) {
  op.refuse("needs %{} in {}, but it is in {}", op.name_of(tile), alternatives(wanted),
            kSpaceSpellings[tile.tile().space]);
}

/// Blames the tile at which the variants that come closest stop fitting.
[[noreturn]] void refuse_spaces(const TileOp& op) {
  int fitting = 0;
  for (const OpVariant& variant : op.def->legal) fitting = std::max(fitting, tiles_in_place(op, variant));
  std::vector<std::string_view> wanted;
  for (const OpVariant& variant : op.def->legal) {
    const std::string_view space = kSpaceSpellings[space_for(op, variant, op.operands[fitting])];
    if (tiles_in_place(op, variant) == fitting && std::ranges::count(wanted, space) == 0)
      wanted.push_back(space);
  }
  refuse_space(op, op.operands[fitting], wanted);
}

void verify_element(const TileOp& op) {
  const Element given = op.main().element();
  if (op.back_end().elements.contains(given)) return;
  op.refuse("needs {}, but %{} is of {}", op.back_end().elements.description, op.name_of(op.main()),
            kElementNames[given]);
}

/// The two numbers of a pair are neighbours along a row or along a column, as the layout says.
void verify_pairs(const TileOp& op) {
  const auto runs_down = [](const TileType& tile) {
    return (tile.box_order == Order::Unboxed ? tile.order : tile.box_order) == Order::ColumnMajor;
  };
  for (const TileOperand& source : op.sources())
    if (is_pair(source.element()) && is_pair(op.main().element()) &&
        runs_down(source.tile()) != runs_down(op.main().tile()))
      op.refuse(
          "cannot turn pairs of 4-bit numbers: those of %{} and %{} must both lie along rows or columns",
          op.name_of(source), op.name_of(op.main()));
}

}  // namespace

const OpVariant* TileOp::variant() const {
  for (const OpVariant& candidate : def->legal)
    if (tiles_in_place(*this, candidate) == std::ssize(tiles())) return &candidate;
  return nullptr;
}

void TileOp::require_same_element(const TileOperand& x, const TileOperand& y) const {
  if (x.element() != y.element())
    refuse("cannot combine %{} of {} with %{} of {}", name_of(x), kElementNames[x.element()], name_of(y),
           kElementNames[y.element()]);
}

void TileOp::require_same_size(const TileOperand& x, const TileOperand& y) const {
  if (size_of(x.element()) != size_of(y.element())) require_same_element(x, y);
}

void TileOp::require_integers(const TileOperand& operand) const {
  if (is_float(operand.element()))
    refuse("needs integers for %{}, but has {}", name_of(operand), kElementNames[operand.element()]);
}

void verify_tile_op(const Op& op, const Function& function, Arch arch) {
  const TileOp tile_op(op, function, arch);
  if (op.info->verify != nullptr) op.info->verify(tile_op);
  if (tile_op.variant() == nullptr) refuse_spaces(tile_op);
  if (const TileOperand* scratch = tile_op.scratch();
      scratch != nullptr && scratch->tile().space != Space::UB)
    refuse_space(tile_op, *scratch, {kSpaceSpellings[Space::UB]});
  for (const TileOperand& offset : tile_op.offsets()) tile_op.require_integers(offset);
  verify_element(tile_op);
  verify_pairs(tile_op);
}

}  // namespace ptolab
