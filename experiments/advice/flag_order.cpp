// Follows, through both programs at once, which pipes and flags know that an event is over.
#include "experiments/advice/flag_order.h"

#include <boost/dynamic_bitset.hpp>

#include "compiler/analysis/aliasing.h"
#include "compiler/ir/loops.h"
#include "experiments/advice/sync_steps.h"

namespace ptolab::advice {
namespace {

/// In words of bits. It is about a tenth of a second.
constexpr int64_t kMostOrderWork = 50'000'000;

/// Two for each event: its latest run, and all those before.
using EventBits = boost::dynamic_bitset<>;

/// What a pipe knows, or a flag that is set.
struct News {
  EventBits sure;   ///< On every path of the edited program.
  EventBits maybe;  ///< On some path of the original.
  EventBits lost;   ///< On some path, the original knows it and the edited program does not.

  void hear(const News& teller, Fate fate) {
    if (fate != Fate::Removed) lost -= teller.sure;
    if (fate != Fate::Added) {
      lost |= (fate == Fate::Kept ? teller.lost : teller.maybe) - sure;
      maybe |= teller.maybe;
    }
    if (fate != Fate::Removed) sure |= teller.sure;
  }
  bool operator==(const News&) const = default;
};

/// Of the pipes, and then of the flags.
using AllNews = std::vector<News>;

void join_paths(AllNews& into, const AllNews& other) {
  for (size_t i = 0; i < into.size(); ++i) {
    into[i].sure &= other[i].sure;
    into[i].maybe |= other[i].maybe;
    into[i].lost |= other[i].lost;
  }
}

/// The events are the timeline's nodes; then for each pipe, its hearing something by a way that is not
/// followed here; and then each flag's wait.
class OrderFlow {
 public:
  OrderFlow(const Program& original, const Program& edited, const Chip& chip, bool is_absolute)
      : chip_(chip),
        function_(original.function),
        is_absolute_(is_absolute),
        timeline_(build_timeline(original, chip)),
        steps_(original.function.body, edited.function.body, timeline_),
        node_count_(timeline_.nodes.size()),
        bit_count_(2 * (node_count_ + kPipeCount + steps_.flags().size())) {
    own_.fill(EventBits(bit_count_));
    for (size_t index = 0; index < node_count_; ++index) {
      const Node& node = timeline_.nodes[index];
      if (node.kind != NodeKind::Work) continue;
      nodes_[node.op].push_back(index);
      if (node.pipe != Pipe::All) own_[node.pipe].set(2 * index, 2, true);
    }
    for (const Scope& scope : timeline_.scopes)
      if (scope.kind == ScopeKind::Loop) loops_[scope.op].trips = scope.trips;
  }

  bool holds() {
    for (const FlagUse& flag : steps_.flags())
      if (!flag.alternates && (is_absolute_ || flag.is_edited)) return false;
    const EventBits none(bit_count_);
    AllNews news(kPipeCount + steps_.flags().size(), {~none, none, none});
    return steps_.are_aligned() && follow(steps_.all(), news);
  }

 private:
  /// What reaches a loop's head is kept between visits, so that nesting does not multiply the work.
  struct LoopNews {
    Range trips;
    AllNews head, exit;
  };

  static size_t place_of(Pipe pipe) { return static_cast<size_t>(pipe); }

  bool follow(const std::vector<SyncStep>& steps, AllNews& news) {
    return std::ranges::all_of(steps, [&](const SyncStep& step) {
      const Op& op = *step.op;
      if (op.regions.empty() && !op.synchronises() && !nodes_.contains(&op) && !is_opaque(op)) return true;
      work_ += static_cast<int64_t>(news.size() * (8 + bit_count_ / 64));
      if (work_ > kMostOrderWork) return false;
      if (is_loop(op)) return follow_loop(step, news);
      if (op.code() == OpCode::If) {
        AllNews other = news;
        if (!follow(step.regions[0], news) || !follow(step.regions[1], other)) return false;
        join_paths(news, other);
        return true;
      }
      if (op.code() == OpCode::Barrier) return pass_barrier(step, news);
      if (step.flag >= 0 && steps_.flags()[step.flag].alternates) return pass_flag(step, news);
      return (!is_opaque(op) || pass_opaque(step, news)) && pass_work(op, news);
    });
  }

