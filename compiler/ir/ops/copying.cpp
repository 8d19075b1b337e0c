// Loads, stores and copies between tiles. The limits are those of tload_common.hpp and tstore_common.hpp.
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {
namespace {

using enum Space;

AttributeDef store_phase() { return choice("stPhase", {"unspecified", "partial", "final"}); }
AttributeDef relu_mode() {
  return choice("reluPreMode", {"no_relu", "normal_relu"}, {"scalar_relu", "vector_relu", "pwl"});
}

/// Both sides move what the smaller has.
void common_shape(TileOp& op) {
  Shape<TouchedSide>& from = op["src"].touched;
  Shape<TouchedSide>& to = op["dst"].touched;
  from = to = {smaller(from.rows, to.rows), smaller(from.cols, to.cols)};
}

/// Only the fix pipe and the bias table convert on the way, and only from one float type to another.
void verify_contents(const TileOp& op) {
  const TileOperand& from = op["src"];
  const TileOperand& to = op["dst"];
  const bool from_accumulator = from.tile().space == L0C;
  if ((!from_accumulator && to.tile().space != Bias) || !is_float(from.element()) || !is_float(to.element()))
    op.require_same_size(from, to);
  if (!from_accumulator && (applies_relu(*op.op) || work_of(*op.op).unit_flag != UnitFlag::Off))
    op.refuse("with {} needs %{} in acc, but it is in {}", applies_relu(*op.op) ? "reluPreMode" : "stPhase",
              op.name_of(from), kSpaceSpellings[from.tile().space]);
}

void verify_copy(const TileOp& op) {
  if (op.variant() != nullptr) return verify_contents(op);
  const Space from = op["src"].tile().space;
  const Space to = op["dst"].tile().space;
  if (op.arch == Arch::A5 && ((from == L0C && to == UB) || (from == UB && to == L1)))
    op.refuse("from {} to {} crosses cores, which is supported only through a FIFO", kSpaceSpellings[from],
              kSpaceSpellings[to]);
  op.refuse("cannot copy from {} to {} on {}", kSpaceSpellings[from], kSpaceSpellings[to],
            kArchNames[op.arch]);
}

void refuse_bypass(const TileOp& op) {
  if (work_of(*op.op).l2_bypass)
    fail_at(op.op->location,
            "the PTO library has no way to bypass L2; remove {}, or set a graph's knob l2_bypass to off",
            op.op->attributes.flag(kBypassAttribute) ? kBypassAttribute : "cache_policy");
}

void refuse_phase(const TileOp& op) {
  if (work_of(*op.op).unit_flag != UnitFlag::Off)
    fail_at(op.op->location, "the library's {} takes no stPhase", op.def->cpp);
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

OpDef copy(OpDef def) {
  def.attributes.insert(def.attributes.end(), {store_phase(), relu_mode(), unsupported("accToVecMode")});
  def.legal = {{{UB, UB}, Pipe::V},      {{L1, L0A}, Pipe::MTE1},    {{L1, L0B}, Pipe::MTE1},
               {{L1, Bias}, Pipe::MTE1}, {{L1, Scaling}, Pipe::FIX}, {{L0C, L1}, Pipe::FIX}};
  def.verify = verify_copy;
  def.cost = CostClass::Move;
  def.call = CallStyle::Copy;
  return def;
}

bool within_ub(const TileOp& op) { return op["dst"].tile().space == UB; }

}  // namespace

Family copying_ops() {
  return {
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
      copy({.name = "pto.tmov",
            .cpp = "TMOV",
            .operands = {reads("src", InPlace::Allowed), writes("dst")},
            .attributes = {unsupported("grpAxis")},
            .touch = [](TileOp& op) { within_ub(op) ? common_shape(op) : like_destination(op); },
            .skips_self_copy = true}),
      copy({.name = "pto.textract",
            .cpp = "TEXTRACT",
            // PyPTO writes a slice that keeps its pitch as a copy of each element onto itself.
            .operands = {{.name = "src", .in_place = InPlace::OntoItself, .at_offset = true},
                         offset("row"),
                         offset("col"),
                         writes("dst")},
            .touch = like_destination,
            .a2a3 = {.hidden_scratch =
                         [](const TileOp& op) { return within_ub(op) && size_of(op["dst"].element()) == 1; },
                     .flags = [](const TileOp& op) { return flags_if(within_ub(op)); },
                     .check_call = refuse_phase,
                     .most_offset = UINT16_MAX},
            .a5 = {.check_call = refuse_phase, .most_offset = UINT16_MAX}}),
      copy({.name = "pto.tinsert",
            .cpp = "TINSERT",
            .operands = {reads("src"),
                         offset("row"),
                         offset("col"),
                         {.name = "dst", .role = OperandRole::Destination, .at_offset = true}},
            .attributes = {unsupported("tinsertMode")},
            .touch = [](TileOp& op) { op["dst"].touched = op["src"].touched; },
            .a2a3 = {.check_call = refuse_phase, .most_offset = UINT16_MAX},
            .a5 = {.check_call = refuse_phase, .most_offset = UINT16_MAX}}),
  };
}

}  // namespace ptolab::ops

bool ptolab::applies_relu(const Op& copy) { return copy.attributes.word("reluPreMode") == "normal_relu"; }
