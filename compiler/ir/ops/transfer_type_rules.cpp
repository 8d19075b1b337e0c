// What the types of a load or a store must be: elements, pairs of layouts, and stated sizes.
#include "compiler/ir/fixpipe.h"
#include "compiler/ir/ops/copying_rules.h"
#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/transfer_limits.h"
#include "compiler/ir/strings.h"

namespace ptolab::ops {
namespace {

using enum Element;
using enum GlobalLayout;
using enum Order;

constexpr std::array kA2A3Elements{I8, U8, I16, U16, I32, U32, I64, U64, Index, F16, BF16, F32};

/// A view's layout, and a tile that the library moves it to or from.
struct Pair {
  GlobalLayout view;
  Order order;
  Order box_order;
};

/// Each memory takes the first few.
constexpr std::array<Pair, 8> kPairs{{{ND, RowMajor, Unboxed},
                                      {DN, ColumnMajor, Unboxed},
                                      {NZ, ColumnMajor, RowMajor},
                                      {ND, ColumnMajor, RowMajor},
                                      {DN, RowMajor, ColumnMajor},
                                      {DN, ColumnMajor, RowMajor},
                                      {MxA, RowMajor, RowMajor},
                                      {MxB, ColumnMajor, ColumnMajor}}};
constexpr size_t kUnboxedPairs = 2;
constexpr size_t kEqualPairs = 3;
constexpr size_t kA2A3PairsOfL1 = 5;

void require_pair(Call& call, std::string_view tile, std::string_view window, std::span<const Pair> pairs,
                  std::string_view source) {
  const TileType& type = call.tile(tile);
  std::vector<std::string_view> wanted;
  for (const Pair& pair : pairs) {
    if (pair.order != type.order || pair.box_order != type.box_order) continue;
    if (pair.view == call.form.layout) return;
    wanted.push_back(kGlobalLayoutSpellings[pair.view]);
  }
  const std::string described =
      fmt::format("{}, a tile of {} in {} with blayout={} and slayout={}", call.name(tile),
                  kElementNames[call.element(tile)], kSpaceSpellings[type.space], kOrderSpellings[type.order],
                  kOrderSpellings[type.box_order]);
  if (wanted.empty())
    call.require(false, {source, "give the tile the layout of the view"}, "has no form for {}", described);
  else
    call.require(
        false, {source, "state that layout on a view with such strides, or give the tile the view's layout"},
        "needs a view with the layout {} for {}, but {} has {}", alternatives(wanted), described,
        call.name(window), kGlobalLayoutSpellings[call.form.layout]);
}

void require_at_most(Call& call, std::string_view tile, bool of_cols, int most, std::string_view source) {
  const int side = of_cols ? call.tile(tile).cols : call.tile(tile).rows;
  call.require(side <= most, {source, "use smaller tiles"}, "needs {} with at most {} {}, but it has {}",
               call.name(tile), most, of_cols ? "columns" : "rows", side);
}

void require_boxes(Call& call, std::string_view window, int64_t cols, std::string_view source) {
  const Type& type = *call.op[window].type;
  const FiveSides<int64_t> sizes = stated_sizes(type);
  call.require(sizes[3] == kGlobalBoxRows && sizes[4] == cols,
               {source, "give the view five dimensions, of which the last two are one box"},
               "needs the type of {} to end in {} x {}, but it is {}", call.name(window), kGlobalBoxRows,
               cols, to_string(type));
}

int64_t block_of(Element element) { return kBlockBytes / size_of(element); }

void require_matrix(Call& call, std::string_view source) {
  const Type& type = *call.op["src"].type;
  const FiveSides<int64_t> sizes = stated_sizes(type);
  call.require(sizes[0] == 1 && sizes[1] == 1 && sizes[2] == 1,
               {source, "load it from a view of two dimensions"},
               "needs sizes of 1 before the last two in the type of {}, but it is {}", call.name("src"),
               to_string(type));
}

void require_fractal(Call& call, int bytes, std::string_view source) {
  call.require(call.tile("dst").fractal == bytes, {source, "declare it so"},
               "needs {} with fractal={}, but it has {}", call.name("dst"), bytes, call.tile("dst").fractal);
}

/// The elements of a window whose sizes are all stated.
std::optional<double> stated_count(std::span<const int64_t> sizes) {
  double count = 1;
  for (const int64_t size : sizes) {
    if (size <= 0) return std::nullopt;
    count *= static_cast<double>(size);
  }
  return count;
}

void a2a3_load_rules(Call& call) {
  const TileType& tile = call.tile("dst");
  const bool by_column = call.form.walk == DN;
  call.require_elements("dst", kA2A3Elements, "common/arch/memory/tload_common.hpp:302");
  if (size_of(call.element("dst")) == 8)
    require_pair(call, "dst", "src", std::span(kPairs).first(kUnboxedPairs),
                 "common/arch/memory/tload_common.hpp:319");
  if (tile.space == Space::UB)
    require_pair(call, "dst", "src", std::span(kPairs).first(kEqualPairs),
                 "common/arch/memory/tload_common.hpp:340");
  else
    require_pair(call, "dst", "src", std::span(kPairs).first(kA2A3PairsOfL1),
                 "common/arch/memory/tload_common.hpp:349");

  if (call.form.walk == NZ) {
    require_boxes(call, "src", block_of(call.element("dst")), "common/arch/memory/tload_common.hpp:30");
  } else if (tile.space == Space::UB) {
    if (!by_column) require_at_most(call, "dst", false, 4095, "common/arch/memory/tload_common.hpp:47");
  } else if (tile.box_order != Unboxed) {
    require_matrix(call, "common/arch/memory/tload_common.hpp:259");
    require_fractal(call, 512, "common/arch/memory/tload_common.hpp:262");
    require_at_most(call, "dst", by_column, 16384, "common/arch/memory/tload_common.hpp:267");
  } else if ((by_column ? tile.cols : tile.rows) == 1) {
    require_matrix(call, "common/arch/memory/tload_common.hpp:184");
  }
}

void scale_load_rules(Call& call) {
  for (const std::string_view operand : {"dst", "src"})
    call.require_elements(operand, {F8E8M0}, "npu/a5/TLoad.hpp:140");
  require_fractal(call, 32, "npu/a5/TLoad.hpp:143");
  if (!call.form.has_scales()) return require_matrix(call, "npu/a5/TLoad.hpp:266");
  if (call.op["src"].type->shape.size() != 2)
    require_boxes(call, "src", kScaleBoxCols, "npu/a5/TLoad.hpp:151");
}

void require_stated_shape(Call& call) {
  const TileType& tile = call.tile("dst");
  const FiveSides<int64_t> sizes = stated_sizes(*call.op["src"].type);
  constexpr std::string_view kRemedy = "give the tile and the window one shape";
  call.require(tile.valid_cols <= 0 || sizes[4] <= 0 || tile.valid_cols == sizes[4],
               {"common/arch/register/tload_common.hpp:354", kRemedy},
               "needs {} with {} column(s), as many as are valid in {}, but it has {}", call.name("src"),
               tile.valid_cols, call.name("dst"), sizes[4]);
  const std::optional<double> rows = stated_count(std::span(sizes).first(4));
  call.require(tile.valid_rows <= 0 || !rows || tile.valid_rows == *rows,
               {"common/arch/register/tload_common.hpp:363", kRemedy},
               "needs {} with {} row(s), as many as are valid in {}, but it has {:.0f}", call.name("src"),
               tile.valid_rows, call.name("dst"), rows.value_or(0));
}

void a5_load_rules(Call& call) {
  const TileType& tile = call.tile("dst");
  const bool is_wide = size_of(call.element("dst")) == 8;
  call.require(!is_wide || tile.pad <= Pad::Zero,
               {"common/arch/register/tload_common.hpp:334", "pad with zeros"},
               "needs {} of 64-bit integers with pad=0 or pad=1, but it has {}", call.name("dst"),
               static_cast<int>(tile.pad));
  if (tile.space == Space::UB) {
    require_pair(call, "dst", "src", std::span(kPairs).first(kEqualPairs),
                 "common/arch/register/tload_common.hpp:344");
    if (tile.order == RowMajor) require_stated_shape(call);
  } else {
    const bool is_row_of_scales = tile.rows == 1 && tile.order == RowMajor && tile.box_order == RowMajor;
    if (is_row_of_scales && call.form.layout == ND) return scale_load_rules(call);
    require_pair(call, "dst", "src", std::span(kPairs).first(is_wide ? kEqualPairs : kPairs.size()),
                 is_wide                  ? "common/arch/register/tload_common.hpp:156"
                 : call.form.has_scales() ? "npu/a5/TLoad.hpp:130"
                                          : "common/arch/register/tload_common.hpp:131");
    if (call.form.has_scales()) return scale_load_rules(call);
    require_at_most(call, "dst", false, 16384, "common/arch/register/tload_common.hpp:147");
    if (tile.box_order != Unboxed && call.form.walk != NZ) {
      require_matrix(call, "common/arch/register/tload_common.hpp:158");
      require_fractal(call, 512, "common/arch/register/tload_common.hpp:155");
    }
    const bool holds_pairs = call.element("dst") == F4E2M1x2 || call.element("dst") == F4E1M2x2;
    if (holds_pairs && tile.order == ColumnMajor && tile.box_order == RowMajor)
      require_pair(call, "dst", "src", std::span(kPairs).first(kA2A3PairsOfL1),
                   "common/arch/register/tload_common.hpp:162");
  }
  if (call.form.walk == NZ)
    require_boxes(call, "src", block_of(call.element("dst")), "common/arch/register/tload_common.hpp:178");
}

void accumulator_store_rules(Call& call) {
  const bool a5 = call.on_a5();
  call.require_elements("src", {I32, F32}, a5 ? "npu/a5/TStore.hpp:119" : "npu/a2a3/TStore.hpp:198");
  if (quantisation_of(*call.op.def) != Quantisation::None)
    quantisation_type_rules(call);
  else
    call.require_elements("dst", {I32, F32, F16, BF16},
                          a5 ? "npu/a5/TStore.hpp:137" : "npu/a2a3/TStore.hpp:202");
  call.require(call.form.layout == ND || call.form.layout == NZ,
               {a5 ? "npu/a5/TStore.hpp:122" : "npu/a2a3/TStore.hpp:194",
                "store it by rows, and exchange the product's operands to transpose it"},
               "needs a view with the layout nd or nz for an accumulator, but {} has {}", call.name("dst"),
               kGlobalLayoutSpellings[call.form.layout]);
  require_at_most(call, "src", true, 4095, a5 ? "npu/a5/TStore.hpp:127" : "npu/a2a3/TStore.hpp:222");
  if (call.form.layout != NZ)
    return require_at_most(call, "src", false, 8192,
                           a5 ? "npu/a5/TStore.hpp:128" : "npu/a2a3/TStore.hpp:223");
  // Only f32 can split the accumulator's boxes in two.
  const Element stored = call.element("dst");
  const bool splits = stored == F32 && call.op["dst"].type->shape.back() == block_of(stored);
  require_boxes(call, "dst", size_of(stored) == 4 && !splits ? 16 : block_of(stored),
                a5 ? "common/arch/register/tstore_common.hpp:73" : "npu/a2a3/TStore.hpp:118");
}

void store_rules(Call& call) {
  const bool a5 = call.on_a5();
  const TileType& tile = call.tile("src");
  const std::optional<double> room = stated_count(call.op["dst"].type->shape);
  const std::optional<double> valid = stated_count(std::array<int64_t, 2>{tile.valid_rows, tile.valid_cols});
  call.require(!room || !valid || *room == *valid || call.op.sources().size() > 1,
               {"PTOAS lib/PTO/IR/PTO.cpp:4433, TStoreOp::verify", "give the window the tile's valid shape"},
               "needs {} with {:.0f} elements, as many as are valid in {}, but it has {:.0f}",
               call.name("dst"), valid.value_or(0), call.name("src"), room.value_or(0));
  if (work_of(*call.op.op).global_use == GlobalUse::AtomicAdd)
    call.require_elements("dst", {I8, I16, I32, F16, BF16, F32},
                          a5 ? "npu/a5/TStore.hpp:95" : "common/arch/memory/tstore_common.hpp:151");
  if (tile.space == Space::L0C) return accumulator_store_rules(call);

  call.require(!a5 || tile.space == Space::UB, {"npu/a5/TStore.hpp:294", "store it from vec or acc"},
               "needs {} in vec or acc, but it is in {}", call.name("src"), kSpaceSpellings[tile.space]);
  if (!a5) call.require_elements("src", kA2A3Elements, "common/arch/memory/tstore_common.hpp:328");
  if (!a5 && size_of(call.element("src")) == 8)
    require_pair(call, "src", "dst", std::span(kPairs).first(kUnboxedPairs),
                 "common/arch/memory/tstore_common.hpp:349");
  if (tile.box_order != Unboxed || (tile.rows > 1 && tile.cols > 1))
    require_pair(call, "src", "dst", std::span(kPairs).first(kEqualPairs),
                 a5 ? "npu/a5/TStore.hpp:169" : "common/arch/memory/tstore_common.hpp:339");
  if (call.form.walk == NZ)
    require_boxes(call, "dst", block_of(call.element("src")),
                  a5 ? "common/arch/register/tstore_common.hpp:310" : "npu/a2a3/TStore.hpp:73");
}

}  // namespace

void transfer_type_rules(Call& call) {
  const bool load = call.op.def->global_use == GlobalUse::Read;
  // Our own attribute only ever asks the timing model.
  if (work_of(*call.op.op).l2_bypass && !call.op.op->attributes.flag(kBypassAttribute))
    call.advise(!call.on_a5(), {"common/arch/register/tload_common.hpp:25", "load it through the cache"},
                "is timed as passing by L2, but the library has no way to do that");
  if (!load) return store_rules(call);
  call.on_a5() ? a5_load_rules(call) : a2a3_load_rules(call);
}

void prefetch_type_rules(Call& call) {
  call.require(
      call.tile("dst").space == Space::UB,
      {call.on_a5() ? "npu/a5/TPrefetch.hpp:28" : "npu/a2a3/TPrefetch.hpp:28", "prefetch on a vector core"},
      "writes to UB, so it needs {} in vec, but it is in {}", call.name("dst"),
      kSpaceSpellings[call.tile("dst").space]);
  if (!call.on_a5())
    call.require_elements("dst", kA2A3Elements, "PTOAS lib/PTO/IR/PTO.cpp:3962, TPrefetchOp::verify");
}

}  // namespace ptolab::ops
