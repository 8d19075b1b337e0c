// What the library asks of the partial ops.
#include "compiler/ir/ops/arithmetic.h"

namespace ptolab::ops {

void partial_values(RunningCall& call) {
  const TileRef& a = call.valid("a");
  const TileRef& b = call.valid("b");
  const TileRef& d = call.valid("d");
  const std::string& own = asserted_of(call).shape_at;
  const std::string_view source = own.empty() ? "npu/a5/TPartBinOps.hpp:155" : std::string_view(own);
  const auto covers = [&](const TileRef& whole, const TileRef& part) {
    return same_shape(whole, d) && part.rows <= d.rows && part.cols <= d.cols;
  };
  call.require(
      covers(a, b) || covers(b, a), {source, "give the result the valid shape of the larger source"},
      "needs one source valid over {} x {} like {} and the other over no more, but they are over {} x {} "
      "and {} x {}",
      d.rows, d.cols, call.name("d"), a.rows, a.cols, b.rows, b.cols);
  for (const TileOperand& tile : call.op.tiles()) require_plain(call, tile.def->name, source);
  // It first copies all of the wider source.
  if (!call.on_a5() && a.cols != b.cols)
    require_apart(
        call, "d", a.cols < b.cols ? "a" : "b",
        call.op.destinations().size() == 1 ? "npu/a2a3/TPartOp.hpp:175" : "npu/a2a3/TPartArgOp.hpp:133");
}

void partial_place_types(Call& call) {
  using enum Element;
  require_asserted_elements(call, "d");
  const std::string_view source =
      call.on_a5() ? "npu/a5/TPartArgBinOps.hpp:206" : "npu/a2a3/TPartArgOp.hpp:190";
  if (call.element("d") == F32)
    call.require_elements("di", {I32, U32}, source);
  else
    call.require_elements("di", {I16, I32, U16, U32}, source);
}

void partial_place_values(RunningCall& call) {
  const std::string_view source =
      call.on_a5() ? "npu/a5/TPartArgBinOps.hpp:218" : "npu/a2a3/TPartArgOp.hpp:207";
  call.require_same_valid_shape("ai", "a", source);
  call.require_same_valid_shape("bi", "b", source);
  call.require_same_valid_shape("di", "d", source);
  partial_values(call);
  if (call.on_a5()) return;
  const TileRef& a = call.valid("a");
  const TileRef& b = call.valid("b");
  if (a.cols != b.cols)
    require_apart(call, "di", a.cols < b.cols ? "ai" : "bi", "npu/a2a3/TPartArgOp.hpp:135");
  // It steps by a repeat of values, but chooses only a repeat of indices.
  constexpr int64_t kIndexLanes = kRepeatBytes / 4;
  if (size_of(a.element) != size_of(call.element("di")) && !a.empty() && !b.empty())
    call.require(std::min(a.cols, b.cols) <= kIndexLanes,
                 {"npu/a2a3/TPartArgOp.hpp:58", "use 16-bit indices, or f32 values"},
                 "compares at most {} columns of f16 with 32-bit indices, but has {}", kIndexLanes,
                 std::min(a.cols, b.cols));
}

}  // namespace ptolab::ops
