#include "compiler/ir/ops/transfer_limits.h"

#include "compiler/ir/ops/families.h"

namespace ptolab {
namespace {

using enum GlobalLayout;

constexpr int64_t kMostBursts = 4095;

/// One for each of ND, DN and NZ.
using Sources = std::array<std::string_view, 3>;

std::string_view source_for(GlobalLayout walk, const Sources& sources) {
  return sources[static_cast<size_t>(std::min(walk, NZ))];
}

std::string_view a5_source(bool load, const TileType& tile, GlobalLayout walk) {
  if (!load)
    return source_for(walk, {"npu/a5/TStore.hpp:228", "npu/a5/TStore.hpp:274",
                             "common/arch/register/tstore_common.hpp:332"});
  if (tile.space == Space::UB)
    return source_for(
        walk, {"npu/a5/TLoad.hpp:46", "npu/a5/TLoad.hpp:88", "common/arch/register/tload_common.hpp:81"});
  if (walk > NZ) return walk == MxA ? "npu/a5/TLoad.hpp:222" : "npu/a5/TLoad.hpp:199";
  if (tile.box_order == Order::Unboxed) return walk == ND ? "npu/a5/TLoad.hpp:428" : "npu/a5/TLoad.hpp:486";
  return source_for(walk,
                    {"common/arch/register/tload_common.hpp:198", "common/arch/register/tload_common.hpp:252",
                     "common/arch/register/tload_common.hpp:224"});
}

TransferLimits accumulator_limits(Arch arch, GlobalLayout walk, int64_t farthest) {
  const bool a5 = arch == Arch::A5;
  if (walk == NZ)
    return {.source = a5 ? "common/arch/register/tstore_common.hpp:101" : "npu/a2a3/TStore.hpp:136",
            .most_stride = farthest,
            .most_gap = 0,
            .is_flat = true};
  return {
      .source = a5 ? "common/arch/register/tstore_common.hpp:27" : "common/arch/memory/tstore_common.hpp:190",
      .most_stride = farthest,
      .is_flat = true};
}

}  // namespace

int64_t farthest_stride(Element element) {
  return std::min<int64_t>(INT32_MAX, UINT32_MAX / size_of(element));
}

int64_t most_l1_stride(Arch arch) { return arch == Arch::A2A3 ? UINT16_MAX : INT64_MAX; }

TransferLimits limits_of(const TileOp& transfer, GlobalLayout walk) {
  const bool load = transfer.def->global_use == GlobalUse::Read;
  const TileType& tile = transfer.main().tile();
  const Element element = transfer.window()->element();
  const int64_t farthest = farthest_stride(element);
  const bool converts = tile.box_order != Order::Unboxed && walk < NZ;
  // A prefetch cuts a large window into pieces itself.
  if (transfer.def->call == CallStyle::Prefetch)
    return {.source = transfer.arch == Arch::A5 ? "npu/a5/TPrefetch.hpp:24" : "npu/a2a3/TPrefetch.hpp:24",
            .most_stride = farthest,
            .most_gap = farthest};
  if (tile.space == Space::L0C) return accumulator_limits(transfer.arch, walk, farthest);
  if (transfer.arch == Arch::A5)
    return {.source = a5_source(load, tile, walk), .most_stride = farthest, .is_flat = converts};

  if (tile.space == Space::UB)
    return {.source = source_for(walk, load ? Sources{"common/arch/memory/tload_common.hpp:56",
                                                      "common/arch/memory/tload_common.hpp:100",
                                                      "common/arch/memory/tload_common.hpp:139"}
                                            : Sources{"common/arch/memory/tstore_common.hpp:369",
                                                      "npu/a2a3/TStore.hpp:44", "npu/a2a3/TStore.hpp:84"}),
            .most_lines = kMostBursts,
            .most_stride = farthest,
            .most_gap = farthest,
            .whole_boxes = !load};
  if (converts)
    return {.source = walk == ND ? "common/arch/memory/tload_common.hpp:271"
                                 : "common/arch/memory/tload_common.hpp:295",
            .most_length = UINT16_MAX,
            .least_stride = 1,
            .most_stride = most_l1_stride(transfer.arch),
            .is_flat = true};
  if (load && walk < NZ && (walk == ND ? tile.rows : tile.cols) == 1)
    return {.source = walk == ND ? "common/arch/memory/tload_common.hpp:188"
                                 : "common/arch/memory/tload_common.hpp:209",
            .most_length = UINT16_MAX,
            .most_stride = farthest};
  const int64_t block = ops::kBlockBytes / size_of(element);
  return {.source = source_for(walk, load ? Sources{"npu/a2a3/TLoad.hpp:115", "npu/a2a3/TLoad.hpp:154",
                                                    "npu/a2a3/TLoad.hpp:186"}
                                          : Sources{"common/arch/memory/tstore_common.hpp:57",
                                                    "common/arch/memory/tstore_common.hpp:82",
                                                    "common/arch/memory/tstore_common.hpp:109"}),
          .most_lines = kMostBursts,
          .most_stride = farthest,
          .most_gap = UINT16_MAX * block,
          .unit = block,
          .whole_boxes = true};
}

}  // namespace ptolab
