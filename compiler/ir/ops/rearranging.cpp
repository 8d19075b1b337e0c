// Ops that fill a tile, or move its elements to other places, without arithmetic on them.
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {
namespace {

using enum Space;

Shape<TouchedSide> capacity_of(const TileOperand& operand) {
  return {{operand.tile().rows}, {operand.tile().cols}};
}

// TTrans.hpp: whole boxes are turned into the scratch. Other results are copied one element at a time.
ScratchUse transpose_scratch(const TileOp&, const TileRef& source, const TileRef& destination) {
  const int64_t size = size_of(source.element);
  const int64_t box_rows = size == 1 ? 32 : 16;
  if (destination.leading % box_rows != 0) return {};
  return {round_up(source.cols * size, kBlockBytes) * round_up(source.rows, box_rows)};
}

/// The offsets of 32-bit elements are computed in the result itself.
ScratchUse gather_scratch(const TileOp&, const TileRef&, const TileRef& d) {
  return {size_of(d.element) == 4 ? 0 : 4 * (int64_t{d.rows - 1} * d.leading + d.cols)};
}

void verify_padding(const TileOp& op) {
  constexpr EnumNames<Pad, 4> kPads{{{"null", "zero", "max", "min"}}};
  const Pad pad = op["d"].tile().pad;
  if (pad == Pad::None) op.refuse("needs a pad other than 0");
  if (const std::string_view stated = op.op->attributes.word("padValue");
      !stated.empty() && stated != kPads[pad])
    op.refuse("has the padValue {}, but the pad of %{} is {}", stated, op.name_of(op["d"]), kPads[pad]);
  op.require_same_size(op["a"], op["d"]);
}

OpDef fill_pad(std::string_view name, std::string_view cpp, InPlace in_place) {
  return {.name = name,
          .cpp = cpp,
          .operands = {{.name = "a", .in_place = in_place, .may_be_empty = true}, writes("d")},
          .attributes = {choice("padValue", {"zero", "max", "min"})},
          .legal = {{{UB}, Pipe::V}, {{L1}, Pipe::MTE2}},
          .verify = verify_padding,
          .touch = [](TileOp& op) { op["d"].touched = capacity_of(op["d"]); },
          .cost = CostClass::FillPad,
          .a2a3 = {.flags = [](const TileOp& op) { return flags_if(op["d"].tile().space == UB); }},
          .call = CallStyle::FillPad};
}

void one_element(TileOp& op) { op["tile"].touched = {kOne, kOne}; }

void verify_element_read(const TileOp& op) {
  const Type& result = op.function->type_of(op.op->results.at(0));
  if (result != Type::scalar(op["tile"].element()))
    op.refuse("gives {}, but its result is {}", kElementNames[op["tile"].element()], to_string(result));
}

}  // namespace

Family rearranging_ops() {
  return {
      {.name = "pto.texpands",
       .cpp = "TEXPANDS",
       .operands = {scalar("s"), writes("d")},
       .legal = {{{UB}, Pipe::V}, {{L1}, Pipe::MTE2}},
       .cost = CostClass::Fill},
      {.name = "pto.tci",
       .cpp = "TCI",
       .operands = {scalar("start"), kScratch, writes("d")},
       .attributes = {flag("descending")},
       .legal = {{.spaces = {UB}, .pipe = Pipe::V, .only_on = Arch::A2A3, .needs_scratch = true},
                 {{UB}, Pipe::S}},
       .touch = [](TileOp& op) { op["d"].touched.rows.most = 1; },
       .cost = CostClass::Iota,
       .a2a3 = {.elements = kIntegers,
                .scratch = [](const TileOp&, const TileRef&,
                              const TileRef& d) { return ScratchUse{size_of(d.element) == 4 ? 768 : 1792}; }},
       .a5 = {.elements = kIntegers},
       .call = CallStyle::Iota},
      {.name = "pto.trowexpand",
       .cpp = "TROWEXPAND",
       .operands = {reads("v"), writes("d")},
       .verify = same_elements,
       .touch = [](TileOp& op) { op["v"].touched = {op["d"].touched.rows, kOne}; },
       .cost = CostClass::RowExpand,
       .a2a3 = {.flags = flags_with_v}},
      {.name = "pto.tcolexpand",
       .cpp = "TCOLEXPAND",
       .operands = {reads("v"), writes("d")},
       .verify = same_elements,
       .touch = [](TileOp& op) { op["v"].touched = {kOne, op["d"].touched.cols}; },
       .cost = CostClass::ColExpand},
      {.name = "pto.tgather",
       .cpp = "TGATHER",
       .operands = {{.name = "a", .is_table = true}, reads("indices"), kScratch, writes("d")},
       .attributes = {unsupported("maskPattern"), unsupported("axis"), unsupported("cmpMode"),
                      unsupported("offset")},
       .verify =
           [](const TileOp& op) {
             op.require_integers(op["indices"]);
             op.require_same_size(op["a"], op["d"]);
           },
       .touch =
           [](TileOp& op) {
             op["a"].touched = capacity_of(op["a"]);
             op["indices"].touched = op["d"].touched;
           },
       .cost = CostClass::Gather,
       .a2a3 = {.scratch = gather_scratch, .flags = flags_with_v},
       .default_scratch =
           [](const TileOp& op, const TileType& result, ScratchUse) {
             return std::optional(plain_tile(op["indices"].element(), result.rows, result.cols));
           }},
      {.name = "pto.ttrans",
       .cpp = "TTRANS",
       .operands = {reads("a"), kScratch, writes("d")},
       .verify = same_elements,
       .touch = [](TileOp& op) { op["d"].touched = {op["a"].touched.cols, op["a"].touched.rows}; },
       .cost = CostClass::Transpose,
       .a2a3 = {.scratch = transpose_scratch, .flags = flags_with_v},
       .default_scratch =
           [](const TileOp& op, const TileType&, ScratchUse) {
             const TileOperand& a = op["a"];
             return std::optional(plain_tile(
                 a.element(), round_up(a.tile().cols, kBlockBytes / size_of(a.element())), a.tile().rows));
           }},
      {.name = "pto.tconcat",
       .cpp = "TCONCAT",
       .operands = {{.name = "a", .may_be_empty = true}, {.name = "b", .may_be_empty = true}, writes("d")},
       .verify = same_elements,
       .touch = [](TileOp& op) { op["a"].touched.rows = op["b"].touched.rows = op["d"].touched.rows; },
       .cost = CostClass::Concat,
       .a2a3 = {.flags = flags_with_mte2}},
      fill_pad("pto.tfillpad", "TFILLPAD", InPlace::Allowed),
      fill_pad("pto.tfillpad_inplace", "TFILLPAD_INPLACE", InPlace::Allowed),
      fill_pad("pto.tfillpad_expand", "TFILLPAD_EXPAND", InPlace::Never),
      {.name = "pto.tgetval",
       .cpp = "GetValue",
       .operands = {{.name = "tile", .at_offset = true}, offset("index")},
       .legal = {{{UB}, Pipe::S}},
       .verify = verify_element_read,
       .touch = one_element,
       .cost = CostClass::ScalarAccess,
       .has_result = true,
       .call = CallStyle::Element},
      {.name = "pto.tsetval",
       .cpp = "SetValue",
       .operands = {offset("index"),
                    scalar("s"),
                    {.name = "tile", .role = OperandRole::Destination, .at_offset = true}},
       .legal = {{{UB}, Pipe::S}},
       .touch = one_element,
       .cost = CostClass::ScalarAccess,
       .call = CallStyle::Element},
      {.name = "pto.tprint",
       .cpp = "TPRINT",
       .operands = {reads("a")},
       .attributes = {inert(
           choice("printFormat", {"width8_precision4", "width8_precision2", "width10_precision6"}))},
       .call = CallStyle::Debug},
  };
}

}  // namespace ptolab::ops
