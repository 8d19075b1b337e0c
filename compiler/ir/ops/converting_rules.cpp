// What the library asks of conversions and quantising ops.
#include "compiler/ir/ops/converting.h"
#include "compiler/ir/strings.h"

namespace ptolab::ops {
namespace {

using enum Element;

std::vector<Element> a2a3_results(Element from) {
  switch (from) {
    case F32: return {F16, BF16, F32, I16, I32, I64};
    case F16: return {F32, I8, U8, I16, I32};
    case BF16:
    case I64: return {F32, I32};
    case I32: return {F16, F32, I16, I64};
    case I16: return {F16, F32};
    case I8:
    case U8: return {F16};
    default: return {};
  }
}

std::vector<Element> a5_results(Element from) {
  switch (from) {
    case F32: return {F16, BF16, F32, I16, I32, I64, F8E4M3, F8E5M2, HiF8};
    case F16: return {F32, I8, U8, I16, I32, HiF8};
    case BF16: return {F16, F32, I32, F4E2M1x2, F4E1M2x2};
    case I64: return {F32, I32};
    case I32: return {F32, U8, I16, U16, I64};
    case U32: return {U8, I16, U16};
    case I16: return {F16, F32, U8, I32, U32};
    case I8: return {F16, I16, I32};
    case U8: return {F16, U16};
    case F8E4M3:
    case F8E5M2:
    case HiF8: return {F32};
    case F4E2M1x2:
    case F4E1M2x2: return {BF16};
    default: return {};
  }
}

void require_known_pair(Call& call) {
  const Element from = call.element("a");
  const std::vector<Element> results = call.on_a5() ? a5_results(from) : a2a3_results(from);
  if (std::ranges::count(results, call.element("d")) > 0) return;
  std::vector<std::string_view> names;
  for (const Element result : results) names.push_back(kElementNames[result]);
  // On A2/A3 any other pair compiles, and does nothing.
  call.require(false,
               {call.on_a5() ? "npu/a5/TCvt.hpp:2793" : "npu/a2a3/TCvt.hpp:807",
                names.empty() ? "start from another type" : "go by way of one of those"},
               "has no conversion from {} to {}{}{}", kElementNames[from], kElementNames[call.element("d")],
               names.empty() ? "" : ", only to ", names.empty() ? "" : alternatives(names));
}

/// As far as the types state it, and counting the halves of pairs.
void require_one_valid_shape(Call& call, std::string_view source) {
  const TileType& a = call.tile("a");
  const TileType& d = call.tile("d");
  const auto agree = [](int x, int y) { return x < 0 || y < 0 || x == y; };
  const int from = a.valid_cols * numbers_in(call.element("a"));
  const int to = d.valid_cols * numbers_in(call.element("d"));
  const Rule rule{source, "give both one valid shape, or take a subview"};
  call.require(agree(a.valid_rows, d.valid_rows), rule,
               "needs {} with {} valid row(s) like {}, but it has {}", call.name("a"), d.valid_rows,
               call.name("d"), a.valid_rows);
  call.require(agree(from, to), rule, "needs {} with {} valid number(s) in a row like {}, but it has {}",
               call.name("a"), to, call.name("d"), from);
}

void require_plain_rows(Call& call, std::string_view source) {
  for (const std::string_view operand : {"a", "d"})
    call.require_layout(operand, Order::RowMajor, Order::Unboxed, source);
}

/// A5 takes tiles that are valid in all their columns as one run of elements, whatever their layout.
bool is_one_run(const Call& call) {
  const TileType& a = call.tile("a");
  const TileType& d = call.tile("d");
  const auto is_full = [](const TileType& tile) {
    return tile.valid_cols == tile.cols && (tile.cols == 1 || tile.valid_rows == tile.rows);
  };
  return call.on_a5() && is_full(a) && is_full(d) && a.order == d.order && a.box_order == d.box_order &&
         (a.box_order == Order::Unboxed || size_of(call.element("a")) == size_of(call.element("d")));
}

void require_one_type(Call& call, std::string_view source) {
  call.require(*call.op["offset"].type == *call.op["scale"].type, {source, "declare both alike"},
               "needs {} of the type of {}, which is {}, but it is {}", call.name("offset"),
               call.name("scale"), to_string(*call.op["scale"].type), to_string(*call.op["offset"].type));
}

void require_cols(Call& call, std::string_view operand, int64_t cols, std::string_view source) {
  call.require(call.tile(operand).cols == cols, {source, "declare it so, with a smaller valid shape"},
               "needs {} with room for {} columns, but it has room for {}", call.name(operand), cols,
               call.tile(operand).cols);
}

void require_groups_down_columns(Call& call, const MxQuantising& mode) {
  const TileType& a = call.tile("a");
  if (mode.to_fp4) require_cols(call, "d", a.cols / 2, "npu/a5/TQuant.hpp:3219");
  for (const std::string_view operand : {"max", "scaling"})
    require_cols(call, operand, a.cols, "npu/a5/TQuant.hpp:3127");
  if (!mode.interleaves) return require_cols(call, "exp", a.cols, "npu/a5/TQuant.hpp:3111");
  call.require(a.rows % 64 == 0 && call.tile("exp").rows == a.rows / 64,
               {"npu/a5/TQuant.hpp:3398", "declare them so"},
               "needs 64 times as many rows in {} as in {}, but they have {} and {}", call.name("a"),
               call.name("exp"), a.rows, call.tile("exp").rows);
  require_cols(call, "exp", round_up(2 * a.cols, 32), "npu/a5/TQuant.hpp:3399");
}

void require_groups_along_rows(Call& call, const MxQuantising& mode) {
  constexpr std::string_view kPtoas = "PTOAS lib/PTO/IR/PTO.cpp:12413";
  const TileType& a = call.tile("a");
  require_cols(call, "d", a.cols / numbers_in(call.element("d")), kPtoas);
  for (const std::string_view operand : {"max", "scaling"})
    if (const TileType& tile = call.tile(operand); tile.valid_rows > 1)
      call.require(
          tile.cols == tile.valid_cols, {"npu/a5/TQuant.hpp:3330", "make it one row"},
          "writes {} as one run, so it needs room for just its {} valid columns, but has room for {}",
          call.name(operand), tile.valid_cols, tile.cols);
  const TileType& exponents = call.tile("exp");
  if (exponents.rows > 1) {
    call.require(exponents.valid_rows == a.valid_rows, {"npu/a5/TQuant.hpp:3327", "give it room for one row"},
                 "writes {} row(s) of {}, since it has room for several, but {} are valid", a.valid_rows,
                 call.name("exp"), exponents.valid_rows);
    return;
  }
  if (a.valid_rows > 1) require_cols(call, "a", a.valid_cols, kPtoas);
  // The scales are stored in whole vectors, and twice over for a large tile of f32.
  const int size = size_of(call.element("a"));
  const bool doubles =
      size == 4 && a.rows * a.cols > 1024 && a.rows * a.cols % 256 == 0 && a.valid_rows * a.cols % 256 == 0;
  const int64_t bytes =
      round_up(int64_t{a.valid_rows} * a.valid_cols / kScaleGroup * size * (doubles ? 2 : 1), kRepeatBytes);
  call.require(call.op["scaling"].type->tile_bytes() >= bytes, {kPtoas, "give it more columns"},
               "overwrites {} bytes of {}, but it has {}", bytes, call.name("scaling"),
               call.op["scaling"].type->tile_bytes());
  call.require(size == 4 || !mode.rounds_up, {kPtoas, "use ocp, or convert to f32 first"},
               "needs {} of f32 for nv with exponents in one row, but it is of {}", call.name("a"),
               kElementNames[call.element("a")]);
}

}  // namespace

void conversion_rules(Call& call) {
  require_known_pair(call);
  require_one_valid_shape(call, "PTOAS lib/PTO/IR/PTO.cpp:7552");
  if (!is_one_run(call))
    require_plain_rows(call, call.on_a5() ? "npu/a5/TCvt.hpp:2793" : "npu/a2a3/TCvt.hpp:1245");

  const std::string_view from = kElementNames[call.element("a")];
  const std::string_view to = kElementNames[call.element("d")];
  const Rounding stated = stated_rounding(call.op);
  call.require(
      stated != Rounding::Odd || (call.element("a") == F32 && call.element("d") == F16),
      {call.on_a5() ? "npu/a5/TCvt.hpp:2960" : "npu/a2a3/TCvt.hpp:814", "use ODD only from f32 to f16"},
      "ignores the rmode ODD from {} to {}", from, to);
  // A front end writes one of the two nearest modes where the user has chosen none.
  const Rounding used = rounding_of(call.op);
  const std::string_view source = !call.on_a5()               ? "npu/a2a3/TCvt.hpp:794"
                                  : call.element("d") == HiF8 ? "npu/a5/TCvt.hpp:569"
                                                              : "npu/a5/TCvt.hpp:527";
  call.advise(stated <= Rounding::NearestAway || stated == used, {source, "round beforehand"},
              "ignores the rmode {} from {} to {}, and uses {}", kRoundings[stated], from, to,
              kRoundings[used]);
  call.advise(!saturates(*call.op.op) || !is_small_float(call.element("d")) || is_pair(call.element("d")),
              {"npu/a5/TCvt.hpp:2846", "clamp the source with pto.tmins and pto.tmaxs"},
              "does not saturate from {} to {}", from, to);
}

void quantising_rules(Call& call) {
  const bool shifts = has_operand(call.op, "offset");
  call.require_elements("d", {shifts ? U8 : I8},
                        call.on_a5() ? "npu/a5/TQuant.hpp:3229" : "npu/a2a3/TQuant.hpp:29");
  require_one_valid_shape(call, "PTOAS lib/PTO/IR/PTO.cpp:12265");
  require_plain_rows(call, call.on_a5() ? "npu/a5/TQuant.hpp:2539" : "npu/a2a3/TQuant.hpp:37");
  for (const TileOperand& column : call.op.sources().subspan(1))
    call.require(column.tile().order == Order::ColumnMajor || (call.on_a5() && column.tile().rows == 1),
                 {call.on_a5() ? "npu/a5/TQuant.hpp:2537" : "PTOAS lib/PTO/IR/PTO.cpp:12265",
                  "make it a column, with one number for each row"},
                 "needs {} with blayout=col_major, but it has row_major", call.name(column.def->name));
  if (shifts) require_one_type(call, "common/pto_instr.hpp:2614");
  if (call.on_a5() || !has_operand(call.op, "work")) return;
  const TileType& a = call.tile("a");
  const TileType& work = call.tile("work");
  call.require_row_major("work", "npu/a2a3/TQuant.hpp:38");
  call.require(work.rows == a.rows && work.cols == a.cols,
               {"npu/a2a3/TQuant.hpp:53", "declare it like the source"},
               "needs a scratch tile of {} x {}, but {} has {} x {}", a.rows, a.cols, call.name("work"),
               work.rows, work.cols);
}

void dequantising_rules(Call& call) {
  call.require_elements("a", {I8, I16},
                        call.on_a5() ? "npu/a5/TDeQuant.hpp:111" : "npu/a2a3/TDequant.hpp:121");
  require_plain_rows(call, call.on_a5() ? "npu/a5/TDeQuant.hpp:114" : "npu/a2a3/TDequant.hpp:125");
  require_one_type(call, call.on_a5() ? "npu/a5/TDeQuant.hpp:159" : "npu/a2a3/TDequant.hpp:136");
}

void mx_quantising_rules(Call& call) {
  if (!call.require(call.on_a5(), {"npu/a5/TQuant.hpp:3384", "use an A5 chip"}, "does not exist")) return;
  const MxQuantising mode(call.op);
  if (mode.to_fp4) call.require_elements("a", {F16, BF16}, "npu/a5/TQuant.hpp:3276");
  call.require_elements("a", {F16, BF16, F32}, "npu/a5/TQuant.hpp:3272");
  for (const TileOperand& tile : call.op.tiles())
    call.require_layout(tile.def->name, Order::RowMajor, Order::Unboxed, "npu/a5/TQuant.hpp:3165");
  if (mode.down_columns)
    require_groups_down_columns(call, mode);
  else
    require_groups_along_rows(call, mode);
}

}  // namespace ptolab::ops
