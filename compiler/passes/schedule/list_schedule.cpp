#include <cmath>
#include <deque>

#include "compiler/analysis/dependence_graph.h"
#include "compiler/analysis/loop_work.h"
#include "compiler/passes/reorder.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

/// How many earlier ops of its pipe an op may pass. V gains by mixing chains, whose ops then need no barrier.
int most_passed(Pipe pipe) { return pipe == Pipe::V ? 16 : pipe == Pipe::MTE2 ? 4 : 0; }
/// So many loads go ahead of their readers even if MTE2 is busy, and no more than so many if it is idle.
constexpr int kLeastLoadsAhead = 2;
constexpr int kMostLoadsAhead = 4;

/// An op, a loop or a branch, as the scheduler sees it.
struct Item {
  PerPipe<double> busy{};
  unsigned pipes = 0;
  double duration = 0;  ///< Until its results can be used.
  bool is_load = false;
  /// It takes no time on any pipe, so it is written just ahead of the first item that needs it.
  bool is_passive = true;

  std::vector<int> successors;
  int unmet = 0;
  double ready = 0;
  bool is_written = false;
  bool is_unread = false;  ///< A load that is under way.
};

/// Plays the block on a core whose pipes run in order, and always takes the item that can start first.
class ListScheduler {
 public:
  ListScheduler(const DependenceGraph& graph, std::vector<Item> items)
      : graph_(graph), items_(std::move(items)) {
    for (int place = 0; place < std::ssize(items_); ++place) {
      for (const DependenceGraph::Edge& edge : graph.vertices[place].in) {
        items_[edge.from].successors.push_back(place);
        ++items_[place].unmet;
      }
      if (!items_[place].is_passive) waiting_.push_back(place);
    }
  }

  /// Empty if the work is best left as it stands. The first `constants` ops stay where they are.
  std::vector<int> run(int constants) {
    std::vector<int> sources;
    for (int place = 0; place < std::ssize(items_); ++place)
      if (items_[place].is_passive && items_[place].unmet == 0) sources.push_back(place);
    for (const int place : sources) release(place, 0);
    for (int place = 0; place < constants; ++place) write(place);
    bool changed = false;
    while (!waiting_.empty()) {
      const auto next = choose();
      changed = changed || next != waiting_.begin();
      take(*next);
      waiting_.erase(next);
    }
    for (int place = 0; place < std::ssize(items_); ++place) write(place);
    return changed ? std::move(order_) : std::vector<int>();
  }

 private:
  double start_of(const Item& item) const {
    double start = std::max(item.ready, issue_);
    for (const Pipe pipe : kPipes)
      if ((item.pipes & bit_of(pipe)) != 0) start = std::max(start, free_[pipe]);
    return start;
  }

  std::deque<int>::iterator choose() {
    auto best = waiting_.begin();
    double earliest = INFINITY;
    PerPipe<int> passed{};
    for (auto place = waiting_.begin(); place != waiting_.end(); ++place) {
      spend_work();
      const Item& item = items_[*place];
      bool is_near = true;
      for (const Pipe pipe : kPipes)
        if ((item.pipes & bit_of(pipe)) != 0 && passed[pipe]++ > most_passed(pipe)) is_near = false;
      if (item.unmet == 0 && is_near) {
        // A load can wait in its queue, where it stands beside others and can share their flags.
        double start = start_of(item);
        if (item.is_load && unread_loads_ < kLeastLoadsAhead) start = std::max(item.ready, issue_);
        if (item.is_load && unread_loads_ >= kMostLoadsAhead && place != waiting_.begin()) start = INFINITY;
        if (start < earliest) std::tie(earliest, best) = std::pair(start, place);
      }
      if (graph_.vertices[*place].is_fence) break;
    }
    return best;
  }

