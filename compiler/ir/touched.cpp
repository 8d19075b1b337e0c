#include "compiler/ir/touched.h"

#include "compiler/ir/tile_op.h"

namespace ptolab {

TouchRule touch_rule_of(const Op& op, const Function& function) {
  const TileOperands operands = operands_of(op, function);
  TouchRule rule{.form = op.info->tile.form, .within_ub = true};
  const auto describe = [&](Value value, Shape<int>& capacity) {
    if (value == kNoValue) return;
    const TileType& tile = function.type_of(value).tile;
    capacity = {tile.rows, tile.cols};
    rule.within_ub = rule.within_ub && tile.space == Space::UB;
  };
  describe(operands.destination, rule.destination_capacity);
  describe(operands.sources[0], rule.source_capacity);
  if (operands.window != kNoValue) {
    const std::vector<int64_t>& window = function.type_of(operands.window).shape;
    const Shape<int> tile = rule.form == Form::Load ? rule.destination_capacity : rule.source_capacity;
    const auto ones = static_cast<size_t>(std::count(window.begin(), window.end(), 1));
    if (ones + 1 == window.size() && tile.rows != tile.cols)
      rule.window_flipped = (window.back() == 1 ? tile.rows : tile.cols) == 1;
  }
  return rule;
}

}  // namespace ptolab
