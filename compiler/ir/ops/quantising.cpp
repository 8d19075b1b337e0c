// Quantising to bytes with a scale for each row or, in MX formats, for each 32 numbers, and the way back.
#include "compiler/ir/ops/converting.h"

namespace ptolab::ops {
namespace {

using enum Element;

void require_f32(const TileOp& op, const TileOperand& operand) {
  if (operand.element() != F32)
    op.refuse("needs f32 for %{}, but has {}", op.name_of(operand), kElementNames[operand.element()]);
}

bool is_byte(Element element) { return element == I8 || element == U8; }

void verify_quantising(const TileOp& op) {
  const std::string_view type = op.op->attributes.word("quant_type");
  if (type.empty()) op.refuse("needs a quant_type");
  if ((type == "INT8_ASYM") != has_operand(op, "offset"))
    op.refuse("takes {} offset tile for {}", type == "INT8_ASYM" ? "an" : "no", type);
  for (const TileOperand& tile : op.tiles())
    if (&tile != &op.main()) require_f32(op, tile);
  if (!is_byte(op["d"].element()))
    op.refuse("needs i8 or ui8 for %{}, but has {}", op.name_of(op["d"]), kElementNames[op["d"].element()]);
}

void quantising_shapes(TileOp& op) {
  const Shape<TouchedSide> all = op["a"].touched;
  for (TileOperand& operand : op.operands) {
    if (operand.def->role != OperandRole::Source || &operand == &op["a"])
      operand.touched = op.arch == Arch::A5 && operand.def->may_be_empty ? Shape<TouchedSide>{{0}, {0}} : all;
    else if (operand.tile().rows == 1)
      operand.touched = {kOne, all.rows};
    else
      operand.touched = {all.rows, kOne};
  }
}

/// The scratch tile stands in outs(...), after the result, which alone is of bytes.
bool has_work_tile(const Op& op, const Function& function) {
  return op.operands.size() > 3 && size_of(function.type_of(op.operands.end()[-2]).element) == 1;
}

template <bool kShifts, bool kWorks>
OpDef quantising(std::string_view form) {
  OpDef def{.name = "pto.tquant",
            .cpp = "TQUANT",
            .operands = {reads("a", InPlace::Tolerated), reads("scale")},
            .attributes = {choice("quant_type", {"INT8_SYM", "INT8_ASYM"})},
            .verify = verify_quantising,
            .touch = quantising_shapes,
            .cost = CostClass::Convert,
            .a2a3 = {.type_rules = quantising_rules},
            .a5 = {.type_rules = quantising_rules},
            .call = CallStyle::Quantise,
            .form = form,
            .is_form = [](const Op& op, const Function& function) {
              return has_work_tile(op, function) == kWorks && op.operands.size() == 3U + kShifts + kWorks;
            }};
  if (kShifts) def.operands.push_back(reads("offset"));
  def.operands.push_back(writes("d"));
  // Only A2/A3 writes these two.
  if (kWorks)
    def.operands.push_back({.name = "work", .role = OperandRole::Destination, .may_be_empty = true});
  def.operands.push_back(
      {.name = "spoilt", .role = OperandRole::Destination, .may_be_empty = true, .repeats_first = true});
  return assumed(std::move(def), kShifts ? 5 : 4);
}

void verify_dequantising(const TileOp& op) {
  op.require_integers(op["a"]);
  for (const TileOperand& tile : op.tiles().subspan(1)) require_f32(op, tile);
}

void verify_mx_quantising(const TileOp& op) {
  const MxQuantising mode(op);
  const TileOperand& a = op["a"];
  if (op.op->attributes.word("quant_type").empty()) op.refuse("needs a quant_type");
  if (mode.interleaves && !mode.down_columns) op.refuse("interleaves only the exponents of grpAxis axis0");
  if (!is_float(a.element()) || is_small_float(a.element()))
    op.refuse("needs f16, bf16 or f32 for %{}, but has {}", op.name_of(a), kElementNames[a.element()]);
  op.require_same_element(op["max"], a);
  op.require_same_element(op["scaling"], a);
  const auto require_codes = [&](const TileOperand& tile, Element of) {
    if (tile.element() != of && (is_pair(of) || !is_byte(tile.element())))
      op.refuse("needs {}{} for %{}, but has {}", is_pair(of) ? "" : "i8, ui8 or ", kElementNames[of],
                op.name_of(tile), kElementNames[tile.element()]);
  };
  require_codes(op["d"], mode.to_fp4 ? F4E2M1x2 : F8E4M3);
  require_codes(op["exp"], F8E8M0);

  const int rows = a.tile().valid_rows;
  const int cols = a.tile().valid_cols;
  if (rows == kDynamic || cols == kDynamic)
    op.refuse("needs a fixed valid shape in the type of %{}", op.name_of(a));
  if (const int unit = kScaleGroup * (mode.interleaves ? 2 : 1);
      (mode.down_columns ? rows : cols) % unit != 0)
    op.refuse("needs a multiple of {} valid {} in %{}, but has {}", unit,
              mode.down_columns ? "rows" : "columns", op.name_of(a), mode.down_columns ? rows : cols);
  if (mode.to_fp4 && cols % 2 != 0)
    op.refuse("needs whole pairs, but %{} has {} valid columns", op.name_of(a), cols);
  const auto require_shape = [&](const TileOperand& operand, Shape<int> shape, bool or_one_row) {
    const Shape<int> given{operand.tile().valid_rows, operand.tile().valid_cols};
    if (given != shape && !(or_one_row && given.rows == 1 && given.cols == int64_t{shape.rows} * shape.cols))
      op.refuse("needs %{} with a valid shape of {} x {}{}, but it has {} x {}", op.name_of(operand),
                shape.rows, shape.cols, or_one_row ? " or as many in one row" : "", given.rows, given.cols);
  };
  require_shape(op["d"], {rows, cols / numbers_in(op["d"].element())}, false);
  const Shape<int> groups =
      mode.down_columns ? Shape<int>{rows / kScaleGroup, cols} : Shape<int>{rows, cols / kScaleGroup};
  require_shape(op["exp"], mode.interleaves ? Shape<int>{groups.rows / 2, 2 * cols} : groups,
                !mode.down_columns);
  require_shape(op["max"], groups, !mode.down_columns);
  require_shape(op["scaling"], groups, !mode.down_columns);
}

}  // namespace

Family quantising_ops() {
  return {
      quantising<false, false>(""),
      quantising<true, false>("offset"),
      quantising<false, true>("scratch"),
      quantising<true, true>("offset-scratch"),
      assumed({.name = "pto.tdequant",
               .cpp = "TDEQUANT",
               .operands = {reads("a"), reads("scale"), reads("offset"), writes("d")},
               .verify = verify_dequantising,
               .touch =
                   [](TileOp& op) {
                     op["a"].touched = op["d"].touched;
                     op["scale"].touched = op["offset"].touched = {op["d"].touched.rows, kOne};
                   },
               .cost = CostClass::Convert,
               .a2a3 = {.type_rules = dequantising_rules, .flags = flags_with_v},
               .a5 = {.type_rules = dequantising_rules}},
              3),
      assumed({.name = "pto.tquant.mx",
               .cpp = "TQUANT",
               .operands = {reads("a"), writes("d"), writes("exp"), writes("max"), writes("scaling")},
               .attributes = {choice("quant_type", {"MXFP8", "MXFP4_E2M1"}),
                              choice("quantScaleAlg", {"ocp", "nv"}), choice("grpAxis", {"axis0", "axis1"}),
                              flag("interleave"), unsupported("storeMode")},
               .verify = verify_mx_quantising,
               .touch =
                   [](TileOp& op) {
                     for (TileOperand& tile : op.operands)
                       tile.touched = {{tile.tile().valid_rows}, {tile.tile().valid_cols}};
                   },
               .cost = CostClass::Convert,
               .a2a3 = {.type_rules = mx_quantising_rules},
               .a5 = {.type_rules = mx_quantising_rules},
               .call = CallStyle::Quantise},
              3),
  };
}

}  // namespace ptolab::ops