  bool follow_loop(const SyncStep& step, AllNews& news) {
    LoopNews& loop = loops_.at(step.op);
    const auto widens = [&](const AllNews& more) {
      const AllNews before = loop.head;
      before.empty() ? void(loop.head = more) : join_paths(loop.head, more);
      return loop.head != before;
    };
    for (bool again = widens(news); again; again = loop.trips.high > 1 && widens(loop.exit)) {
      loop.exit = loop.head;
      if (!follow(step.regions[0], loop.exit)) return false;
    }
    loop.trips.low > 0 ? void(news = loop.exit) : join_paths(news, loop.exit);
    return true;
  }

  /// With the end of all that the pipe has started.
  News drained(Pipe pipe, const AllNews& news) const {
    const News& known = news[place_of(pipe)];
    return {known.sure | own_[pipe], known.maybe | own_[pipe], known.lost - own_[pipe]};
  }

  /// What S knows is over before anything later is issued.
  static void issue(AllNews& news) {
    for (const Pipe pipe : kPipes)
      if (pipe != Pipe::S) news[place_of(pipe)].hear(news[place_of(Pipe::S)], Fate::Kept);
  }

  static void run_event(size_t event, std::optional<Pipe> known_to, AllNews& news) {
    const size_t latest = 2 * event, earlier = latest + 1;
    for (News& each : news) {
      each.sure[earlier] &= each.sure[latest];
      each.maybe[earlier] |= each.maybe[latest];
      each.lost[earlier] |= each.lost[latest];
      each.sure[latest] = each.maybe[latest] = each.lost[latest] = false;
    }
    if (!known_to) return;
    News& known = news[place_of(*known_to)];
    known.sure[latest] = known.maybe[latest] = true;
    if (known_to == Pipe::S) issue(news);
  }

  bool pass_barrier(const SyncStep& step, AllNews& news) const {
    const Pipe pipe = step.op->pipe_immediate(0);
    if (pipe == Pipe::S) return true;
    if (pipe != Pipe::All) {
      news[place_of(pipe)].hear({own_[pipe], own_[pipe], EventBits(bit_count_)}, step.fate);
      return true;
    }
    for (const Pipe each : kPipes) news[place_of(Pipe::S)].hear(drained(each, news), step.fate);
    issue(news);
    return true;
  }

  bool pass_flag(const SyncStep& step, AllNews& news) const {
    const Pipe from = step.op->pipe_immediate(0), to = step.op->pipe_immediate(1);
    const size_t wait = node_count_ + kPipeCount + step.flag;
    News& carried = news[kPipeCount + step.flag];
    if (step.op->code() == OpCode::SetFlag) {
      carried = drained(from, news);
      // A set that overtakes the previous wait is lost.
      const bool is_new = is_absolute_ || steps_.flags()[step.flag].is_added;
      return step.fate == Fate::Removed || (is_new ? carried.sure[2 * wait] : !carried.lost[2 * wait]);
    }
    news[place_of(to)].hear(carried, step.fate);
    if (to == Pipe::S) issue(news);
    if (step.fate != Fate::Removed) run_event(wait, to, news);
    return true;
  }

  /// Whether it may order pipes or cores in a way that is not followed here.
  bool is_opaque(const Op& op) const {
    if (op.code() != OpCode::Tile) return op.synchronises() || reaches_beyond_core(op);
    const auto nodes = nodes_.find(&op);
    return op.info->indexes_global() ||
           (nodes != nodes_.end() && timeline_.nodes[nodes->second.back()].unit_flags) ||
           TileOp(op, function_, chip_.arch).library_flags() != LibraryFlags::None;
  }

