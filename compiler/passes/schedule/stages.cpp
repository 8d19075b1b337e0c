#include "compiler/passes/schedule/stages.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/strong_components.hpp>
#include <deque>

#include "compiler/ir/fifo_rules.h"
#include "models/estimate/loop_estimate.h"
#include "support/work_bound.h"

namespace ptolab {
namespace {

/// Beyond these, more slots and more code cost more than they gain.
constexpr int kMostStagesWithinCore = 4;

/// No part may be in an earlier stage than one that it depends on, whatever the distance. So the parts of a
/// cycle share a stage, and the cycles form a graph without any.
class StageGraph {
 public:
  struct Link {
    bool brings_data = false;
    bool begins_stage = false;
  };

  /// Returns the number of the iteration's first part.
  int add(const Iteration& iteration) {
    const auto first = static_cast<int>(parts_.size());
    for (const Iteration::Part& part : iteration.parts) {
      parts_.push_back(&part);
      boost::add_vertex(graph_);
    }
    for (const auto& [from, to, kind, distance] : iteration.edges)
      link(first + iteration.part_of.at(from), first + iteration.part_of.at(to),
           {kind == DependenceKind::ReadAfterWrite && distance == 0});
    for (const auto& [a, b] : iteration.ties) tie(first + a, first + b);
    return first;
  }

  void link(int from, int to, Link link) { boost::add_edge(from, to, link, graph_); }
  void tie(int a, int b) {
    link(a, b, {});
    link(b, a, {});
  }

  Stages solve(bool by_pipes, bool prefetches) {
    condense();
    // Boost numbers a cycle after all that depend on it.
    for (auto group = groups_.rbegin(); group != groups_.rend(); ++group)
      pass_on(*group, by_pipes, prefetches);
    // A load, or what only prepares loaded tiles, joins its first reader, so that it needs no slots.
    for (Group& group : groups_) {
      if (!group.floats || group.out.empty()) continue;
      group.stage = INT32_MAX;
      for (const auto& [to, link] : group.out)
        group.stage = std::min(group.stage, groups_[to].stage - (link.begins_stage ? 1 : 0));
    }
    Stages stages;
    for (size_t part = 0; part < parts_.size(); ++part)
      stages.push_back(parts_[part]->is_repeatable
                           ? kEveryStage
                           : std::min(groups_[group_of_[part]].stage,
                                      (by_pipes ? kMostStagesWithinCore : kMostStagesAcrossCores) - 1));
    return stages;
  }

  /// After solve(): a number that the parts of one cycle share.
  const std::vector<int>& cycles() const { return group_of_; }

 private:
  struct Group {
    std::vector<std::pair<int, Link>> out;
    unsigned pipes = 0;
    unsigned pipes_left = 0;  ///< Those that its data has passed through in this stage.
    bool only_loads = true;
    bool floats = true;  ///< Nothing that it reads has come from another core, or round a cycle.
    int parts = 0;
    int stage = 0;
  };

  void condense() {
    group_of_.resize(parts_.size());
    groups_.resize(boost::strong_components(graph_, group_of_.data()));
    for (size_t index = 0; index < parts_.size(); ++index) {
      const Iteration::Part& part = *parts_[index];
      Group& group = groups_[group_of_[index]];
      group.pipes |= part.pipes;
      group.only_loads &= part.is_load || part.nodes.empty();
      group.parts += part.nodes.empty() ? 0 : 1;
      group.floats &= !part.uses_fifo && group.parts <= 1;
      for (const auto edge : boost::make_iterator_range(boost::out_edges(index, graph_)))
        if (const int to = group_of_[boost::target(edge, graph_)]; to != group_of_[index])
          group.out.emplace_back(to, graph_[edge]);
    }
  }

  void pass_on(Group& from, bool by_pipes, bool prefetches) {
    for (auto& [index, link] : from.out) {
      spend_work();
      Group& to = groups_[index];
      const unsigned new_pipes = to.pipes & ~from.pipes;
      if (by_pipes && link.brings_data)
        link.begins_stage = (new_pipes & (from.pipes_left | bit_of(Pipe::S))) != 0 ||
                            (prefetches && from.only_loads && from.floats && from.stage == 0);
      const int stage = from.stage + (link.begins_stage ? 1 : 0);
      if (stage > to.stage) to = {std::move(to.out), to.pipes, 0, to.only_loads, to.floats, to.parts, stage};
      if (!link.brings_data) continue;
      to.floats &= from.floats;
      to.only_loads = false;
      if (from.stage == to.stage) to.pipes_left |= (from.pipes_left | from.pipes) & ~to.pipes;
    }
  }

  boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, Link> graph_;
  std::vector<const Iteration::Part*> parts_;
  std::vector<int> group_of_;
  std::vector<Group> groups_;
};

/// Numbers the stages that are in use from 0, without gaps.
Stages compacted(Stages stages) {
  std::set<int> used(stages.begin(), stages.end());
  used.erase(kEveryStage);
  for (int& stage : stages)
    if (stage != kEveryStage) stage = static_cast<int>(std::distance(used.begin(), used.find(stage)));
  return stages;
}

/// Plays the FIFO ops of both cores, each of which goes on until it has to wait.
class Rehearsal {
 public:
  /// More slots than this are not counted on.
  static constexpr int kMostSlots = 16;

