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

  /// `bound` maps each declared tile or view to the result of the latest pop or talloc.
  void raise(Block& block, ValueMap bound) {
    for (Op& op : block.ops) {
      const Value first = op.operands.empty() ? kNoValue : op.operands[0];
      if (op.code() == OpCode::SetValidShape) valid_shapes_[first] = {op.operands[1], op.operands[2]};
      for (Value& operand : op.operands) operand = mapped(bound, operand);
      for (Block& region : op.regions) raise(region, bound);
      if (op.code() == OpCode::SetQuantisation) renumber(op);
      if (op.code() != OpCode::LoweredFifo) continue;
      if (!op.results.empty()) {
        raise_initialiser(op);
        continue;
      }
      const auto pipe = std::ranges::find_if(op.operands, [&](Value value) { return ids_.contains(value); });
      if (pipe == op.operands.end())
        fail_at(op.location, "{} needs the result of an initialize_l2l_pipe or l2g2l_pipe", op.info->name);
      op.attributes.set("id", std::to_string(ids_.at(*pipe)));
      op.operands.erase(pipe);
      const std::string_view name = op.info->name;
      if (name == "pto.tpop" || name == "pto.talloc") {
        op.results = {bound[first] =
                          function_.add_value(function_.values[first].name, function_.type_of(first))};
        op.operands.erase(op.operands.begin());
        const std::vector<Value>& valid = valid_shapes_[first];
        op.operands.insert(op.operands.begin(), valid.begin(), valid.end());
      }
      const bool sends = name == "pto.tpush" || name == "pto.talloc";
      op.info = &op_named(fmt::format("{}_{}_{}", name, sends ? "to" : "from", peer_));
    }
  }

 private:
  // The first ring is the one to the vector cores, unless the FIFO runs only the other way.
  void raise_initialiser(Op& op) {
    const size_t first_ring = op.info->name == "pto.initialize_l2g2l_pipe" ? 1 : 0;
    const bool has_ring = op.operands.size() > first_ring;
    // Both ends agree on the first flag id, and otherwise on the order.
    const int64_t id = op.attributes.integer("flag_base", op.location).value_or(ids_.size());
    ids_[op.results[0]] = id;
    if (const auto written = op.attributes.integer("__pto.frontend_id", op.location))
      written_ids_[*written] = id;
    Attributes kept;
    kept.set("id", std::to_string(id));
    for (const std::string_view name :
         {"dir_mask", "slot_size", "slot_num", "local_slot_num", "nosplit", "acc_push_epilogue"})
      if (const std::string* text = op.attributes.find(name)) kept.set(name, *text);
    op = {
        .info = &op_named(fmt::format("pto.{}_initialize_pipe", own_)),
        .operands = {first_ring == 1 ? op.operands[0] : kNoValue,
                     has_ring ? op.operands[first_ring] : kNoValue, has_ring ? op.operands.back() : kNoValue},
        .attributes = kept,
        .location = op.location};
  }

  /// ptoas leaves the front end's id on a set_quant.
  void renumber(Op& op) const {
    if (const auto id = written_ids_.find(op.attributes.integer("id", op.location).value_or(0));
        id != written_ids_.end())
      op.attributes.set("id", std::to_string(id->second));
  }

  Function& function_;
  std::string_view own_;
  std::string_view peer_;
  std::map<Value, int64_t> ids_;
  std::map<int64_t, int64_t> written_ids_;
  std::map<Value, std::vector<Value>> valid_shapes_;
};

}  // namespace

void raise_lowered_fifos(Function& function, CoreKind core) {
  if (any_op(function.body, [](const Op& op) { return op.code() == OpCode::LoweredFifo; }))
    Raiser(function, core).raise(function.body, {});
}

}  // namespace ptolab
