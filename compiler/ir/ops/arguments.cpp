// What a tile argument is lowered to. No file holds these ops.
#include "compiler/ir/entry_arguments.h"
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {
namespace {

void whole_capacity(TileOp& op) {
  const TileType& tile = op["tile"].tile();
  op["tile"].touched = op["contents"].touched = {{tile.rows}, {tile.cols}};
}

OpDef hand_over(std::string_view name, std::vector<OperandDef> operands, GlobalUse use) {
  OpDef def{.name = name,
            .operands = std::move(operands),
            .global_use = use,
            .legal = {},
            .touch = whole_capacity,
            .cost = CostClass::Move};
  for (const Space space : kSpaces) def.legal.push_back({{space}, Pipe::S});
  return def;
}

}  // namespace

Family argument_ops() {
  const OperandDef contents{"contents", OperandRole::Window};
  return {op(kTileArgumentOp, OpCode::AllocTile),
          hand_over(kTakeTileOp, {contents, writes("tile")}, GlobalUse::Read),
          hand_over(kGiveTileOp, {reads("tile"), contents}, GlobalUse::Write)};
}

}  // namespace ptolab::ops