  Rehearsal(const std::array<Speaker, 2>& cores, int lead, int trips) {
    for (const int side : {0, 1}) {
      const Speaker& core = cores[side];
      const int stages = count_of(core.stages);
      for (int round = 0; round < trips + (stages - 1) * lead; ++round)
        for (int stage = 0; stage < stages; ++stage)
          if (const int trip = round - stage * lead; trip >= 0 && trip < trips)
            add(core, stage, trip, scripts_[side]);
    }
  }

  bool succeeds() {
    for (bool moved = true; std::exchange(moved, false);)
      for (std::deque<Line>& script : scripts_)
        for (; !script.empty() && play(script.front()); script.pop_front()) moved = true;
    return scripts_[0].empty() && scripts_[1].empty();
  }

 private:
  /// A trip, and a place among that trip's tiles of one channel.
  using Tile = std::pair<int, int>;
  struct Line {
    const FifoStep* step;
    Tile tile;
  };
  struct Channel {
    std::deque<Tile> tiles;
    int taken_slots = 0;
  };

  static void add(const Speaker& core, int stage, int trip, std::deque<Line>& script) {
    std::map<int, int> passed;
    spend_work(std::ssize(core.steps));
    for (const FifoStep& step : core.steps) {
      if (core.stages[step.part] == stage) script.push_back({&step, {trip, passed[step.channel]}});
      if (step.op->code() == OpCode::Push || step.op->code() == OpCode::Pop) ++passed[step.channel];
    }
  }

  bool play(const Line& line) {
    const FifoStep& step = *line.step;
    Channel& channel = channels_[step.channel];
    if (step.waits_for_room) {
      if (channel.taken_slots >= std::min(sure_slots(step.slots), kMostSlots)) return false;
      ++channel.taken_slots;
    }
    if (step.op->code() == OpCode::Push) channel.tiles.push_back(line.tile);
    if (step.op->code() == OpCode::Pop) {
      if (channel.tiles.empty() || channel.tiles.front() != line.tile) return false;
      channel.tiles.pop_front();
    }
    if (step.makes_room) --channel.taken_slots;
    return true;
  }

  std::array<std::deque<Line>, 2> scripts_;
  std::map<int, Channel> channels_;
};

}  // namespace

Stages stages_within_core(const Iteration& iteration, bool prefetches) {
  StageGraph graph;
  graph.add(iteration);
  for (int part = 0, first = -1; part < std::ssize(iteration.parts); ++part)
    if (iteration.parts[part].uses_fifo) graph.tie(first < 0 ? first = part : first, part);
  return compacted(graph.solve(true, prefetches));
}

std::vector<Message> messages_of(const std::array<Speaker, 2>& cores) {
  std::vector<Message> messages;
  for (const int sender : {0, 1}) {
    std::map<int, std::deque<const FifoStep*>> pushes;
    for (const FifoStep& step : cores[sender].steps)
      if (step.op->code() == OpCode::Push) pushes[step.channel].push_back(&step);
    for (const FifoStep& step : cores[1 - sender].steps) {
      std::deque<const FifoStep*>& sent = pushes[step.channel];
      if (step.op->code() != OpCode::Pop || sent.empty()) continue;
      messages.push_back({sender, sent.front(), &step});
      sent.pop_front();
    }
  }
  return messages;
}

void find_stages_across_cores(std::array<Speaker, 2>& cores) {
  StageGraph graph;
  const std::array first{graph.add(cores[0].iteration), graph.add(cores[1].iteration)};
  const int opener = cores[0].steps.at(0).op->code() == OpCode::Pop ? 1 : 0;
  for (const auto& [sender, push, pop] : messages_of(cores))
    graph.link(first.at(sender) + push->part, first.at(1 - sender) + pop->part, {true, sender != opener});
  for (const int side : {0, 1}) {
    std::map<int, int> latest;
    for (const FifoStep& step : cores[side].steps) {
      const int part = first.at(side) + step.part;
      const int earlier = std::exchange(latest.try_emplace(step.channel, part).first->second, part);
      graph.link(earlier, part, {});
      if (step.op->code() == OpCode::Free) graph.link(part, earlier, {});
    }
  }
  const Stages stages = graph.solve(false, false);
  cores[0].cycles = {graph.cycles().begin(), graph.cycles().begin() + first[1]};
  cores[1].cycles = {graph.cycles().begin() + first[1], graph.cycles().end()};
  cores[0].stages = compacted({stages.begin(), stages.begin() + first[1]});
  cores[1].stages = compacted({stages.begin() + first[1], stages.end()});
}

bool converse_as_before(const std::array<Speaker, 2>& cores, int lead) {
  const int lag = (std::max(count_of(cores[0].stages), count_of(cores[1].stages)) - 1) * lead;
  for (int trips = 1; trips <= lag + 1; ++trips)
    if (!Rehearsal(cores, lead, trips).succeeds()) return false;
  // By then every FIFO that can fill has, and further trips only repeat these.
  return Rehearsal(cores, lead, 2 * (lag + Rehearsal::kMostSlots)).succeeds();
}

}  // namespace ptolab
