// What the library asks of comparisons and choices.
#include "compiler/ir/ops/arithmetic.h"

namespace ptolab::ops {
namespace {

constexpr Rule kOneType{"common/pto_instr.hpp:1714", "copy it into such a tile first"};

/// The library goes by the rows of the data, and takes a bit of the mask for each column.
void require_room_in_mask(RunningCall& call, std::string_view data, std::string_view source) {
  const HeldTile& mask = call.held("mask");
  const int64_t room = bytes_of(mask.valid, mask.storage.cols - mask.valid.col);
  const int cols = call.valid(data).cols;
  call.require(ceil_div(cols, 8) <= room, {source, "widen the mask"},
               "needs {} bytes in each row of {} for {} columns, but it has {}", ceil_div(cols, 8),
               call.name("mask"), cols, room);
  const int64_t valid = bytes_of(mask.valid, mask.valid.cols);
  call.advise(ceil_div(cols, 8) <= valid, {source, "make them valid"},
              "uses {} bytes in each row of {}, but only {} are valid, and the checker follows only those",
              ceil_div(cols, 8), call.name("mask"), valid);
}

}  // namespace

void comparison_types(Call& call) {
  const bool of_tiles = call.op.scalars().empty();
  require_asserted_elements(call, "a");
  const std::string_view rows_at = call.on_a5() ? std::string_view(asserted_of(call).layout_at)
                                   : of_tiles   ? "npu/a2a3/TCmp.hpp:92"
                                                : "npu/a2a3/TCmps.hpp:88";
  for (const TileOperand& tile : call.op.tiles()) require_plain(call, tile.def->name, rows_at);
  if (call.on_a5()) return;
  call.require_elements("mask", {Element::I8, Element::U8}, rows_at);
  call.require(is_float(call.element("a")) || comparison_of(*call.op.op) <= Comparison::Ne,
               {of_tiles ? "npu/a2a3/TCmp.hpp:27" : "npu/a2a3/TCmps.hpp:53",
                "convert to f32 first, or compare with the result of pto.tmax for equality"},
               "compares i32 only by eq or ne, and would compute eq, but its cmpMode is {}",
               call.op.op->attributes.word("cmpMode"));
}

void comparison_values(RunningCall& call) {
  const bool of_tiles = call.op.scalars().empty();
  require_room_in_mask(call, "a",
                       call.on_a5() ? (of_tiles ? "npu/a5/TCmp.hpp:83" : "npu/a5/TCmps.hpp:254")
                       : of_tiles   ? "npu/a2a3/TCmp.hpp:92"
                                    : "npu/a2a3/TCmps.hpp:88");
  if (!of_tiles) return;
  advise_same_shape(call, "b", "a");
  const TileRef& a = call.valid("a");
  const TileRef& b = call.valid("b");
  // It reads half of each source with the other's pitch.
  if (call.on_a5() && size_of(a.element) == 4 && a.rows > 1)
    call.require(a.leading == b.leading, {"npu/a5/TCmp.hpp:120", "give both one shape"},
                 "needs the rows of {} to be {} bytes apart like those of {}, but they are {}",
                 call.name("b"), bytes_of(a, a.leading), call.name("a"), bytes_of(b, b.leading));
}

void choice_types(Call& call) {
  require_asserted_elements(call, "d");
  if (call.op.scalars().empty())
    for (const std::string_view source : {"a", "b"})
      if (call.tile(source) != call.tile("d"))
        call.require(false, kOneType, "needs {} of the type of {}, which is {}, but it is {}",
                     call.name(source), call.name("d"), to_string(*call.op["d"].type),
                     to_string(*call.op[source].type));
  for (const TileOperand& tile : call.op.tiles())
    require_plain(call, tile.def->name, asserted_of(call).layout_at);
}

void choice_values(RunningCall& call) {
  const bool of_tiles = call.op.scalars().empty();
  require_room_in_mask(call, "d",
                       call.on_a5() ? (of_tiles ? "npu/a5/TSel.hpp:108" : "npu/a5/TSels.hpp:116")
                       : of_tiles   ? "npu/a2a3/TSel.hpp:50"
                                    : "npu/a2a3/TSels.hpp:42");
  advise_same_shape(call, "a", "d");
  // In C++ a subview of several rows has the width of its parent.
  const TileRef& d = call.valid("d");
  if (of_tiles && call.tile("d").rows > 1)
    for (const std::string_view source : {"a", "b"})
      call.require(call.valid(source).leading == d.leading, kOneType,
                   "needs the rows of {} to be {} bytes apart like those of {}, but they are {}",
                   call.name(source), bytes_of(d, d.leading), call.name("d"),
                   bytes_of(d, call.valid(source).leading));
}

}  // namespace ptolab::ops
