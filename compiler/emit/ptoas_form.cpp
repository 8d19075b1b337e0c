#include "compiler/emit/ptoas_form.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/ir/own_attributes.h"

namespace ptolab {
namespace {

void state_constant_valid_sides(Function& function) {
  std::map<Value, Word> constants;
  std::set<Value> must_stay_open;
  walk(function.body, [&](const Op& op) {
    if (op.code() == OpCode::Constant) constants[op.results[0]] = op.immediates[0];
    // Any other op may tie the type to another value's, or change the valid shape.
    if (!op.runs_on_pipe() && op.code() != OpCode::Subview && op.code() != OpCode::Reinterpret)
      must_stay_open.insert(op.operands.begin(), op.operands.end());
  });
  walk(function.body, [&](const Op& op) {
    if (op.code() != OpCode::Subview || must_stay_open.contains(op.results[0])) return;
    const auto state = [&](Value given, int capacity, int& side) {
      const auto found = constants.find(given);
      if (found != constants.end() && found->second >= 0 && found->second <= capacity)
        side = static_cast<int>(found->second);
    };
    TileType& tile = function.values[op.results[0]].type.tile;
    state(op.operands[3], tile.rows, tile.valid_rows);
    state(op.operands[4], tile.cols, tile.valid_cols);
  });
}

void add_sync_address(Function& function) {
  const OpDef& set_address = op_named("pto.set_ffts");
  const auto signals = [](const Op& op) {
    return op.code() == OpCode::CrossSet || op.code() == OpCode::CrossWait;
  };
  if (!any_op(function.body, signals) ||
      any_op(function.body, [&](const Op& op) { return op.info == &set_address; }))
    return;
  const Value address = function.add_value(std::string(kSyncAddressName), {TypeKind::Pointer, Element::I64});
  function.body.arguments.insert(function.body.arguments.begin(), address);
  function.body.ops.insert(function.body.ops.begin(), Op{&set_address, {address}});
}

}  // namespace

void put_in_ptoas_form(Function& function, Arch arch) {
  state_constant_valid_sides(function);
  if (arch == Arch::A2A3) add_sync_address(function);
}

}  // namespace ptolab