  /// It may pass on all that any pipe knows, and bring any pipe news that every later op needs.
  bool pass_opaque(const SyncStep& step, AllNews& news) const {
    if (is_absolute_) return true;
    const auto has_lost = [&](Pipe pipe) { return drained(pipe, news).lost.any(); };
    if (step.fate != Fate::Kept || std::ranges::any_of(kPipes, has_lost)) return false;
    for (const Pipe pipe : kPipes) run_event(node_count_ + place_of(pipe), pipe, news);
    return true;
  }

  bool pass_work(const Op& op, AllNews& news) {
    const auto nodes = nodes_.find(&op);
    if (nodes == nodes_.end()) return true;
    for (const size_t index : nodes->second) {
      const Pipe pipe = timeline_.nodes[index].pipe;
      if (pipe == Pipe::All) continue;
      const News& known = news[place_of(pipe)];
      EventBits& harmless = harmless_.try_emplace(index, bit_count_).first->second;
      const EventBits open = (is_absolute_ ? ~known.sure : known.lost) - harmless;
      for (size_t bit = open.find_first(); bit < 2 * (node_count_ + kPipeCount); bit = open.find_next(bit)) {
        if (bit / 2 >= node_count_ || may_clash(static_cast<int>(bit / 2), static_cast<int>(index)))
          return false;
        harmless.set(bit);
      }
      run_event(index, std::nullopt, news);
    }
    return true;
  }

  /// Whether a run of `later` needs a flag or a barrier after some earlier run of `earlier`.
  bool may_clash(int earlier, int later) {
    constexpr int64_t kWorkPerPair = 50;
    work_ += kWorkPerPair;
    const Node &a = timeline_.nodes[earlier], &b = timeline_.nodes[later];
    if (a.pipe == b.pipe && (a.pipe == Pipe::S || (a.pipe == Pipe::V && chip_.vector_in_order) ||
                             a.only_orders || b.only_orders || (a.large_multiply && b.large_multiply)))
      return false;
    const auto meet = [&](Relation relation) {
      for (const TileAccess& x : a.tiles)
        for (const TileAccess& y : b.tiles)
          if ((x.writes || y.writes) && (x.role != y.role || x.role != AccessRole::LibraryScratch) &&
              may_alias(timeline_, x, y, relation))
            return true;
      for (const GlobalAccess& x : a.globals)
        for (const GlobalAccess& y : b.globals)
          if ((x.use != GlobalUse::Read || y.use != GlobalUse::Read) && may_alias(timeline_, x, y, relation))
            return true;
      return false;
    };
    int loop = timeline_.scopes[timeline_.common_scope(earlier, later)].loop;
    if (earlier < later && meet({loop, false})) return true;
    for (; loop != 0; loop = timeline_.outer_loop(loop))
      if (timeline_.scopes[loop].trips.high > 1 && meet({loop, true})) return true;
    return false;
  }

  const Chip& chip_;
  const Function& function_;
  const bool is_absolute_;  ///< All must be ordered, whether the original orders it or not.
  const Timeline timeline_;
  const SyncSteps steps_;
  const size_t node_count_, bit_count_;
  PerPipe<EventBits> own_;
  std::map<const Op*, std::vector<size_t>> nodes_;
  std::map<const Op*, LoopNews> loops_;
  std::map<size_t, EventBits> harmless_;  ///< For a node, the events that it is known not to need.
  int64_t work_ = 0;
};

}  // namespace

bool keeps_order(const Program& original, const Program& edited, const Chip& chip) {
  return OrderFlow(original, edited, chip, false).holds();
}

bool orders_everything(const Program& program, const Chip& chip) {
  return OrderFlow(program, program, chip, true).holds();
}

}  // namespace ptolab::advice
