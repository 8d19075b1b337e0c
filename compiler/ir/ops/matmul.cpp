// Products on the cube core: d = a x b, perhaps with MX scales, and plus an accumulator or a row of biases.
#include "compiler/ir/ops/products.h"

namespace ptolab::ops {
namespace {

using enum Space;

constexpr BackEnd kCube{
    .type_rules = product_type_rules, .value_rules = product_value_rules, .most_side = 4095};  // TMatmul.hpp

void verify_product(const TileOp& op) {
  const TileOperand& a = op["a"];
  const TileOperand& b = op["b"];
  const TileOperand& d = op["d"];
  if (!is_small_float(a.element()) || !is_small_float(b.element()) ||
      is_pair(a.element()) != is_pair(b.element()))
    op.require_same_element(a, b);
  if (has_addend(op)) op.require_same_element(op["c"], d);
  if ((!is_float(a.element()) && a.element() != Element::I8) ||
      d.element() != (is_float(a.element()) ? Element::F32 : Element::I32))
    op.refuse("gives i32 from i8, and f32 from floats, but not {} from {}", kElementNames[d.element()],
              kElementNames[a.element()]);
  if (has_scales(op) &&
      !(is_float(a.element()) && is_float(op["a_scale"].element()) && is_float(op["b_scale"].element())))
    op.refuse("needs floats for its operands and their scales");
  if (a.tile().cols != b.tile().rows && a.tile().valid_cols != b.tile().valid_rows)
    op.refuse("needs as many rows in %{} as %{} has columns: {}, but has {}", op.name_of(b), op.name_of(a),
              a.tile().cols, b.tile().rows);
}

void product_shapes(TileOp& op) {
  Shape<TouchedSide>& a = op["a"].touched;
  Shape<TouchedSide>& b = op["b"].touched;
  if (is_gemv(op)) a.rows = smaller(a.rows, kOne);
  if (is_gemv(op) && !has_scales(op)) a.cols = b.rows;
  b.rows = a.cols;
  op["d"].touched = {a.rows, b.cols};
  if (has_scales(op)) {
    op["a_scale"].touched.rows = a.rows;
    op["b_scale"].touched.cols = b.cols;
  }
  if (!has_addend(op)) return;
  TileOperand& addend = op["c"];
  addend.touched = op["d"].touched;
  if (addend.def->role != OperandRole::Accumulator) addend.touched.rows = kOne;
}

enum class Addend : uint8_t { None, Accumulator, Bias };

OpDef product(std::string_view name, std::string_view cpp, Addend addend) {
  OpDef def{.name = name,
            .cpp = cpp,
            .operands = {reads("a"), reads("b"), writes("d")},
            .attributes = {choice("accPhase", {"unspecified", "partial", "final"})},
            .legal = {{{L0A, L0B, L0C}, Pipe::M}},
            .verify = verify_product,
            .touch = product_shapes,
            .cost = CostClass::Matmul,
            .a2a3 = kCube,
            .a5 = kCube,
            .call = CallStyle::Matmul};
  if (cpp.ends_with("_MX")) {
    def.operands = {reads("a"), reads("a_scale"), reads("b"), reads("b_scale"), writes("d")};
    // Which part of `scaling` a tile is in depends on its type, and is left to the rules.
    def.legal.clear();
    for (const Space left : {LeftScale, RightScale, Scaling})
      for (const Space right : {RightScale, LeftScale, Scaling})
        def.legal.push_back({{L0A, left, L0B, right, L0C}, Pipe::M});
    def.cost_is_assumed = true;
  }
  if (addend == Addend::Bias) def.operands.insert(def.operands.end() - 1, reads("c"));
  if (addend == Addend::Accumulator)
    def.operands.insert(def.operands.begin(), {"c", OperandRole::Accumulator, InPlace::Allowed});
  for (OpVariant& variant : def.legal) {
    if (addend == Addend::Bias) variant.spaces.insert(variant.spaces.end() - 1, Bias);
    if (addend == Addend::Accumulator) variant.spaces.insert(variant.spaces.begin(), L0C);
  }
  return def;
}

/// On A5 the placing of tiles carries it out, and removes it.
OpDef scale_binding() {
  OpDef def{.name = "pto.tget_scale_addr",
            .cpp = "TGET_SCALE_ADDR",
            .operands = {reads("a"), writes("scale")},
            .legal = {},
            .touch = [](TileOp& op) { op["scale"].touched = {{0}, {0}}; },
            .a2a3 = {.type_rules = [](Call& call) {
              call.require(false, {"npu/a5/TGetScaleAddr.hpp:22", "use an A5 chip"}, "does not exist");
            }}};
  for (const Space data : {L0A, L0B})
    for (const Space scales : {data == L0A ? LeftScale : RightScale, Scaling})
      def.legal.push_back({{data, scales}, Pipe::S});
  return def;
}

}  // namespace

Family matmul_ops() {
  return {
      product("pto.tmatmul", "TMATMUL", Addend::None),
      product("pto.tmatmul.acc", "TMATMUL_ACC", Addend::Accumulator),
      product("pto.tmatmul.bias", "TMATMUL_BIAS", Addend::Bias),
      product("pto.tgemv", "TGEMV", Addend::None),
      product("pto.tgemv.acc", "TGEMV_ACC", Addend::Accumulator),
      product("pto.tgemv.bias", "TGEMV_BIAS", Addend::Bias),
      product("pto.tmatmul.mx", "TMATMUL_MX", Addend::None),
      product("pto.tmatmul.mx.acc", "TMATMUL_MX", Addend::Accumulator),
      product("pto.tmatmul.mx.bias", "TMATMUL_MX", Addend::Bias),
      product("pto.tgemv.mx", "TGEMV_MX", Addend::None),
      product("pto.tgemv.mx.acc", "TGEMV_MX", Addend::Accumulator),
      product("pto.tgemv.mx.bias", "TGEMV_MX", Addend::Bias),
      scale_binding(),
  };
}

}  // namespace ptolab::ops