  void take(int place) {
    Item& item = items_[place];
    const double start = start_of(item);
    for (const Pipe pipe : kPipes)
      if ((item.pipes & bit_of(pipe)) != 0) free_[pipe] = start + item.busy[pipe];
    // Nothing is issued while S works.
    if ((item.pipes & bit_of(Pipe::S)) != 0) issue_ = start + item.duration;
    for (const DependenceGraph::Edge& edge : graph_.vertices[place].in)
      if (std::exchange(items_[edge.from].is_unread, false)) --unread_loads_;
    item.is_unread = item.is_load;
    unread_loads_ += item.is_load ? 1 : 0;
    write(place);
    release(place, start + item.duration);
  }

  void release(int place, double time) {
    for (std::vector<std::pair<int, double>> done{{place, time}}; !done.empty();) {
      const auto [from, when] = done.back();
      done.pop_back();
      for (const int to : items_[from].successors) {
        Item& next = items_[to];
        next.ready = std::max(next.ready, when);
        if (--next.unmet == 0 && next.is_passive) done.emplace_back(to, next.ready);
      }
    }
  }

  /// After the passive ops that it needs.
  void write(int place) {
    if (std::exchange(items_[place].is_written, true)) return;
    const auto first = std::ssize(order_);
    order_.push_back(place);
    for (auto next = first; next < std::ssize(order_); ++next)
      for (const DependenceGraph::Edge& edge : graph_.vertices[order_[next]].in)
        if (!std::exchange(items_[edge.from].is_written, true)) order_.push_back(edge.from);
    std::sort(order_.begin() + first, order_.end());
  }

  const DependenceGraph& graph_;
  std::vector<Item> items_;
  std::deque<int> waiting_;
  std::vector<int> order_;
  PerPipe<double> free_{};
  double issue_ = 0;
  int unread_loads_ = 0;
};

class BlockPlanner {
 public:
  BlockPlanner(const Program& program, const Chip& chip)
      : chip_(chip), graphs_(program, chip), calls_(program.function, chip.arch) {}

  void plan(Block& block, int scope) {
    const Timeline& timeline = graphs_.timeline();
    for (Op& op : block.ops)
      for (Block& region : op.regions) plan(region, graphs_.scope_of(op));
    const DependenceGraph graph = graphs_.of_block(block, timeline.scopes[scope].loop);
    std::vector<Item> items;
    for (size_t place = 0; place < block.ops.size(); ++place)
      items.push_back(item_of(block.ops[place], graph.vertices[place]));
    const auto constants =
        std::ranges::find_if(block.ops, [](const Op& op) { return op.code() != OpCode::Constant; });
    std::vector<int> order =
        ListScheduler(graph, std::move(items)).run(static_cast<int>(constants - block.ops.begin()));
    if (!order.empty()) orders_.emplace_back(&block, std::move(order));
  }

  /// Moving an op leaves the blocks inside it where they are.
  void apply() {
    for (const auto& [block, order] : orders_) {
      std::vector<Op> ops;
      for (const int place : order) ops.push_back(std::move(block->ops[place]));
      block->ops = std::move(ops);
    }
  }

 private:
  Item item_of(const Op& op, const DependenceGraph::Vertex& vertex) const {
    Item item{.is_load = is_load(op), .is_passive = vertex.nodes.empty() && !vertex.is_fence};
    const Timeline& timeline = graphs_.timeline();
    double latency = 0;
    for (const int index : vertex.nodes) {
      const Node& node = timeline.nodes[index];
      item.pipes |= bit_of(node.pipe);
      const int outer = op.regions.empty() ? node.scope : timeline.scopes[graphs_.scope_of(op)].parent;
      const NodeTime time = time_of_node(timeline, node, outer, calls_, chip_);
      latency = std::max(latency, time.latency);
      item.busy[node.pipe] += time.busy;
    }
    item.duration = *std::ranges::max_element(item.busy) + latency + 1;
    return item;
  }

  const Chip& chip_;
  DependenceGraphs graphs_;
  VectorCalls calls_;
  std::vector<std::pair<Block*, std::vector<int>>> orders_;
};

}  // namespace

void schedule_blocks(Program& program, const Chip& chip) {
  BlockPlanner planner(program, chip);
  planner.plan(program.function.body, 0);
  planner.apply();
}

}  // namespace ptolab
