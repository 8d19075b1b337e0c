// The inference is that of ptoas 0.60's InferPTOLayout.cpp, with the test for boxes of its later versions.
#include "compiler/ir/view_layout.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace ptolab {
namespace {

using enum GlobalLayout;

std::optional<GlobalLayout> stated_by(const Op& op) {
  return kGlobalLayoutSpellings.find(op.attributes.word("layout"));
}

bool is_view(const Type& type) { return type.kind == TypeKind::View || type.kind == TypeKind::Window; }

bool holds_boxes(const FiveSides<int64_t>& sizes, const FiveSides<int64_t>& strides, Element element) {
  int64_t packed = 1;
  for (size_t d = sizes.size(); d-- > 0; packed = multiply_add(packed, sizes[d]))
    if (strides[d] != packed) return false;
  return sizes[0] == 1 && sizes[3] == kGlobalBoxRows && sizes[4] == 32 / size_of(element) &&
         (sizes[1] > 1 || sizes[2] > 1);
}

std::optional<GlobalLayout> layout_of_scales(const TileType& tile) {
  if (tile.space != Space::L1 || tile.order != tile.box_order || tile.rows == 1) return std::nullopt;
  return tile.order == Order::RowMajor ? MxA : MxB;
}

}  // namespace

FiveSides<int64_t> stated_sizes(const Type& window) {
  FiveSides<int64_t> sizes{1, 1, 1, 1, 1};
  std::ranges::copy_backward(window.shape, sizes.end());
  return sizes;
}

ViewLayouts::ViewLayouts(const Function& function)
    : views_(function.values.size()), constants_(function.values.size()) {
  follow(function.body, function);
}

std::optional<GlobalLayout> ViewLayouts::inferred(const Op& view, const Type& type) const {
  const size_t rank = type.shape.size();
  FiveSides<int64_t> sizes = stated_sizes(type);
  FiveSides<int64_t> strides{};
  for (size_t d = 0; d < rank; ++d) {
    int64_t& size = sizes[sizes.size() - rank + d];
    const std::optional<int64_t>& stride = constants_[view.operands[1 + rank + d]];
    if (size == kDynamic) size = constants_[view.operands[1 + d]].value_or(kDynamic);
    if (size == kDynamic || !stride) return ND;
    strides[sizes.size() - rank + d] = *stride;
  }
  if (rank == sizes.size() && holds_boxes(sizes, strides, type.element)) return NZ;
  const int64_t rows = sizes[3];
  if (sizes[4] == 1 && (rows == 1 || strides[3] == 1)) return std::nullopt;
  return rows > 1 && strides[3] == 1 && strides[4] == rows ? DN : ND;
}

void ViewLayouts::merge(const Op& op, Value merged, std::span<const Value> choices,
                        const Function& function) {
  if (!is_view(function.type_of(merged))) return;
  std::optional<Known> common;
  for (const Value choice : choices) {
    if (choice == kNoValue || function.type_of(choice) != function.type_of(merged)) continue;
    const Known& known = views_[choice];
    if (!common) common = known;
    if (known.layout == common->layout) continue;
    if (std::max(known.layout, common->layout) >= NZ)
      fail_at(op.location, "unsupported: {} passes on views of one type, of which only some are {}",
              op.info->name, kGlobalLayoutSpellings[std::max(known.layout, common->layout).value_or(NZ)]);
    common = Known{};
  }
  views_[merged] = common.value_or(Known{});
}

void ViewLayouts::follow(const Block& block, const Function& function) {
  for (const Op& op : block.ops) {
    if (op.code() == OpCode::Constant) {
      constants_[op.results[0]] = op.immediates[0];
    } else if (op.code() == OpCode::MakeView || op.code() == OpCode::Partition) {
      const std::optional<GlobalLayout> stated = stated_by(op);
      views_[op.results[0]] = stated ? Known{stated, true}
                              : op.code() == OpCode::Partition
                                  ? views_[op.operands[0]]
                                  : Known{inferred(op, function.type_of(op.results[0]))};
    } else if (!op.regions.empty()) {
      std::vector<Value> choices = op.operands;
      for (const Block& region : op.regions) {
        for (const Value argument : region.arguments) merge(op, argument, choices, function);
        follow(region, function);
        if (region.ops.empty() || op.results.empty()) continue;
        choices.insert(choices.end(), region.ops.back().operands.begin(), region.ops.back().operands.end());
      }
      for (const Value result : op.results) merge(op, result, choices, function);
    } else {
      for (const Value result : op.results) merge(op, result, op.operands, function);
    }
  }
}

WindowForm ViewLayouts::form_for(const TileOp& op) const {
  if (op.def->call != CallStyle::Transfer) return {};
  const TileType& tile = op.main().tile();
  const bool is_boxed = tile.box_order != Order::Unboxed;
  const GlobalLayout own = (is_boxed ? tile.box_order : tile.order) == Order::ColumnMajor ? DN : ND;
  Known known = views_[op.window()->value];
  if (!known.is_stated) {
    if (const auto stated = stated_by(*op.op))
      known.layout = stated;
    else if (const auto scales = layout_of_scales(tile); scales && op.main().element() == Element::F8E8M0)
      known.layout = scales;
  }
  WindowForm form{known.layout.value_or(own), own};
  if (is_boxed) form.walk = form.layout;
  const FiveSides<int64_t> sizes = stated_sizes(*op.window()->type);
  form.is_stacked = form.is_boxed() || (form.walk == DN && (sizes[0] != 1 || sizes[1] != 1 || sizes[2] != 1));
  form.pads =
      op.def->global_use == GlobalUse::Read && tile.space == Space::UB && !is_boxed && tile.pad != Pad::None;
  return form;
}

}  // namespace ptolab
