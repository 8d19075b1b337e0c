// Copies between tiles.
#include "compiler/ir/ops/moving.h"

namespace ptolab::ops {
namespace {

using enum Space;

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

void refuse_phase(const TileOp& op) {
  if (work_of(*op.op).unit_flag != UnitFlag::Off)
    fail_at(op.op->location, "the library's {} takes no stPhase", op.def->cpp);
}

OpDef copy(OpDef def) {
  def.attributes.insert(def.attributes.end(), {store_phase(), relu_mode(), unsupported("accToVecMode")});
  def.legal = {{{UB, UB}, Pipe::V},           {{L1, L0A}, Pipe::MTE1},       {{L1, L0B}, Pipe::MTE1},
               {{L1, Bias}, Pipe::MTE1},      {{L1, Scaling}, Pipe::FIX},    {{L0C, L1}, Pipe::FIX},
               {{L1, LeftScale}, Pipe::MTE1}, {{L1, RightScale}, Pipe::MTE1}};
  def.verify = verify_copy;
  def.cost = CostClass::Move;
  def.call = CallStyle::Copy;
  return def;
}

bool within_ub(const TileOp& op) { return op["dst"].tile().space == UB; }

}  // namespace

Family copying_ops() {
  return {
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
