// Products on the cube core: d = a x b, perhaps plus an accumulator or a row of biases.
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {
namespace {

using enum Space;

constexpr BackEnd kCube{.most_side = 4095};  // TMatmul.hpp

void verify_product(const TileOp& op) {
  const TileOperand& a = op["a"];
  const TileOperand& b = op["b"];
  const TileOperand& d = op["d"];
  op.require_same_element(a, b);
  for (const TileOperand& addend : op.sources().subspan(2)) op.require_same_element(addend, d);
  if ((!is_float(a.element()) && a.element() != Element::I8) ||
      d.element() != (is_float(a.element()) ? Element::F32 : Element::I32))
    op.refuse("gives i32 from i8, and f32 from f16, bf16 or f32, but not {} from {}",
              kElementNames[d.element()], kElementNames[a.element()]);
  if (a.tile().cols != b.tile().rows)
    op.refuse("needs as many rows in %{} as %{} has columns: {}, but has {}", op.name_of(b), op.name_of(a),
              a.tile().cols, b.tile().rows);
}

void product_shapes(TileOp& op) {
  op["b"].touched.rows = op["a"].touched.cols;
  op["d"].touched = {op["a"].touched.rows, op["b"].touched.cols};
  if (op.sources().size() == 2) return;
  TileOperand& addend = op["c"];
  addend.touched = op["d"].touched;
  if (addend.def->role != OperandRole::Accumulator) addend.touched.rows = kOne;
}

OpDef product(std::string_view name, std::string_view cpp, std::vector<OperandDef> operands,
              std::vector<Space> spaces) {
  return {.name = name,
          .cpp = cpp,
          .operands = std::move(operands),
          .attributes = {choice("accPhase", {"unspecified", "partial", "final"})},
          .legal = {{std::move(spaces), Pipe::M}},
          .verify = verify_product,
          .touch = product_shapes,
          .cost = CostClass::Matmul,
          .a2a3 = kCube,
          .a5 = kCube,
          .call = CallStyle::Matmul};
}

}  // namespace

Family matmul_ops() {
  const std::vector plain{reads("a"), reads("b"), writes("d")};
  const std::vector<OperandDef> adding{
      {"c", OperandRole::Accumulator, InPlace::Allowed}, reads("a"), reads("b"), writes("d")};
  const std::vector biased{reads("a"), reads("b"), reads("c"), writes("d")};
  return {
      product("pto.tmatmul", "TMATMUL", plain, {L0A, L0B, L0C}),
      product("pto.tmatmul.acc", "TMATMUL_ACC", adding, {L0C, L0A, L0B, L0C}),
      product("pto.tmatmul.bias", "TMATMUL_BIAS", biased, {L0A, L0B, Bias, L0C}),
      product("pto.tgemv", "TGEMV", plain, {L0A, L0B, L0C}),
      product("pto.tgemv.acc", "TGEMV_ACC", adding, {L0C, L0A, L0B, L0C}),
      product("pto.tgemv.bias", "TGEMV_BIAS", biased, {L0A, L0B, Bias, L0C}),
  };
}

}  // namespace ptolab::ops
