// Ops that fill a tile, or move its elements to other places, without arithmetic on them.
#include "compiler/ir/ops/arranging_rules.h"

namespace ptolab::ops {
namespace {

using namespace arranging;
using enum Space;

// TTrans.hpp: whole boxes are turned into the scratch. Other results are copied one element at a time.
ScratchUse transpose_scratch(const TileOp&, const TileRef& source, const TileRef& destination) {
  const int64_t size = size_of(source.element);
  const int64_t box_rows = size == 1 ? 32 : 16;
  if (destination.leading % box_rows != 0) return {};
  return {round_up(source.cols * size, kBlockBytes) * round_up(source.rows, box_rows), 0,
          "npu/a2a3/TTrans.hpp:245"};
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
  return with_rules({.name = name,
                     .cpp = cpp,
                     .operands = {{.name = "a", .in_place = in_place, .may_be_empty = true}, writes("d")},
                     .attributes = {choice("padValue", {"zero", "max", "min"})},
                     .legal = {{{UB}, Pipe::V}, {{L1}, Pipe::MTE2}},
                     .verify = verify_padding,
                     .touch = [](TileOp& op) { op["d"].touched = whole_tile(op["d"]); },
                     .cost = CostClass::FillPad,
                     .a2a3 = {.flags = [](const TileOp& op) { return flags_if(op["d"].tile().space == UB); }},
                     .call = CallStyle::FillPad},
                    fill_pad_types);
}

OpDef only_in_place(OpDef def) {
  def.a2a3.value_rules = def.a5.value_rules = [](RunningCall& call) {
    const int64_t from = call.valid("a").address_of(0, 0);
    const int64_t to = call.valid("d").address_of(0, 0);
    call.require(from == to,
                 {call.on_a5() ? "npu/a5/TFillPad.hpp:75" : "npu/a2a3/TFillPad.hpp:227", "use pto.tfillpad"},
                 "copies nothing, so it needs {} at byte {} like {}, but it is at {}", call.name("d"), from,
                 call.name("a"), to);
  };
  return def;
}

void one_element(TileOp& op) { op["tile"].touched = {kOne, kOne}; }

void verify_element_read(const TileOp& op) {
  const Type& result = op.function->type_of(op.op->results.at(0));
  if (result != Type::scalar(op["tile"].element()))
    op.refuse("gives {}, but its result is {}", kElementNames[op["tile"].element()], to_string(result));
}

OpDef counted_concat() {
  return {.name = "pto.tconcatidx",
          .cpp = "TCONCAT",
          .operands = {looks_up("a"), looks_up("b"), reads("a_bytes"), reads("b_bytes"), writes("d")},
          .verify =
              [](const TileOp& op) {
                for (const std::string_view part : {"a", "b"}) op.require_same_element(op[part], op["d"]);
                for (const std::string_view counts : {"a_bytes", "b_bytes"}) op.require_integers(op[counts]);
              },
          .touch =
              [](TileOp& op) {
                const TouchedSide rows = op["d"].touched.rows;
                for (const std::string_view part : {"a", "b"})
                  op[part].touched = {rows, whole_tile(op[part]).cols};
                op["a_bytes"].touched = op["b_bytes"].touched = {rows, kOne};
              },
          .cost = CostClass::Concat,
          .a2a3 = {.flags = flags_with_mte2}};
}

void require_either(const TileOp& op, std::string_view attribute, int64_t usual, int64_t other) {
  const int64_t given = op.op->attributes.integer(attribute, op.op->location).value_or(usual);
  if (given != usual && given != other)
    op.refuse("needs {} = {} or {}, but has {}", attribute, usual, other, given);
}

OpDef triangle() {
  return {.name = "pto.ttri",
          .cpp = "TTRI",
          .operands = {scalar("diagonal"), writes("d")},
          .attributes = {inside_ins(integer("upperOrLower"))},
          .verify =
              [](const TileOp& op) {
                op.require_integers(op["diagonal"]);
                require_either(op, "upperOrLower", 0, 1);
              },
          // Like a choice, it takes two instructions and two barriers for each row.
          .cost = CostClass::Select,
          .call = CallStyle::Triangle};
}

OpDef random_bits() {
  return {.name = "pto.trandom",
          .cpp = "TRANDOM",
          .operands = {scalar("key0"), scalar("key1"), scalar("counter0"), scalar("counter1"),
                       scalar("counter2"), scalar("counter3"), writes("d")},
          .attributes = {inside_ins(integer("rounds"))},
          .verify =
              [](const TileOp& op) {
                for (const TileOperand& word : op.scalars())
                  if (word.element() != Element::I32 && word.element() != Element::U32)
                    op.refuse("needs an i32 for %{}, but has {}", op.name_of(word),
                              kElementNames[word.element()]);
                require_either(op, "rounds", 10, 7);
              },
          .cost = CostClass::Fill,
          .a2a3 = {.elements = kIntegers},
          .a5 = {.elements = kIntegers},
          .call = CallStyle::Random};
}

/// Only a debug build prints, so a print takes no time and leaves GM alone.
OpDef print() {
  return {.name = "pto.tprint",
          .cpp = "TPRINT",
          .operands = {reads("a")},
          .attributes = {inert(
              choice("printFormat", {"width8_precision4", "width8_precision2", "width10_precision6"}))},
          .call = CallStyle::Debug};
}

OpDef print_through_global() {
  OpDef def = print();
  def.operands.push_back({"staging", OperandRole::Window});
  def.legal = {{{UB}, Pipe::V}, {{L1}, Pipe::MTE1}, {{L0C}, Pipe::FIX}};
  def.verify = [](const TileOp& op) { op.require_same_element(op["staging"], op["a"]); };
  def.form = "staged";
  def.is_form = [](const Op& op, const Function&) { return op.operands.size() > 1; };
  return def;
}

OpDef print_window() {
  OpDef def = print();
  def.operands = {{"a", OperandRole::Window}};
  def.legal = {{{UB}, Pipe::S}};
  def.form = "window";
  def.is_form = [](const Op& op, const Function& function) {
    return !op.operands.empty() && function.type_of(op.operands[0]).kind == TypeKind::Window;
  };
  return def;
}

}  // namespace

Family rearranging_ops() {
  return {
      with_rules({.name = "pto.texpands",
                  .cpp = "TEXPANDS",
                  .operands = {scalar("s"), writes("d")},
                  .legal = {{{UB}, Pipe::V}, {{L1}, Pipe::MTE2}},
                  .cost = CostClass::Fill},
                 fill_types, fill_values),
      with_rules({.name = "pto.tci",
                  .cpp = "TCI",
                  .operands = {scalar("start"), kScratch, writes("d")},
                  .attributes = {flag("descending")},
                  .legal = {{.spaces = {UB}, .pipe = Pipe::V, .only_on = Arch::A2A3, .needs_scratch = true},
                            {{UB}, Pipe::S}},
                  .touch = [](TileOp& op) { op["d"].touched.rows.most = 1; },
                  .cost = CostClass::Iota,
                  .a2a3 = {.elements = kIntegers,
                           .scratch =
                               [](const TileOp&, const TileRef&, const TileRef& d) {
                                 return ScratchUse{size_of(d.element) == 4 ? 768 : 1792, 0,
                                                   "npu/a2a3/TCI.hpp:258"};
                               }},
                  .a5 = {.elements = kIntegers},
                  .call = CallStyle::Iota},
                 iota_types),
      with_rules({.name = "pto.trowexpand",
                  .cpp = "TROWEXPAND",
                  .operands = {reads("v"), writes("d")},
                  .verify = same_elements,
                  .touch = [](TileOp& op) { op["v"].touched = {op["d"].touched.rows, kOne}; },
                  .cost = CostClass::RowExpand,
                  .a2a3 = {.flags = flags_with_v}},
                 row_expand_types, row_expand_values),
      with_rules({.name = "pto.tcolexpand",
                  .cpp = "TCOLEXPAND",
                  .operands = {reads("v"), writes("d")},
                  .verify = same_elements,
                  .touch = [](TileOp& op) { op["v"].touched = {kOne, op["d"].touched.cols}; },
                  .cost = CostClass::ColExpand},
                 col_expand_types),
      with_rules({.name = "pto.ttrans",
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
                            a.element(), round_up(a.tile().cols, kBlockBytes / size_of(a.element())),
                            a.tile().rows));
                      }},
                 transpose_types),
      with_rules(
          {.name = "pto.tconcat",
           .cpp = "TCONCAT",
           .operands = {{.name = "a", .may_be_empty = true},
                        {.name = "b", .may_be_empty = true},
                        writes("d")},
           .verify = same_elements,
           .touch = [](TileOp& op) { op["a"].touched.rows = op["b"].touched.rows = op["d"].touched.rows; },
           .cost = CostClass::Concat,
           .a2a3 = {.flags = flags_with_mte2}},
          concat_types, concat_values),
      with_rules(assumed(counted_concat()), counted_concat_types),
      with_rules(assumed(triangle()), triangle_types),
      // Each of ten rounds takes eight instructions for four registers, and a few more interleave them.
      with_rules(assumed(random_bits(), 22), random_types),
      fill_pad("pto.tfillpad", "TFILLPAD", InPlace::Allowed),
      only_in_place(fill_pad("pto.tfillpad_inplace", "TFILLPAD_INPLACE", InPlace::Allowed)),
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
      with_rules(print(), print_types),
      with_rules(print_through_global(), print_types),
      print_window(),
  };
}

}  // namespace ptolab::ops
