// Arithmetic on each element, with the same element of another tile, a scalar, or its row's or column's
// value.
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {
namespace {

using enum Arithmetic;

/// What an op's line says. `Add` is the cost of any operation of one step.
struct Line {
  std::string_view name;
  std::string_view cpp;
  Arithmetic arithmetic = Add;
  ElementSet elements = kNumbers;
};

/// A2/A3 divides integers in a loop on S.
LibraryFlags division_flags(const TileOp& op) {
  return flags_if(op.def->arithmetic == Div && !is_float(op["d"].element()));
}

OpDef elementwise(const Line& line, CostClass cost, std::vector<OperandDef> operands) {
  return {.name = line.name,
          .cpp = line.cpp,
          .operands = std::move(operands),
          .verify = same_elements,
          .touch = like_destination,
          .cost = cost,
          .arithmetic = line.arithmetic,
          .a2a3 = {.elements = without_bf16(line.elements), .flags = division_flags},
          .a5 = {.elements = line.elements}};
}

OpDef unary(const Line& line, InPlace in_place = InPlace::Allowed) {
  return elementwise(line, CostClass::Unary, {reads("a", in_place), writes("d")});
}

OpDef binary(const Line& line) {
  return elementwise(line, CostClass::Binary,
                     {reads("a", InPlace::Allowed), reads("b", InPlace::Allowed), writes("d")});
}

OpDef with_scalar(const Line& line) {
  OpDef def =
      elementwise(line, CostClass::WithScalar, {reads("a", InPlace::Allowed), scalar("s"), writes("d")});
  def.scalar_may_lead = line.arithmetic == Div;
  return def;
}

OpDef adding_to_destination(const Line& line) {
  return elementwise(line, CostClass::WithScalar,
                     {reads("a", InPlace::Tolerated),
                      scalar("s"),
                      {.name = "d", .role = OperandRole::Destination, .is_updated = true}});
}

OpDef unary_with_scratch(const Line& line) {
  OpDef def = elementwise(line, CostClass::Unary, {reads("a"), kScratch, writes("d")});
  def.a2a3.scratch = one_block;
  return def;
}

bool has_column(const TileOp& op) { return op["v"].tile().order == Order::ColumnMajor; }

OpDef by_row(const Line& line) {
  OpDef def = elementwise(line, CostClass::RowBroadcast,
                          {reads("a", InPlace::Allowed), reads("v"), kScratch, writes("d")});
  // ptoas's own tests carry these, and it reads none of them.
  def.attributes = {inert(integer("src1Col")), inert(flag("src0eqdst")), inert(flag("highPrecision"))};
  def.touch = [](TileOp& op) {
    op["a"].touched = op["d"].touched;
    op["v"].touched.rows = op["d"].touched.rows;
  };
  // A column is spread to one block for each row, eight rows at a time.
  def.a2a3.scratch = [](const TileOp& op, const TileRef&, const TileRef& d) {
    return ScratchUse{has_column(op) ? std::min<int64_t>(round_up(d.rows, 8), 256) * kBlockBytes : 0};
  };
  def.a2a3.hidden_scratch = has_column;
  def.a2a3.flags = nullptr;
  return def;
}

OpDef by_column(const Line& line) {
  OpDef def =
      elementwise(line, CostClass::ColBroadcast, {reads("a", InPlace::Allowed), reads("v"), writes("d")});
  def.touch = [](TileOp& op) {
    op["a"].touched = op["d"].touched;
    op["v"].touched = {kOne, op["d"].touched.cols};
  };
  def.a2a3.flags = nullptr;
  return def;
}

/// A5 has a more precise version of the op. Our values are as precise as the host's either way.
OpDef precise(std::string_view algorithm, OpDef def) {
  def.attributes.push_back(choice("precisionType", {"default", "high_precision"}));
  def.algorithm = algorithm;
  return def;
}

}  // namespace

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
      precise("RsqrtAlgorithm", unary_with_scratch({"pto.trsqrt", "TRSQRT", Rsqrt, kFloats})),

      binary({"pto.tadd", "TADD"}),
      binary({"pto.tsub", "TSUB"}),
      binary({"pto.tmul", "TMUL", Mul}),
      binary({"pto.tmax", "TMAX", Max}),
      binary({"pto.tmin", "TMIN", Max}),
      binary({"pto.tand", "TAND", Add, kIntegers}),
      binary({"pto.tor", "TOR", Add, kIntegers}),
      precise("DivAlgorithm", binary({"pto.tdiv", "TDIV", Div})),

      with_scalar({"pto.tadds", "TADDS"}),
      with_scalar({"pto.tsubs", "TSUBS"}),
      with_scalar({"pto.tmuls", "TMULS", Mul}),
      with_scalar({"pto.tmaxs", "TMAXS", Max}),
      with_scalar({"pto.tmins", "TMINS", Max}),
      with_scalar({"pto.tlrelu", "TLRELU", Mul, kFloats}),
      with_scalar({"pto.tshrs", "TSHRS", Add, kIntegers}),
      adding_to_destination({"pto.taxpy", "TAXPY", Mul, kFloats}),
      precise("DivAlgorithm", with_scalar({"pto.tdivs", "TDIVS", Div})),

      by_row({"pto.trowexpandadd", "TROWEXPANDADD"}),
      by_row({"pto.trowexpandsub", "TROWEXPANDSUB"}),
      by_row({"pto.trowexpandmul", "TROWEXPANDMUL", Mul}),
      by_row({"pto.trowexpandmax", "TROWEXPANDMAX", Max}),
      by_row({"pto.trowexpandmin", "TROWEXPANDMIN", Max}),
      by_row({"pto.trowexpandexpdif", "TROWEXPANDEXPDIF", ExpOfDifference, kFloats}),
      precise("DivAlgorithm", by_row({"pto.trowexpanddiv", "TROWEXPANDDIV", Div})),

      by_column({"pto.tcolexpandadd", "TCOLEXPANDADD"}),
      by_column({"pto.tcolexpandsub", "TCOLEXPANDSUB"}),
      by_column({"pto.tcolexpandmul", "TCOLEXPANDMUL", Mul}),
      by_column({"pto.tcolexpandmax", "TCOLEXPANDMAX", Max}),
      by_column({"pto.tcolexpandmin", "TCOLEXPANDMIN", Max}),
      by_column({"pto.tcolexpandexpdif", "TCOLEXPANDEXPDIF", ExpOfDifference, kFloats}),
      precise("DivAlgorithm", by_column({"pto.tcolexpanddiv", "TCOLEXPANDDIV", Div})),
  };
}

}  // namespace ptolab::ops
