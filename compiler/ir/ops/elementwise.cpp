// Arithmetic on each element, with the same element of other tiles or with a scalar.
#include "compiler/ir/ops/arithmetic.h"

namespace ptolab::ops {
namespace {

using enum Arithmetic;

/// A2/A3 divides integers, shifts by a tile and finishes a power in a loop on S.
LibraryFlags scalar_loop_flags(const TileOp& op) {
  const Arithmetic arithmetic = op.def->arithmetic;
  return flags_if(arithmetic == Shift || arithmetic == Power ||
                  (arithmetic == Div && !is_float(op["d"].element())));
}

OpDef simple(const Line& line, CostClass cost, std::vector<OperandDef> operands) {
  OpDef def = with_rules(elementwise(line, cost, std::move(operands)), elementwise_types, elementwise_values);
  def.a2a3.flags = scalar_loop_flags;
  return def;
}

OpDef typed_by(void (*rules)(Call&), OpDef def) {
  def.a2a3.type_rules = def.a5.type_rules = rules;
  return def;
}

OpDef unary(const Line& line, InPlace in_place = InPlace::Allowed) {
  return simple(line, CostClass::Unary, {reads("a", in_place), writes("d")});
}

OpDef binary(const Line& line) {
  return simple(line, CostClass::Binary,
                {reads("a", InPlace::Allowed), reads("b", InPlace::Allowed), writes("d")});
}

OpDef with_scalar(const Line& line) {
  OpDef def = simple(line, CostClass::WithScalar, {reads("a", InPlace::Allowed), scalar("s"), writes("d")});
  def.scalar_may_lead = line.arithmetic == Div;
  return def;
}

OpDef scalar_arithmetic(const Line& line) { return typed_by(scalar_arithmetic_types, with_scalar(line)); }

OpDef shift_left() {
  return with_rules(with_scalar({"pto.tshls", "TSHLS", Add, kIntegers}), elementwise_types,
                    shift_left_values);
}

OpDef axpy() {
  OpDef def = simple({"pto.taxpy", "TAXPY", Mul, kFloats}, CostClass::WithScalar,
                     {reads("a", InPlace::Tolerated),
                      scalar("s"),
                      {.name = "d", .role = OperandRole::Destination, .is_updated = true}});
  def.verify = [](const TileOp& op) {
    if (op["a"].element() != Element::F16 || op["d"].element() != Element::F32) same_elements(op);
  };
  return def;
}

OpDef rsqrt() {
  OpDef def = simple({"pto.trsqrt", "TRSQRT", Rsqrt, kFloats}, CostClass::Unary,
                     {reads("a", InPlace::InStep), kScratch, writes("d")});
  def.a2a3.scratch = [](const TileOp&, const TileRef&, const TileRef&) {
    return ScratchUse{kBlockBytes, 0, "npu/a2a3/TUnaryOp.hpp:317"};
  };
  return typed_by(rsqrt_types, def);
}

OpDef rectified_sum() {
  OpDef def = binary({"pto.taddrelu", "TADD"});
  def.call = CallStyle::Rectified;
  return assumed(def, 2);
}

/// a + b + c or a - b + c, where b is a tile or a scalar.
OpDef of_three(const Line& line, OperandDef second) {
  return assumed(simple(line, CostClass::Binary,
                        {reads("a", InPlace::InStep), second, reads("c", InPlace::InStep), writes("d")}),
                 2);
}

/// A2/A3 takes several steps, and reads the sources again once it has written the destination. A5 takes one
/// pass, so the rules, and not the definition, keep the tiles apart.
OpDef composite(const Line& line, bool has_scalar) {
  OpDef def = simple(
      line, has_scalar ? CostClass::WithScalar : CostClass::Binary,
      {reads("a", InPlace::InStep), has_scalar ? scalar("s") : reads("b", InPlace::InStep), writes("d")});
  def.a2a3.value_rules = composite_values;
  return assumed(def);
}
constexpr bool kTile = false;
constexpr bool kScalar = true;

/// The library wants a scratch tile even where it uses none.
std::optional<Type> scratch_for_call(const TileOp& op, const TileType& result, ScratchUse use) {
  const Element element = op.def->arithmetic == Prelu ? Element::U8 : op["d"].element();
  if (use.rows == 0 || op.def->arithmetic == Prelu) {
    // The last row of a remainder's scratch is a whole repeat.
    const int64_t bytes = use.bytes + (op.def->arithmetic == Remainder && use.bytes > 0 ? kRepeatBytes : 0);
    return plain_tile(element, std::max<int64_t>(use.rows, 1),
                      std::max<int64_t>(bytes / size_of(element), 1));
  }
  Type like_result{TypeKind::Tile, element, result};
  if (result.valid_rows == kDynamic || result.valid_cols == kDynamic) {
    like_result.tile.valid_rows = result.rows;
    like_result.tile.valid_cols = result.cols;
  }
  return like_result;
}

OpDef with_scratch(OpDef def, decltype(BackEnd::scratch) use, void (*type_rules)(Call&)) {
  def.operands.insert(def.operands.end() - 1, kScratch);
  def.a2a3.scratch = use;
  def.default_scratch = scratch_for_call;
  return typed_by(type_rules, def);
}

OpDef exclusive_or(std::string_view name, std::string_view cpp, bool has_scalar) {
  const auto use = [](const TileOp& op, const TileRef&, const TileRef& d) {
    return ScratchUse{bytes_of(d, d.cols), d.rows,
                      op.scalars().empty() ? "npu/a2a3/TXor.hpp:54" : "npu/a2a3/TBitwiseSOp.hpp:130"};
  };
  return with_scratch(composite({name, cpp, Xor, kIntegers}, has_scalar), use, xor_types);
}

OpDef prelu() {
  // A mask, and below it a block for the choice.
  const auto use = [](const TileOp&, const TileRef&, const TileRef& d) {
    return ScratchUse{round_up(ceil_div(d.cols, 8), kBlockBytes), d.rows + 1, "npu/a2a3/TPrelu.hpp:60"};
  };
  return with_scratch(composite({"pto.tprelu", "TPRELU", Prelu, kFloats}, kTile), use, prelu_types);
}

OpDef floored_remainder(std::string_view name, std::string_view cpp, bool has_scalar) {
  // A row of quotients, and after it a mask.
  const auto use = [](const TileOp& op, const TileRef&, const TileRef& d) {
    if (!op.scalars().empty()) return ScratchUse{bytes_of(d, d.cols), 0, "npu/a2a3/TRemS.hpp:170"};
    return ScratchUse{bytes_of(d, d.leading + ceil_div(d.leading, 64) * 2), 0, "npu/a2a3/TRem.hpp:196"};
  };
  OpDef def = with_scratch(composite({name, cpp, Remainder}, has_scalar), use, remainder_types);
  if (!has_scalar) def.a2a3.value_rules = remainder_values;
  return def;
}

OpDef power(std::string_view name, std::string_view cpp, bool has_scalar) {
  const auto use = [](const TileOp&, const TileRef&, const TileRef& d) {
    return is_float(d.element) ? ScratchUse{bytes_of(d, d.cols), d.rows, "npu/a2a3/TPow.hpp:166"}
                               : ScratchUse{};
  };
  return precise("PowAlgorithm", with_scratch(composite({name, cpp, Power}, has_scalar), use, power_types));
}

}  // namespace

OpDef elementwise(const Line& line, CostClass cost, std::vector<OperandDef> operands) {
  return {.name = line.name,
          .cpp = line.cpp,
          .operands = std::move(operands),
          .verify = same_elements,
          .touch = like_destination,
          .cost = cost,
          .arithmetic = line.arithmetic,
          .a2a3 = {.elements = line.elements},
          .a5 = {.elements = line.elements}};
}

OpDef precise(std::string_view algorithm, OpDef def) {
  def.attributes.push_back(choice("precisionType", {"default", "high_precision"}));
  def.algorithm = algorithm;
  return def;
}

Family elementwise_ops() {
  return {
      unary({"pto.tabs", "TABS"}),
      unary({"pto.tneg", "TNEG"}),
      unary({"pto.trelu", "TRELU", Max}),
      unary({"pto.tnot", "TNOT", Add, kIntegers}),
      precise("ExpAlgorithm", unary({"pto.texp", "TEXP", Exp, kFloats})),
      precise("LogAlgorithm", unary({"pto.tlog", "TLOG", Log, kFloats})),
      precise("SqrtAlgorithm", unary({"pto.tsqrt", "TSQRT", Sqrt, kFloats})),
      precise("RecipAlgorithm", unary({"pto.trecip", "TRECIP", Div}, InPlace::Never)),
      precise("RsqrtAlgorithm", rsqrt()),

      binary({"pto.tadd", "TADD"}),
      binary({"pto.tsub", "TSUB"}),
      binary({"pto.tmul", "TMUL", Mul}),
      binary({"pto.tmax", "TMAX", Max}),
      binary({"pto.tmin", "TMIN", Max}),
      binary({"pto.tand", "TAND", Add, kIntegers}),
      binary({"pto.tor", "TOR", Add, kIntegers}),
      precise("DivAlgorithm", binary({"pto.tdiv", "TDIV", Div})),
      assumed(binary({"pto.tshl", "TSHL", Shift, kIntegers})),
      assumed(binary({"pto.tshr", "TSHR", Shift, kIntegers})),
      rectified_sum(),
      exclusive_or("pto.txor", "TXOR", kTile),
      prelu(),
      precise("FmodAlgorithm", composite({"pto.tfmod", "TFMOD", Fmod}, kTile)),
      precise("RemAlgorithm", floored_remainder("pto.trem", "TREM", kTile)),
      power("pto.tpow", "TPOW", kTile),

      scalar_arithmetic({"pto.tadds", "TADDS"}),
      scalar_arithmetic({"pto.tsubs", "TSUBS"}),
      scalar_arithmetic({"pto.tmuls", "TMULS", Mul}),
      scalar_arithmetic({"pto.tmaxs", "TMAXS", Max}),
      scalar_arithmetic({"pto.tmins", "TMINS", Max}),
      with_scalar({"pto.tlrelu", "TLRELU", Mul, kFloats}),
      shift_left(),
      with_scalar({"pto.tshrs", "TSHRS", Add, kIntegers}),
      axpy(),
      precise("DivAlgorithm", scalar_arithmetic({"pto.tdivs", "TDIVS", Div})),
      composite({"pto.tands", "TANDS", Bitwise, kIntegers}, kScalar),
      composite({"pto.tors", "TORS", Bitwise, kIntegers}, kScalar),
      exclusive_or("pto.txors", "TXORS", kScalar),
      composite({"pto.tfmods", "TFMODS", Fmod}, kScalar),
      floored_remainder("pto.trems", "TREMS", kScalar),
      power("pto.tpows", "TPOWS", kScalar),

      of_three({"pto.taddc", "TADDC"}, reads("b", InPlace::InStep)),
      of_three({"pto.tsubc", "TSUBC"}, reads("b", InPlace::InStep)),
      of_three({"pto.taddsc", "TADDSC"}, scalar("s")),
      of_three({"pto.tsubsc", "TSUBSC"}, scalar("s")),
  };
}

}  // namespace ptolab::ops
