// Loads and stores.
#include "compiler/ir/ops/moving.h"
#include "compiler/ir/ops/transfer_limits.h"

namespace ptolab::ops {
namespace {

using enum Space;

OpDef transfer(OpDef def) {
  def.attributes.insert(def.attributes.end(),
                        {flag(kBypassAttribute), flag(kApartAttribute), global_layout()});
  def.touch = common_shape;
  def.cost = CostClass::Move;
  def.a2a3 = def.a5 = {.type_rules = transfer_type_rules, .value_rules = transfer_value_rules};
  def.call = CallStyle::Transfer;
  return def;
}

OpDef load() {
  return transfer(
      {.name = "pto.tload",
       .cpp = "TLOAD",
       .operands = {{"src", OperandRole::Window}, writes("dst")},
       .attributes = {choice("cache_policy", {"default", "l2_bypass"}),
                      inert(choice("pad_mode", {"PadNull"})), inert(choice("init_out_buffer", {"false"}))},
       .global_use = GlobalUse::Read,
       .legal = {{{UB}, Pipe::MTE2}, {{L1}, Pipe::MTE2}},
       .verify = [](const TileOp& op) { op.require_same_size(op["src"], op["dst"]); }});
}

/// The offset leads to the same bytes past L2. A card's runtime gives it, so its value means nothing here.
OpDef load_at_cache_offset() {
  OpDef def = load();
  def.operands.insert(def.operands.begin() + 1, scalar("offset"));
  def.verify = [](const TileOp& op) {
    op.require_same_size(op["src"], op["dst"]);
    op.require_integers(op["offset"]);
  };
  def.form = kCacheOffsetForm;
  def.is_form = [](const Op& op, const Function&) { return op.operands.size() == 3; };
  return def;
}

/// It draws a window of any size into L2, by way of a tile whose contents are of no use afterwards.
OpDef prefetch() {
  constexpr BackEnd kLibrary{.type_rules = prefetch_type_rules, .value_rules = prefetch_value_rules};
  OpDef def = load();
  def.name = "pto.tprefetch";
  def.cpp = "TPREFETCH";
  def.attributes.clear();
  def.touch = [](TileOp& op) { op["dst"].touched = {{op["dst"].tile().rows}, {op["dst"].tile().cols}}; };
  def.a2a3 = def.a5 = kLibrary;
  def.call = CallStyle::Prefetch;
  return assumed(def);
}

}  // namespace

Family transferring_ops() {
  Family family{
      load(),
      load_at_cache_offset(),
      prefetch(),
      transfer(
          {.name = "pto.tstore",
           .cpp = "TSTORE",
           .operands = {reads("src"), {"dst", OperandRole::Window}},
           .attributes = {choice("atomicType", {"atomic_none", "atomic_add"}), store_phase(), relu_mode()},
           .global_use = GlobalUse::Write,
           .legal = {{{UB}, Pipe::MTE3}, {{L0C}, Pipe::FIX}, {{L1}, Pipe::MTE3}},
           .verify = verify_contents}),
  };
  add_quantising_forms(family);
  return family;
}

}  // namespace ptolab::ops
