// What the library and the cube core ask of a product. The pitches that it shares with other ops are followed
// in sim/interpreter/pitches.cpp.
#include "compiler/ir/ops/products.h"

namespace ptolab::ops {
namespace {

using enum Element;

void require_operand_types(Call& call) {
  if (has_scales(call.op)) {
    for (const std::string_view operand : {"a", "b"})
      call.require_elements(operand, {F8E4M3, F8E5M2, F4E2M1x2, F4E1M2x2}, "npu/a5/TMatmul.hpp:113");
    return;
  }
  constexpr std::string_view kSource = "npu/a5/TMatmul.hpp:151";
  for (const std::string_view operand : {"a", "b"}) {
    call.require(!is_pair(call.element(operand)), {kSource, "use the op's .mx form, with scales"},
                 "needs numbers of 8 bits or more, but {} is of {}", call.name(operand),
                 kElementNames[call.element(operand)]);
    call.require_elements(operand, {I8, F16, BF16, F32, F8E4M3, F8E5M2, HiF8}, kSource);
  }
  if (call.element("a") == HiF8 || call.element("b") == HiF8) call.require_same_element("b", "a", kSource);
}

void require_scale_types(Call& call) {
  const int k = call.tile("a").cols * numbers_in(call.element("a"));
  call.require(k % 64 == 0, {"npu/a5/TMatmul.hpp:114", "make the tiles longer, and fill the rest with zeros"},
               "needs room for a multiple of 64 numbers in each row of {}, but it has room for {}",
               call.name("a"), k);
  for (const bool left : {true, false}) {
    const std::string_view name = left ? "a_scale" : "b_scale";
    const TileType& tile = call.tile(name);
    const int groups = left ? tile.cols : tile.rows;
    call.require(groups <= round_up(k, 64) / kScaleGroup,
                 {"PTOAS lib/PTO/IR/PTO.cpp:6006", "give it one scale for each 32 numbers along k"},
                 "needs {} with {} {}, but it has {}", call.name(name), ceil_div(k, kScaleGroup),
                 left ? "columns" : "rows", groups);
  }
  for (const bool left : {true, false}) {
    const std::string_view name = left ? "a_scale" : "b_scale";
    const std::string_view source = left ? "common/pto_tile.hpp:1749" : "common/pto_tile.hpp:1759";
    const Order order = left ? Order::RowMajor : Order::ColumnMajor;
    call.require(
        call.element(name) == F8E8M0, {"PTOAS lib/PTO/Transforms/PTOToEmitC.cpp:719", "declare it so"},
        "needs {} of !pto.f8E8M0, but it is of {}", call.name(name), kElementNames[call.element(name)]);
    call.require_layout(name, order, order, source);
    call.require(call.tile(name).fractal == kScaleFractal, {source, "declare it so"},
                 "needs {} with fractal=32, but it has {}", call.name(name), call.tile(name).fractal);
  }
}

void require_a5_layouts(Call& call) {
  const std::string_view source = has_scales(call.op) ? "npu/a5/TMatmul.hpp:118" : "npu/a5/TMatmul.hpp:162";
  // The target decides the order of a left tile's boxes.
  call.require_layout("a", call.tile("a").order, Order::RowMajor, source);
  call.require_layout("b", Order::RowMajor, Order::ColumnMajor, source);
  call.require_layout("d", Order::ColumnMajor, Order::RowMajor, source);
}

void require_single_row(Call& call, std::string_view operand) {
  const int rows = call.tile(operand).valid_rows;
  call.require(rows == kDynamic || rows == 1, {"PTOAS lib/PTO/IR/PTO.cpp:5895", "use pto.tmatmul for more"},
               "needs {} with 1 valid row, but it has {}", call.name(operand), rows);
}

void require_scales(RunningCall& call, std::string_view name, std::string_view operand, int64_t k) {
  const TileRef& scales = call.valid(name);
  if (!holds_scales(scales.space)) return;
  const int groups = operand == "a" ? scales.cols : scales.rows;
  call.require(groups >= ceil_div(k, kScaleGroup),
               {"npu/a5/TMatmul.hpp:72", "give it one scale for each 32 numbers along k"},
               "needs {} valid scale(s) along k in {}, but it has {}", ceil_div(k, kScaleGroup),
               call.name(name), groups);
  const int64_t wanted = call.valid(operand).address_of(0, 0) / kScaleAddressRatio;
  call.require(
      scales.address_of(0, 0) == wanted,
      {"npu/a5/TMatmul.hpp:282", "give each operand its own scale tile, bound by pto.tget_scale_addr"},
      "reads the scales of {} at a sixteenth of its address, which is {}, but {} is at {}",
      call.name(operand), wanted, call.name(name), scales.address_of(0, 0));
}

}  // namespace

void product_type_rules(Call& call) {
  const TileOp& op = call.op;
  if (has_scales(op) &&
      !call.require(call.on_a5(), {"npu/a5/TMatmul.hpp:272", "use an A5 chip"}, "does not exist"))
    return;
  if (call.on_a5()) {
    require_operand_types(call);
    if (has_scales(op)) require_scale_types(call);
    require_a5_layouts(call);
  }
  if (is_gemv(op)) {
    require_single_row(call, "a");
    require_single_row(call, "d");
  }
  if (!has_addend(op) || op["c"].def->role == OperandRole::Accumulator) return;
  call.require(call.tile("c").rows == 1,
               {call.on_a5() ? "npu/a5/TMatmul.hpp:215" : "npu/a2a3/TMatmul.hpp:195", "declare it so"},
               "needs {} with 1 row, but it has {}", call.name("c"), call.tile("c").rows);
  if (call.on_a5()) call.require_row_major("c", "npu/a5/TMatmul.hpp:215");
}

void product_value_rules(RunningCall& call) {
  const TileOp& op = call.op;
  const TileRef& a = call.valid("a");
  const TileRef& b = call.valid("b");
  const TileRef& d = call.valid("d");
  const int64_t m = is_gemv(op) ? 1 : a.rows;
  const int64_t k = int64_t{is_gemv(op) && !has_scales(op) ? b.rows : a.cols} * numbers_in(a.element);
  const int64_t n = b.cols;
  for (const auto& [side, size] : {std::pair{"m", m}, {"k", k}, {"n", n}})
    call.require(size <= op.back_end().most_side,
                 {call.on_a5() ? "npu/a5/TMatmul.hpp:131" : "npu/a2a3/TMatmul.hpp:101", "split the product"},
                 "needs {} of at most {}, but it is {}", side, op.back_end().most_side, size);

  // A window that starts at the top may still be read back at the multiply's pitch.
  call.require(d.row == 0 || n <= kBoxSide,
               {call.on_a5() ? "npu/a5/TMatmul.hpp:41" : "npu/a2a3/TMatmul.hpp:52",
                "multiply into a tile of its own, or into a window of whole columns"},
               "packs its result with a pitch of {} rows, but {} is a window at row {} of a tile with {}",
               round_up(m, kBoxSide), call.name("d"), d.row, d.leading);
  if (has_scales(op)) {
    require_scales(call, "a_scale", "a", k);
    require_scales(call, "b_scale", "b", k);
  }
  // On A2/A3 the checker reports this as an overlap.
  if (call.on_a5() && has_addend(op) && op["c"].def->role == OperandRole::Accumulator)
    call.require(call.valid("c").address_of(0, 0) == d.address_of(0, 0),
                 {"npu/a5/TMatmul.hpp:196", "use one tile for both"},
                 "adds to what {} holds, at byte {} of L0C, but its accumulator {} is at byte {}",
                 call.name("d"), d.address_of(0, 0), call.name("c"), call.valid("c").address_of(0, 0));
}

}  // namespace ptolab::ops
