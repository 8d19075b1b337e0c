// What the library and ptoas demand of the ops that gather from GM and scatter to it.
#include "compiler/ir/ops/arranging_rules.h"

namespace ptolab::ops::arranging {
namespace {

using enum Element;

/// Where a rule stands for the gather and the scatter of A2/A3, and then for those of A5.
using Sources = std::array<std::string_view, 4>;

bool scatters(const Call& call) { return call.op.def->global_use == GlobalUse::Write; }

std::string_view among(const Call& call, const Sources& sources) {
  return sources[(call.on_a5() ? 2 : 0) + (scatters(call) ? 1 : 0)];
}

constexpr Sources kElements{"npu/a2a3/MGather.hpp:410", "npu/a2a3/MScatter.hpp:401", "npu/a5/MGather.hpp:479",
                            "npu/a5/MScatter.hpp:415"};
constexpr Sources kIndices{"npu/a2a3/MGather.hpp:413", "npu/a2a3/MScatter.hpp:404", "npu/a5/MGather.hpp:484",
                           "npu/a5/MScatter.hpp:420"};
constexpr Sources kLayouts{"npu/a2a3/MGather.hpp:431", "npu/a2a3/MScatter.hpp:422",
                           "PTOAS lib/PTO/IR/PTO.cpp, MGatherOp::verify",
                           "PTOAS lib/PTO/IR/PTO.cpp, MScatterOp::verify"};
constexpr Sources kRowIndices{"npu/a2a3/MGather.hpp:463", "npu/a2a3/MScatter.hpp:459",
                              "npu/a5/MGather.hpp:510", "npu/a5/MScatter.hpp:452"};
constexpr Sources kElementIndices{"npu/a2a3/MGather.hpp:469", "npu/a2a3/MScatter.hpp:465",
                                  "npu/a5/MGather.hpp:521", "npu/a5/MScatter.hpp:466"};
constexpr Sources kRowAddresses{"npu/a2a3/MGather.hpp:137", "npu/a2a3/MScatter.hpp:230",
                                "npu/a5/MGather.hpp:122", "npu/a5/MScatter.hpp:188"};
constexpr Sources kElementAddresses{"npu/a2a3/MGather.hpp:232", "npu/a2a3/MScatter.hpp:337",
                                    "npu/a5/MGather.hpp:164", "npu/a5/MScatter.hpp:265"};

std::string stated(int64_t side) { return side == kDynamic ? "?" : std::to_string(side); }

void require_combination(Call& call) {
  const std::string_view combination = combination_of(*call.op.op);
  if (combination.empty()) return;
  if (!call.on_a5()) {
    call.require(combination == "add",
                 {"npu/a2a3/MScatter.hpp:447", "gather the rows, combine them and scatter them"},
                 "combines only by add, but has {}", combination);
    call.require_elements("data", {I8, I16, I32, F16, BF16, F32}, "npu/a2a3/MScatter.hpp:447");
  } else if (combination == "add") {
    call.require_elements("data", {I32, U32, F16, BF16, F32}, "npu/a5/MScatter.hpp:431");
  } else {
    call.require_elements("data", {I32, U32, F32}, "npu/a5/MScatter.hpp:431");
  }
}

/// A5 compares the sides in the types, of which an open one equals only another open one.
void require_stated_sides(Call& call) {
  const TileType& data = call.tile("data");
  const TileType& indices = call.tile("indices");
  if (data.valid_rows == 0 || data.valid_cols == 0) return;
  const bool by_elements = indexes_elements(*call.op.op);
  const Shape<int> given{indices.valid_rows, indices.valid_cols};
  const Shape<int> wanted = by_elements                           ? Shape{data.valid_rows, data.valid_cols}
                            : indices.order == Order::ColumnMajor ? Shape{data.valid_rows, 1}
                                                                  : Shape{1, data.valid_rows};
  call.require(given == wanted, {among(call, by_elements ? kElementIndices : kRowIndices), "declare it so"},
               "needs {} with valid={}x{} in its type, but it has {}x{}", call.name("indices"),
               stated(wanted.rows), stated(wanted.cols), stated(given.rows), stated(given.cols));
  const int64_t width = call.op["table"].type->shape.back();
  call.require(
      by_elements || width == data.valid_cols,
      {scatters(call) ? "npu/a5/MScatter.hpp:457" : "npu/a5/MGather.hpp:515", "move whole rows of the table"},
      "needs {} with {} columns in its type like the valid ones of {}, but it has {}", call.name("table"),
      stated(data.valid_cols), call.name("data"), stated(width));
}

/// Whether each row of the window is `pitch` bytes after the last.
bool has_pitch(const GlobalRef& table, int64_t pitch) {
  for (const auto& [size, stride] : std::span(table.row_dimensions).first(table.row_rank)) {
    if (size > 1 && stride != pitch) return false;
    pitch = multiply_add(pitch, size);
  }
  return true;
}

void require_addressable(RunningCall& call) {
  const GlobalRef& table = *call.window;
  const int64_t size = size_of(table.element);
  const bool by_elements = indexes_elements(*call.op.op);
  const std::string_view source = among(call, by_elements ? kElementAddresses : kRowAddresses);
  call.require(table.cols == 1 || table.col_stride == size,
               {source, "view the table with a last stride of 1"},
               "needs {} with a stride of 1 along its rows, but it has {}", call.name("table"),
               table.col_stride / size);
  const bool threads = call.on_a5() && call.tile("data").space == Space::UB;
  const int64_t stride = table.row_dimensions[0].stride;
  const int64_t pitch = by_elements ? table.cols * size : threads ? call.valid("data").cols * size : stride;
  call.require(has_pitch(table, pitch), {source, "give it a window of whole rows of a dense tensor"},
               "takes all rows of {} to be {} elements apart, but they are not; the first are {} apart",
               call.name("table"), pitch / size, stride / size);
  call.require(
      by_elements || !threads || table.row_rank == 1 || out_of_range_of(*call.op.op) == OutOfRange::Fault,
      {scatters(call) ? "npu/a5/MScatter.hpp:507" : "npu/a5/MGather.hpp:578",
       "view the table with two sides"},
      "holds the indices against {} rows of {}, but it has {}", table.row_dimensions[0].size,
      call.name("table"), table.rows);
}

}  // namespace

void indexed_types(Call& call) {
  if (call.on_a5())
    require_element_bytes(call, "data", 1, 4, among(call, kElements));
  else
    call.require_elements("data", kCommonElements, among(call, kElements));
  call.require_elements("indices", {I32, U32}, among(call, kIndices));
  call.require(call.form.layout < GlobalLayout::NZ,
               {"PTOAS lib/PTO/IR/PTO.cpp, verifyMGatherMScatterMemOperand", "keep the table in plain rows"},
               "needs {} with the layout nd, but it has {}", call.name("table"),
               kGlobalLayoutSpellings[call.form.layout]);
  if (call.tile("data").space == Space::L1) {
    const std::string_view source = in_library(call, "npu/a2a3/MGather.hpp:388", "npu/a5/MGather.hpp:457");
    call.require_layout("data", Order::ColumnMajor, Order::RowMajor, source);
    call.require(call.tile("data").fractal == 512 && call.tile("data").rows % 16 == 0,
                 {source, "declare it so"},
                 "needs {} with fractal=512 and a multiple of 16 rows, but it has {} and {}",
                 call.name("data"), call.tile("data").fractal, call.tile("data").rows);
    return;
  }
  require_rows(call, {"data"}, among(call, kLayouts));
  require_combination(call);
  if (call.on_a5()) {
    call.require_layout("indices", call.tile("indices").order, Order::Unboxed, among(call, kLayouts));
    return require_stated_sides(call);
  }
  require_rows(call, {"indices"}, scatters(call) ? "npu/a2a3/MScatter.hpp:413" : "npu/a2a3/MGather.hpp:422");
  call.require(
      call.op.op->attributes.find("scatterConflict") == nullptr,
      {"PTOAS lib/PTO/IR/PTO.cpp, MScatterOp::verify", "leave it out: the last of equal indices wins"},
      "takes no scatterConflict, which only A5 has");
}

void indexed_values(RunningCall& call) {
  require_addressable(call);
  if (call.tile("data").space == Space::L1) return;
  if (indexes_elements(*call.op.op)) {
    call.require_same_valid_shape("indices", "data", among(call, kElementIndices));
    return;
  }
  const TileRef& indices = call.valid("indices");
  const int rows = call.valid("data").rows;
  const Shape<int> wanted = indices.layout.column_major ? Shape{rows, 1} : Shape{1, rows};
  call.require(
      Shape{indices.rows, indices.cols} == wanted,
      {among(call, kRowIndices), "give it one index for each row, or say coalesce = #pto<coalesce elem>"},
      "needs {} with a valid shape of {} x {}, but it has {} x {}", call.name("indices"), wanted.rows,
      wanted.cols, indices.rows, indices.cols);
}

}  // namespace ptolab::ops::arranging
