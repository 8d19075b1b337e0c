#include "compiler/ir/lowered_fifo.h"

#include "compiler/ir/edit.h"

namespace ptolab {
namespace {

class Raiser {
 public:
  Raiser(Function& function, CoreKind core)
      : function_(function),
        own_(core == CoreKind::Cube ? "aic" : "aiv"),
        peer_(core == CoreKind::Cube ? "aiv" : "aic") {}

  /// `popped` maps each declared tile to the result of its latest pop.
  void raise(Block& block, ValueMap popped) {
    for (Op& op : block.ops) {
      const Value first = op.operands.empty() ? kNoValue : op.operands[0];
      if (op.code() == OpCode::SetValidShape) valid_shapes_[first] = {op.operands[1], op.operands[2]};
      for (Value& operand : op.operands) operand = mapped(popped, operand);
      for (Block& region : op.regions) raise(region, popped);
      if (op.code() != OpCode::LoweredFifo) continue;
      if (!op.results.empty()) {
        raise_initialiser(op);
        continue;
      }
      const auto id = ids_.find(op.operands.back());
      if (id == ids_.end())
        fail_at(op.location, "{} needs the result of an initialize_l2l_pipe or l2g2l_pipe", op.info->name);
      op.attributes.set("id", std::to_string(id->second));
      op.operands.pop_back();
      if (op.info->name == "pto.tpop") {
        op.results = {popped[first] =
                          function_.add_value(function_.values[first].name, function_.type_of(first))};
        op.operands = valid_shapes_[first];
      }
      op.info = &op_named(
          fmt::format("{}_{}_{}", op.info->name, op.info->name == "pto.tpush" ? "to" : "from", peer_));
    }
  }

 private:
  // The first ring is the one to the vector cores, unless the FIFO runs only the other way.
  void raise_initialiser(Op& op) {
    const size_t first_ring = op.info->name == "pto.initialize_l2g2l_pipe" ? 1 : 0;
    if (op.operands.size() <= first_ring)
      fail_at(op.location, "unsupported: {} without a ring on chip", op.info->name);
    // Both ends agree on the first flag id, and otherwise on the order.
    const int64_t id = op.attributes.integer("flag_base", op.location).value_or(ids_.size());
    ids_[op.results[0]] = id;
    Attributes kept;
    kept.set("id", std::to_string(id));
    for (const std::string_view name : {"dir_mask", "slot_size", "slot_num", "local_slot_num"})
      if (const std::string* text = op.attributes.find(name)) kept.set(name, *text);
    op = {.info = &op_named(fmt::format("pto.{}_initialize_pipe", own_)),
          .operands = {first_ring == 1 ? op.operands[0] : kNoValue, op.operands[first_ring],
                       op.operands.back()},
          .attributes = kept,
          .location = op.location};
  }

  Function& function_;
  std::string_view own_;
  std::string_view peer_;
  std::map<Value, int64_t> ids_;
  std::map<Value, std::vector<Value>> valid_shapes_;
};

}  // namespace

void raise_lowered_fifos(Function& function, CoreKind core) {
  if (any_op(function.body, [](const Op& op) { return op.code() == OpCode::LoweredFifo; }))
    Raiser(function, core).raise(function.body, {});
}

}  // namespace ptolab
