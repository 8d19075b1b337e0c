// What the library and ptoas ask of the elementwise ops.
#include "compiler/ir/ops/arithmetic.h"

namespace ptolab::ops {
namespace {

using enum Element;

constexpr int64_t kMostRepeats = 255;

std::string_view name_of(const TileOperand& operand) { return operand.def->name; }

void require_in_library(Call& call) {
  if (!asserted_of(call).elements.empty()) return;
  if (call.op.def->call == CallStyle::Rectified)
    call.require(false, {"PTOAS lib/PTO/IR/PTO.cpp:6323, TAddReluOp::verify", "write pto.tadd and pto.tmaxs"},
                 "does not exist, for only A2/A3 has it");
  else
    call.require(false, {"pto-isa include/README.md:40", "write it as two ops"},
                 "does not exist, for the library has {} only in its CPU mode", call.op.def->cpp);
}

/// The library computes these rightly, so our own C++ works.
void advise_of_ptoas_elements(Call& call) {
  const std::string_view op = call.op.def->name;
  const Element element = call.element("d");
  const auto refuses = [&](bool refused, std::string_view source) {
    call.advise(!refused, {source, "use another type if ptoas is to compile it"}, "of {} is refused by ptoas",
                kElementNames[element]);
  };
  if (is_float(element)) return;
  refuses(op == "pto.tabs", "PTOAS lib/PTO/IR/PTO.cpp:4586, TAbsOp::verify");
  refuses(op == "pto.trecip", "PTOAS lib/PTO/IR/PTO.cpp:12854, TRecipOp::verify");
  if (call.on_a5()) return;
  refuses(op == "pto.tnot" && size_of(element) != 2, "PTOAS lib/PTO/IR/PTO.cpp:11520, TNotOp::verify");
  refuses((op == "pto.tands" || op == "pto.tors") && size_of(element) == 4,
          "PTOAS lib/PTO/IR/PTO.cpp:6745, TAndSOp::verify");
  refuses(op == "pto.txors" && size_of(element) == 4, "PTOAS lib/PTO/IR/PTO.cpp:15828, TXorSOp::verify");
}

bool is_plain(const TileRef& tile) { return !tile.layout.column_major && !tile.layout.boxed(); }

/// Whether the library takes the tile's valid elements for one run, and they are one.
bool is_one_run(const RunningCall& call, std::string_view operand) {
  const TileRef& valid = call.valid(operand);
  const TileType& tile = call.tile(operand);
  return tile.valid_cols == tile.cols && valid.region().count == 1 &&
         valid.region().run == bytes_of(valid, int64_t{valid.rows} * valid.cols);
}

/// The library walks rows, whatever the layout. Any other layout works only as one run of elements.
void require_walkable(RunningCall& call) {
  const TileRef& d = call.valid("d");
  const auto tiles = call.op.tiles();
  if (std::ranges::all_of(tiles,
                          [&](const TileOperand& tile) { return is_plain(call.valid(name_of(tile))); }))
    return;
  for (const TileOperand& tile : tiles) {
    const TileRef& valid = call.valid(name_of(tile));
    const bool alike = valid.layout == d.layout || d.rows == 1 || d.cols == 1;
    call.require(
        (d.rows == 1 && d.cols == 1) || (alike && same_shape(valid, d) && is_one_run(call, name_of(tile))),
        {call.on_a5() ? "npu/a5/TBinSOp.hpp:290" : "npu/a2a3/TBinSOp.hpp:188",
         "make the tiles row-major, or see a column as a row with pto.treshape"},
        "needs row-major tiles, or tiles of one layout whose types say that all columns are valid and "
        "whose valid elements have no gaps, but {} is not such a tile",
        call.name(name_of(tile)));
  }
}

/// A2/A3 takes each of a few long rows of whole repeats in one instruction.
void require_row_fits_repeats(RunningCall& call) {
  const TileRef& d = call.valid("d");
  const int64_t bytes = bytes_of(d, d.cols);
  if (call.on_a5() || d.rows == 1 || d.cols == d.leading || bytes % kRepeatBytes != 0 || !is_plain(d) ||
      call.op.library_flags() != LibraryFlags::None)
    return;
  const CostClass cost = call.op.def->cost;
  call.require(bytes / kRepeatBytes <= kMostRepeats,
               {cost == CostClass::Binary  ? "npu/a2a3/TBinOp.hpp:79"
                : cost == CostClass::Unary ? "npu/a2a3/TUnaryOp.hpp:63"
                                           : "npu/a2a3/TBinSOp.hpp:62",
                "take one row at a time"},
               "counts at most {} repeats of 256 bytes in a row that is not wholly valid, but {} has {}",
               kMostRepeats, call.name("d"), bytes / kRepeatBytes);
}

bool differs(int side, int other) { return side != kDynamic && other != kDynamic && side != other; }
bool is_less(int side, int64_t other) { return side != kDynamic && other != kDynamic && side < other; }

}  // namespace

void require_asserted_elements(Call& call, std::string_view operand) {
  const Asserted& asserted = asserted_of(call);
  call.require_elements(operand, asserted.elements, asserted.elements_at);
}

void advise_same_shape(RunningCall& call, std::string_view operand, std::string_view like) {
  const TileRef& given = call.valid(operand);
  const TileRef& wanted = call.valid(like);
  if (same_shape(given, wanted)) return;
  const Asserted& asserted = asserted_of(call);
  const Rule rule{asserted.shape_at, "give both one valid shape"};
  if (asserted.skips_other_shapes)
    call.require(false, rule, "does nothing unless {} is valid over {} x {} like {}, but it is over {} x {}",
                 call.name(operand), wanted.rows, wanted.cols, call.name(like), given.rows, given.cols);
  else if (!asserted.shape_at.empty())
    call.advise(false, rule,
                "reads {} x {} elements of {}, which is valid over {} x {}; a debug build stops there",
                wanted.rows, wanted.cols, call.name(operand), given.rows, given.cols);
}

void require_apart(RunningCall& call, std::string_view written, std::string_view read,
                   std::string_view source) {
  const int64_t start = call.valid(written).address_of(0, 0);
  if (!call.valid(read).empty() && start == call.valid(read).address_of(0, 0))
    call.require(
        false, {source, "give the result a tile of its own"},
        "needs {} apart from {}, which it reads again after writing, but both start at byte {} of UB",
        call.name(written), call.name(read), start);
}

void require_fillable(RunningCall& call, std::string_view operand) {
  const TileRef& valid = call.valid(operand);
  if (valid.space == Space::UB && is_plain(valid) && valid.rows > 1 &&
      call.tile(operand).valid_cols == valid.cols && valid.cols != valid.leading)
    call.require(
        false, {"npu/a2a3/TExpandS.hpp:61", "give its type valid=?x?"},
        "fills {} as one run, so its type must state all {} columns as valid or none, but it states {}",
        call.name(operand), valid.leading, valid.cols);
}

void require_scratch_if_precise(Call& call, std::string_view source) {
  // Only ptoas wants one on A5, and it never sees C++.
  if (call.on_a5() && call.op.op->location.origin != nullptr) return;
  call.require(!is_precise(call.op) || call.op.scratch() != nullptr, {source, "add one to ins(...)"},
               "needs a scratch tile for high_precision, but has none");
}

void elementwise_types(Call& call) {
  require_in_library(call);
  require_asserted_elements(call, "d");
  if (const std::string& source = asserted_of(call).layout_at; !source.empty())
    for (const TileOperand& tile : call.op.tiles()) call.require_row_major(name_of(tile), source);
  advise_of_ptoas_elements(call);
}

void elementwise_values(RunningCall& call) {
  for (const TileOperand& source : call.op.sources()) advise_same_shape(call, name_of(source), "d");
  require_walkable(call);
  require_row_fits_repeats(call);
}

void scalar_arithmetic_types(Call& call) {
  elementwise_types(call);
  const TileType& a = call.tile("a");
  const TileType& d = call.tile("d");
  const Rule rule{"PTOAS lib/PTO/IR/PTO.cpp:5631, verifyArithmeticScalarTileOpWithArchDispatch",
                  "give both one valid shape"};
  call.require(!is_less(a.valid_rows, d.valid_rows), rule,
               "needs {} with {} valid row(s) like {}, but it has {}", call.name("a"), d.valid_rows,
               call.name("d"), a.valid_rows);
  call.require(!is_less(a.valid_cols, d.valid_cols), rule,
               "needs {} with {} valid column(s) like {}, but it has {}", call.name("a"), d.valid_cols,
               call.name("d"), a.valid_cols);
}

void rsqrt_types(Call& call) {
  elementwise_types(call);
  require_scratch_if_precise(call, "PTOAS lib/PTO/IR/PTO.cpp:14973, TRsqrtOp::verify");
}

void shift_left_values(RunningCall& call) {
  elementwise_values(call);
  if (call.op["s"].type->is_integer())
    call.require(call.integer("s") >= 0, {"PTOAS lib/PTO/IR/PTO.cpp:11383, TShlSOp::verify", "use pto.tshrs"},
                 "needs a count of at least 0, but has {}", call.integer("s"));
}

void xor_types(Call& call) {
  elementwise_types(call);
  if (!has_a2_scratch(call)) return;
  call.require_same_element("tmp", "d", asserted_of(call).elements_at);
  call.require_row_major("tmp", asserted_of(call).layout_at);
}

void prelu_types(Call& call) {
  elementwise_types(call);
  if (!has_a2_scratch(call)) return;
  call.require_elements("tmp", {U8}, "npu/a2a3/TPrelu.hpp:28");
  call.require_row_major("tmp", asserted_of(call).layout_at);
  const int cols = call.tile("d").valid_cols;
  call.require(cols == kDynamic || !is_less(call.tile("tmp").valid_cols, ceil_div(cols, 8)),
               {"PTOAS lib/PTO/IR/PTO.cpp:11950, TPReluOp::verify", "give it a valid bit for each column"},
               "needs {} with {} valid column(s), but it has {}", call.name("tmp"), ceil_div(cols, 8),
               call.tile("tmp").valid_cols);
}

void remainder_types(Call& call) {
  elementwise_types(call);
  if (!has_a2_scratch(call)) return;
  const std::string_view source = call.op.scalars().empty()
                                      ? "PTOAS lib/PTO/IR/PTO.cpp:12903, TRemOp::verify"
                                      : "PTOAS lib/PTO/IR/PTO.cpp:13001, TRemSOp::verify";
  call.require_same_element("tmp", "d", source);
  call.require(call.tile("tmp").valid_rows != 0, {source, "make all of it valid"},
               "needs {} with a valid row, but it has none", call.name("tmp"));
}

void power_types(Call& call) {
  const Rule of_ptoas{"PTOAS lib/PTO/IR/PTO.cpp:13135, TPowOp::verify", "leave it out"};
  if (is_precise(call.op)) {
    call.require(call.on_a5(), of_ptoas, "has only the default precisionType, but is given high_precision");
    call.require_elements("d", {F16, BF16, F32}, "npu/a5/TPow.hpp:628");
    for (const TileOperand& tile : call.op.tiles())
      call.require_row_major(name_of(tile), "npu/a5/TPow.hpp:601");
  } else {
    elementwise_types(call);
  }
  if (call.op.scratch() == nullptr) return;
  call.require(is_float(call.element("d")), of_ptoas, "takes no scratch tile for integers, but has {}",
               call.name("tmp"));
  const TileType& tmp = call.tile("tmp");
  const TileType& d = call.tile("d");
  call.require(!differs(tmp.valid_rows, d.valid_rows) && !differs(tmp.valid_cols, d.valid_cols),
               {of_ptoas.source, "give both one valid shape"},
               "needs {} valid over {} x {} like {}, but it is over {} x {}", call.name("tmp"), d.valid_rows,
               d.valid_cols, call.name("d"), tmp.valid_rows, tmp.valid_cols);
}

void composite_values(RunningCall& call) {
  for (const TileOperand& source : call.op.sources()) advise_same_shape(call, name_of(source), "d");
  require_walkable(call);
  const Arithmetic arithmetic = call.op.def->arithmetic;
  const bool has_scalar = !call.op.scalars().empty();
  const auto apart = [&](std::string_view with_tile, std::string_view with_scalar = {}) {
    for (const TileOperand& source : call.op.sources())
      require_apart(call, "d", name_of(source), has_scalar ? with_scalar : with_tile);
  };
  // The scalar is first spread over the result.
  if (has_scalar && (arithmetic == Arithmetic::Bitwise || arithmetic == Arithmetic::Xor))
    require_fillable(call, "d");
  switch (arithmetic) {
    case Arithmetic::Bitwise: return apart({}, "npu/a2a3/TBitwiseSOp.hpp:102");
    case Arithmetic::Fmod: return apart("npu/a2a3/TFmod.hpp:32", "npu/a2a3/TFmodS.hpp:33");
    case Arithmetic::Remainder: return apart("npu/a2a3/TRem.hpp:39", "npu/a2a3/TRemS.hpp:40");
    case Arithmetic::Prelu: return require_apart(call, "d", "a", "npu/a2a3/TPrelu.hpp:54");
    case Arithmetic::Power:
      if (is_float(call.element("d"))) apart("npu/a2a3/TPow.hpp:171", "npu/a2a3/TPow.hpp:209");
      return;
    default: break;
  }
  // The scratch tile's own valid shape says how much of `a | b` is kept.
  if (call.op.scratch() != nullptr) {
    if (has_scalar) require_fillable(call, "tmp");
    const TileRef& tmp = call.valid("tmp");
    const TileRef& d = call.valid("d");
    call.require(tmp.rows >= d.rows && tmp.cols >= d.cols,
                 {asserted_of(call).elements_at, "give both one valid shape"},
                 "needs {} valid over {} x {} like {}, but it is over {} x {}", call.name("tmp"), d.rows,
                 d.cols, call.name("d"), tmp.rows, tmp.cols);
  }
  apart("npu/a2a3/TXor.hpp:43", "npu/a2a3/TBitwiseSOp.hpp:126");
}

void remainder_values(RunningCall& call) {
  composite_values(call);
  const TileRef& d = call.valid("d");
  call.advise(is_float(d.element), {"npu/a2a3/TRem.hpp:101", "do not read it again"},
              "of integers leaves {} converted to f32, which the simulated values do not show",
              call.name("b"));
  if (call.op.scratch() == nullptr) return;
  const int64_t written = bytes_of(d, d.leading) + (is_float(d.element) ? kRepeatBytes : bytes_of(d, d.cols));
  const int64_t room = call.op["tmp"].type->tile_bytes();
  call.advise(room >= written, {"npu/a2a3/TRem.hpp:51", "give it a scratch tile of that size"},
              "asks for less, but fills {} bytes from the start of {}, which has {}", written,
              call.name("tmp"), room);
}

}  // namespace ptolab::ops
