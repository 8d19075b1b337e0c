// What the library and ptoas demand of the ops that gather and scatter within UB.
#include "compiler/ir/ops/arranging_rules.h"

namespace ptolab::ops::arranging {
namespace {

using enum Element;

constexpr std::string_view kPtoasGather = "PTOAS lib/PTO/IR/PTO.cpp, TGatherOp::verify";

void require_full_width(Call& call, std::string_view operand) {
  const TileType& tile = call.tile(operand);
  call.require(tile.valid_cols == tile.cols || tile.valid_cols == kDynamic,
               {kPtoasGather, "declare it as wide as its valid columns"},
               "needs all {} columns of {} valid, but {} are", tile.cols, call.name(operand),
               tile.valid_cols);
}

/// The library takes the tile for one run of bytes.
void require_dense(RunningCall& call, std::string_view operand, int rows, int cols, std::string_view source) {
  const int pitch = call.valid(operand).leading;
  call.require(rows == 1 || pitch == cols,
               {source, "use a tile of just that width, and no subview of a wider one"},
               "writes rows of {} elements one after the other, but those of {} are {} apart", cols,
               call.name(operand), pitch);
}

/// `spread` has a whole period for each place of `packed`.
void require_periods(RunningCall& call, std::string_view spread, std::string_view packed,
                     std::string_view source) {
  const MaskPattern pattern = mask_pattern_of(*call.op.op);
  const TileRef& narrow = call.valid(packed);
  const TileRef& wide = call.valid(spread);
  const int rows = narrow.rows * (pattern.of_rows ? pattern.period : 1);
  const int cols = narrow.cols * (pattern.of_rows ? 1 : pattern.period);
  call.require(wide.rows == rows && wide.cols == cols, {source, "give it that valid shape"},
               "needs {} with a valid shape of {} x {} for the {} x {} of {}, but it has {} x {}",
               call.name(spread), rows, cols, narrow.rows, narrow.cols, call.name(packed), wide.rows,
               wide.cols);
}

void require_scattered_element(Call& call, std::string_view a2a3, std::string_view a5) {
  if (!call.on_a5() || size_of(call.element("d")) != 8)
    call.require_elements("d", kCommonElements, in_library(call, a2a3, a5));
}

}  // namespace

void gather_types(Call& call) {
  call.require_same_element("a", "d", in_library(call, "npu/a2a3/TGather.hpp:24", "npu/a5/TGather.hpp:32"));
  if (call.on_a5()) {
    // With wider data, the library reads the indices as 32-bit ones whatever they are.
    require_element_bytes(call, "indices", size_of(call.element("d")) >= 4 ? 4 : 2, 4,
                          "npu/a5/TGather.hpp:26");
  } else {
    require_element_bytes(call, "d", 2, 4, "npu/a2a3/TGather.hpp:20");
    require_element_bytes(call, "indices", 4, 4, "npu/a2a3/TGather.hpp:23");
    if (call.require(call.op.scratch() != nullptr, {kPtoasGather, "add one of the indices' type to ins(...)"},
                     "needs a scratch tile, but has none"))
      call.require_same_element("tmp", "indices", "npu/a2a3/TGather.hpp:27");
  }
  require_rows(call, {"indices", "d"}, in_library(call, "npu/a2a3/TGather.hpp:63", "npu/a5/TGather.hpp:38"));
  require_full_width(call, "d");
  require_full_width(call, "indices");
}

void pattern_gather_types(Call& call) {
  if (!call.on_a5()) require_element_bytes(call, "a", 2, 4, "npu/a2a3/TGather.hpp:144");
  require_rows(call, {"a", "d"}, in_library(call, "npu/a2a3/TGather.hpp:147", "npu/a5/TGather.hpp:329"));
  require_full_width(call, "d");
  const MaskPattern pattern = mask_pattern_of(*call.op.op);
  call.require(
      !pattern.of_rows || pattern.period == 1,
      {in_library(call, "npu/a2a3/TGather.hpp:125", "npu/a5/TGather.hpp:337"),
       "load those rows with a stride, or gather them by indices"},
      "with the axis \"col\" should write 1 row for each {} of {}, but the library writes one for each, "
      "beyond both tiles",
      pattern.period, call.name("a"));
}

void pattern_gather_values(RunningCall& call) {
  require_periods(call, "a", "d", kPtoasGather);
  require_dense(call, "d", call.valid("d").rows, call.valid("d").cols,
                in_library(call, "npu/a2a3/TGather.hpp:151", kPtoasGather));
}

void matches_types(Call& call) {
  call.require_elements("d", {I32, U32},
                        in_library(call, "npu/a2a3/TGather.hpp:306", "npu/a5/TGather.hpp:956"));
  call.require_same_element("counts", "d", kPtoasGather);
  if (call.on_a5())
    call.require_elements("a", {I16, U16, I32, U32, F16, F32}, kPtoasGather);
  else if (call.op.op->attributes.word("cmpMode") == "gt")
    call.require_elements("a", {F16, F32}, "npu/a2a3/TGather.hpp:309");
  else
    call.require_elements("a", {I32, F16, F32}, "npu/a2a3/TGather.hpp:309");
  call.require_same_element("threshold", "a", kPtoasGather);
  require_rows(call, {"a", "d", "counts"}, kPtoasGather);
  call.advise(false,
              {in_library(call, "npu/a2a3/TGather.hpp:304", "npu/a5/TGather.hpp:953"),
               "build it with --emit cpp, which writes a scalar loop"},
              "has a scalar threshold, but the call that ptoas writes for it needs a tile");
}

void matches_values(RunningCall& call) {
  call.require(call.valid("counts").cols >= call.valid("a").rows,
               {"npu/a2a3/TGather.hpp:262", "give it a valid column for each row"},
               "writes {} counts into the first row of {}, which has {} valid column(s)",
               call.valid("a").rows, call.name("counts"), call.valid("counts").cols);
}

void block_gather_types(Call& call) {
  require_element_bytes(call, "d", 1, 4,
                        in_library(call, "npu/a2a3/TGatherB.hpp:147", "npu/a5/TGatherB.hpp:100"));
  require_element_bytes(call, "offsets", 4, 4,
                        in_library(call, "npu/a2a3/TGatherB.hpp:134", "npu/a5/TGatherB.hpp:36"));
  require_rows(call, {"d", "offsets"},
               in_library(call, "npu/a2a3/TGatherB.hpp:157", "npu/a5/TGatherB.hpp:44"));
}

void block_gather_values(RunningCall& call) {
  const TileRef& d = call.valid("d");
  const TileRef& offsets = call.valid("offsets");
  const int64_t size = size_of(d.element);
  const int64_t blocks = ceil_div(d.cols * size, kBlockBytes);
  call.require(offsets.cols >= blocks,
               {in_library(call, "npu/a2a3/TGatherB.hpp:64", "npu/a5/TGatherB.hpp:47"),
                "give it an offset for each 32 bytes of a row"},
               "needs {} with {} valid column(s), but it has {}", call.name("offsets"), blocks, offsets.cols);
  if (call.on_a5() || d.cols * size % kRepeatBytes == 0) return;
  // The rest of each row is one repeat of one instruction, which has no mask and no stride for its offsets.
  const Rule rule{"npu/a2a3/TGatherB.hpp:98", "make each row a multiple of 256 bytes"};
  call.require(round_up(d.cols * size, kRepeatBytes) <= call.tile("d").cols * size, rule,
               "writes {} bytes of each row, but those of {} have {}", round_up(d.cols * size, kRepeatBytes),
               call.name("d"), call.tile("d").cols * size);
  call.require(d.rows == 1 || offsets.leading == 8, rule,
               "takes the offsets for the ends of the rows 8 apart, but the rows of {} are {} apart",
               call.name("offsets"), offsets.leading);
}

void scatter_types(Call& call) {
  require_scattered_element(call, "npu/a2a3/TScatter.hpp:66", "npu/a5/TScatter.hpp:86");
  const int index_bytes = std::clamp(size_of(call.element("d")), 2, 4);
  require_element_bytes(call, "indices", index_bytes, index_bytes,
                        in_library(call, "npu/a2a3/TScatter.hpp:73", "npu/a5/TScatter.hpp:94"));
  require_rows(call, {"a", "indices", "d"},
               in_library(call, "npu/a2a3/TScatter.hpp:51", "npu/a5/TScatter.hpp:73"));
}

void scatter_values(RunningCall& call) {
  call.require_same_valid_shape("a", "indices", "PTOAS lib/PTO/IR/PTO.cpp, TScatterOp::verify");
  require_dense(call, "d", call.tile("d").rows, call.tile("d").cols,
                in_library(call, "npu/a2a3/TScatter.hpp:47", "npu/a5/TScatter.hpp:58"));
}

void pattern_scatter_types(Call& call) {
  require_scattered_element(call, "npu/a2a3/TScatter.hpp:168", "npu/a5/TScatter.hpp:232");
  require_rows(call, {"a", "d"}, "PTOAS lib/PTO/IR/PTO.cpp, TScatterOp::verify");
  if (const MaskPattern pattern = mask_pattern_of(*call.op.op);
      pattern.of_rows && pattern.period > 1 && !call.on_a5())
    require_element_bytes(call, "d", 2, 4, "npu/a2a3/TScatter.hpp:133");
}

void pattern_scatter_values(RunningCall& call) {
  require_periods(call, "d", "a", in_library(call, "npu/a2a3/TScatter.hpp:191", "npu/a5/TScatter.hpp:254"));
  const MaskPattern pattern = mask_pattern_of(*call.op.op);
  if (pattern.period == 1) return;
  const TileRef& d = call.valid("d");
  require_dense(call, "d", call.tile("d").rows, call.tile("d").cols,
                in_library(call, "npu/a2a3/TScatter.hpp:130", "npu/a5/TScatter.hpp:190"));
  const int64_t last_row = int64_t{d.rows - pattern.period + pattern.phase} * d.leading;
  call.require(
      !pattern.of_rows || last_row <= 65535,
      {in_library(call, "npu/a2a3/TScatter.hpp:134", "npu/a5/TScatter.hpp:197"), "use smaller tiles"},
      "reaches rows up to element 65535 of {}, but the last starts at {}", call.name("d"), last_row);
}

}  // namespace ptolab::ops::arranging
