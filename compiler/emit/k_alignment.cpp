#include "compiler/emit/k_alignment.h"

#include <algorithm>

#include "compiler/ir/tile_op.h"

namespace ptolab {
namespace {

const TileAccess* f32_left_tile(const Node& node) {
  const auto found = std::ranges::find_if(node.tiles, [](const TileAccess& access) {
    return access.space() == Space::L0A && access.largest.element == Element::F32;
  });
  return found == node.tiles.end() ? nullptr : &*found;
}

/// The copies whose bytes the multiply at `index` may read, through whichever handle.
std::vector<const Op*> copies_reaching(const Timeline& timeline, int index) {
  const Node& multiply = timeline.nodes[index];
  const TileAccess& read = *f32_left_tile(multiply);
  std::vector<const Op*> copies;
  // Returns whether the node hides all earlier ones.
  const auto take = [&](const Node& node) {
    const TileAccess* write = f32_left_tile(node);
    if (write == nullptr || !write->writes || write->region.begin >= read.region.end() ||
        read.region.begin >= write->region.end())
      return false;
    copies.push_back(node.op);
    return write->address == read.address && timeline.within(multiply.scope, node.scope);
  };
  int first = index - 1;
  while (first >= 0 && !take(timeline.nodes[first])) --first;
  int end = index;
  for (int loop = timeline.scopes[multiply.scope].loop; loop != 0 && !timeline.scopes[loop].contains(first);
       loop = timeline.outer_loop(loop))
    end = timeline.scopes[loop].end;
  for (int later = index + 1; later < end; ++later) take(timeline.nodes[later]);
  return copies;
}

}  // namespace

std::map<const Op*, bool> plan_k_alignment(const Timeline& timeline, const Function& function, Arch arch) {
  std::map<const Op*, bool> plan;
  for (const Node& node : timeline.nodes)
    if (const TileAccess* left = f32_left_tile(node); left != nullptr && left->writes)
      plan[node.op] = function.type_of(node.op->operands[0]).tile.box_order == Order::ColumnMajor;
  if (arch != Arch::A2A3 || std::ranges::none_of(plan, [](const auto& copy) { return copy.second; }))
    return {};

  for (int index = 0; index < std::ssize(timeline.nodes); ++index) {
    const Op* op = timeline.nodes[index].op;
    const TileAccess* left = f32_left_tile(timeline.nodes[index]);
    if (left != nullptr && left->chosen)
      fail_at(op->location,
              "the library must know whether an f32 left tile was transposed, so a loop or a branch cannot "
              "choose it; use the slots of a multi-tile");
    if (left == nullptr || left->writes) continue;
    const Linear& k = left->shape.cols;
    if (k.is_constant() && (k.constant - 1) % 16 >= 8) continue;  // Both paddings agree.
    const std::vector<const Op*> copies = copies_reaching(timeline, index);
    const Value tile = TileOp(*op, function, arch).sources()[0].value;
    if (std::ranges::all_of(copies, [&](const Op* copy) { return plan.at(copy) == plan.at(copies[0]); }))
      plan[op] = !copies.empty() && plan.at(copies[0]);
    else if (std::ranges::any_of(copies, [&](const Op* copy) { return copy->operands.back() != tile; }))
      fail_at(
          op->location,
          "the library must know whether %{0} was transposed, but other handles fill its bytes both ways; "
          "fill them through %{0}",
          function.values[tile].name);
  }
  return plan;
}

}  // namespace ptolab
