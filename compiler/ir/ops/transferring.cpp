// Loads and stores.
#include "compiler/ir/ops/moving.h"

namespace ptolab::ops {
namespace {

using enum Space;

void refuse_bypass(const TileOp& op) {
  if (work_of(*op.op).l2_bypass)
    fail_at(op.op->location,
            "the PTO library has no way to bypass L2; remove {}, or set a graph's knob l2_bypass to off",
            op.op->attributes.flag(kBypassAttribute) ? kBypassAttribute : "cache_policy");
}

OpDef transfer(OpDef def) {
  def.attributes.insert(def.attributes.end(),
                        {flag(kBypassAttribute), flag(kApartAttribute), global_layout()});
  def.touch = common_shape;
  def.cost = CostClass::Move;
  def.a2a3 = {.check_call = refuse_bypass,
              .most_side = UINT16_MAX,
              .most_lines = 4095,
              .most_boxed_stride = UINT16_MAX};
  def.a5 = {.check_call = refuse_bypass};
  def.call = CallStyle::Transfer;
  return def;
}

}  // namespace

Family transferring_ops() {
  Family family{
      transfer({.name = "pto.tload",
                .cpp = "TLOAD",
                .operands = {{"src", OperandRole::Window}, writes("dst")},
                .attributes = {choice("cache_policy", {"default", "l2_bypass"}),
                               inert(choice("pad_mode", {"PadNull"})),
                               inert(choice("init_out_buffer", {"false"}))},
                .global_use = GlobalUse::Read,
                .legal = {{{UB}, Pipe::MTE2}, {{L1}, Pipe::MTE2}},
                .verify = [](const TileOp& op) { op.require_same_size(op["src"], op["dst"]); }}),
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
