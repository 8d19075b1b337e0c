#include "compiler/passes/reorder.h"
#include "compiler/passes/schedule/peel.h"
#include "compiler/passes/schedule/skew.h"
#include "compiler/passes/schedule/stage_time.h"

namespace ptolab {
namespace {

/// The other core's stage and the two copies through memory take about as long as two trips.
constexpr int kUsualLeadAcrossCores = 2;
/// Stages within a core cost code and slots, so their estimate must promise this much.
constexpr double kLeastGainOfStages = 1.15;

bool has_op(const Op& loop, OpCode code) {
  return any_op(loop.regions[0], [&](const Op& op) { return op.code() == code; });
}

bool hears_replies(const Op& loop) { return has_op(loop, OpCode::Push) && has_op(loop, OpCode::Pop); }

/// Adds one core's steps and links to the plan. Returns the step of each node.
std::map<int, int> describe(const Iteration& iteration, const ProgramFacts& facts, LoopPlan& plan) {
  std::map<int, int> step_of;
  for (const auto& [index, part] : iteration.part_of) {
    const Node& node = facts.timeline().nodes[index];
    step_of[index] = static_cast<int>(plan.steps.size());
    plan.steps.push_back({node.op->location, facts.program.core, node.pipe,
                          node.scope == iteration.scope && !iteration.parts[part].is_repeatable});
  }
  for (const auto& [from, to, kind, distance] : iteration.edges)
    if (kind != DependenceKind::Order) plan.links.push_back({step_of[from], step_of[to], distance});
  return step_of;
}

/// Links each push to its pop, and that to the readers of its tile.
void describe(const std::array<Speaker, 2>& cores, std::span<const ProgramFacts> facts, LoopPlan& plan) {
  std::array step_of{describe(cores[0].iteration, facts[0], plan),
                     describe(cores[1].iteration, facts[1], plan)};
  for (const auto& [sender, push, pop] : messages_of(cores)) {
    const int hearer = 1 - sender;
    const auto step_for = [&](int side, const FifoStep& step) {
      const auto is_its_node = [&](const auto& entry) {
        return facts[side].timeline().nodes[entry.first].op == step.op;
      };
      return std::ranges::find_if(step_of.at(side), is_its_node);
    };
    const auto sent = step_for(sender, *push), popped = step_for(hearer, *pop);
    if (sent == step_of.at(sender).end() || popped == step_of.at(hearer).end()) continue;
    plan.links.push_back({sent->second, popped->second});
    const auto is_popped_tile = [&](Value value) {
      return facts[hearer].origin_of(value) == pop->op->results[0];
    };
    for (const auto& [node, step] : step_of.at(hearer))
      if (std::ranges::any_of(facts[hearer].timeline().nodes[node].op->operands, is_popped_tile))
        plan.links.push_back({popped->second, step});
  }
}

class LoopPlanner {
 public:
  LoopPlanner(const Kernel& kernel, const Chip& chip, const Pipelining& options)
      : chip_(chip), options_(options), facts_(facts_of(kernel, chip)), skews_(facts_.size()) {}

  /// `peeled` has for each program the indices of the outer loops that go before their inner ones.
  std::vector<LoopPlan> plan(const std::vector<std::set<Value>>& peeled) {
    if (facts_.size() == 2) {
      for (const LoopPair& pair : find_loop_pairs(facts_[0], facts_[1]))
        if (!is_within(*pair.cube, 0, taken_[0])) plan_pair({pair.cube, pair.vector});
      note_lone_loops();
    }
    for (size_t side = 0; side < facts_.size() && options_.lead != 0; ++side) {
      std::vector<const Op*> loops = loops_of(side);
      std::ranges::stable_partition(
          loops, [&](const Op* loop) { return peeled[side].contains(loop->regions[0].arguments[0]); });
      for (const Op* loop : loops)
        if (!is_within(*loop, side, taken_.at(side))) plan_alone(*loop, side);
    }
    return std::move(plans_);
  }

  std::vector<std::vector<Skew>> take_skews() { return std::move(skews_); }

 private:
  /// Inner ones first.
  std::vector<const Op*> loops_of(size_t side) const {
    std::vector<const Op*> loops;
    for (const Scope& scope : facts_[side].timeline().scopes)
      if (scope.kind == ScopeKind::Loop && scope.op->code() == OpCode::For && scope.trips.high > 1)
        loops.push_back(scope.op);
    std::ranges::reverse(loops);
    return loops;
  }

  /// Whether the loop lies in one of the scopes, or holds one. Only one loop of a nest is pipelined.
  bool is_within(const Op& loop, size_t side, std::span<const Scope* const> scopes) const {
    const Scope& scope = facts_[side].scope_of(loop);
    return std::ranges::any_of(
        scopes, [&](const Scope* other) { return other->begin < scope.end && scope.begin < other->end; });
  }

  Iteration analyse(const Op& loop, size_t side) const {
    Iteration iteration = iteration_of(loop, facts_[side], options_.tiles_move);
    if (size_of(facts_[side].program.function.type_of(loop.operands[0]).element) < 4)
      iteration.obstacle = "its index is too narrow to run past its end";
    return iteration;
  }

  /// At least one trip must see all stages at work.
  int lead_for(const Iteration& iteration, int stages, int usual) const {
    const int wanted = std::min(options_.lead.value_or(usual), options_.most_lead);
    return static_cast<int>(std::min<int64_t>(wanted, (iteration.trips.high - 1) / (stages - 1)));
  }

  void take(const Iteration& iteration, size_t side, const Stages& stages, int lead, LoopPlan::Side& report) {
    taken_.at(side).push_back(&facts_[side].scope_of(*iteration.loop));
    report.stages = count_of(stages);
    if (report.stages > 1)
      report.crossing_tiles = static_cast<int>(
          skews_[side].emplace_back(iteration, stages, lead, options_.spare_slots).crossings.size());
  }

  void plan_pair(std::array<const Op*, 2> loops) {
    if (facts_[0].scope_of(*loops[0]).trips.high < 2) return;
    const bool holds_a_pair = is_within(*loops[0], 0, paired_);
    paired_.push_back(&facts_[0].scope_of(*loops[0]));
    LoopPlan& plan = plans_.emplace_back();
    std::array<Speaker, 2> cores;
    for (const size_t side : {0, 1}) {
      plan.sides.push_back({facts_[side].program.core, loops[side]->location});
      cores[side].iteration = analyse(*loops[side], side);
      auto steps = fifo_steps_of(*loops[side], facts_[side], chip_.arch);
      if (steps) cores[side].steps = std::move(*steps);
      if (!steps)
        plan.obstacle = "a trip's FIFO ops are not fixed, or one slot is held while the next is taken";
      if (!cores[side].iteration.obstacle.empty()) plan.obstacle = cores[side].iteration.obstacle;
    }
    describe(cores, facts_, plan);
    if (!hears_replies(*loops[0]))
      plan.obstacle = "tiles go one way, so the cores overlap as it is";
    else if (plan.obstacle.empty() && !cores[0].steps.empty())
      plan.obstacle = choose_lead(cores, plan.lead);
    if (plan.lead == 0) {
      if (holds_a_pair) plans_.pop_back();
      return;
    }
    for (const size_t side : {0, 1})
      take(cores[side].iteration, side, cores[side].stages, plan.lead, plan.sides[side]);
  }

  /// What ties a core's first push to its last pop, in words.
  std::string knot_in(const std::array<Speaker, 2>& cores) const {
    std::string tie = "its pushes and pops depend on each other";
    for (const size_t side : {0, 1}) {
      const auto& [iteration, steps, stages, cycles] = cores[side];
      const std::vector<Op>& body = iteration.loop->regions[0].ops;
      const auto push =
          std::ranges::find(steps, OpCode::Push, [](const FifoStep& step) { return step.op->code(); });
      const auto pop = std::find_if(push, steps.end(),
                                    [](const FifoStep& step) { return step.op->code() == OpCode::Pop; });
      const auto spans_reply = [&](int late, int early) {
        return pop != steps.end() && early <= push->part && late >= pop->part && late < std::ssize(body) &&
               cycles[late] == cycles[pop->part] && cycles[early] == cycles[late];
      };
      const auto name_of = [&](int node) {
        return line_name(facts_[side].timeline().nodes[node].op->location);
      };
      for (const auto& [from, to, kind, distance] : iteration.edges)
        if (distance == 1 && spans_reply(iteration.part_of.at(from), iteration.part_of.at(to)))
          return fmt::format("{} waits for the reply, and {} of the next trip must follow it", name_of(from),
                             name_of(to));
      for (const auto& [a, b] : iteration.ties)
        if (spans_reply(std::max(a, b), std::min(a, b)))
          tie = fmt::format(
              "{} and {} must stay in one trip, for a scalar, a tile without slots or GM that cores share",
              line_name(body[std::min(a, b)].location), line_name(body[std::max(a, b)].location));
    }
    return tie + (options_.tiles_move ? "" : "; tiles get no slots under --memory keep");
  }

  /// Returns what forbids any lead, if something does.
  std::string choose_lead(std::array<Speaker, 2>& cores, int& lead) const {
    if (options_.lead == 0) return "the lead is 0";
    find_stages_across_cores(cores);
    const int stages = std::max(count_of(cores[0].stages), count_of(cores[1].stages));
    if (stages == 1) return knot_in(cores);
    if (options_.most_lead == 0) return "there is no room for slots of the tiles that would cross stages";
    lead = lead_for(cores[0].iteration, stages, kUsualLeadAcrossCores);
    if (lead == 0) return "it has too few trips";
    while (lead > 0 && !converse_as_before(cores, lead)) --lead;
    if (lead == 0 && stages == kMostStagesAcrossCores)
      return fmt::format("it needs more than {} stages", stages);
    return lead > 0 ? "" : "its FIFOs have too few slots, or would hand their tiles over in another order";
  }

  void note_lone_loops() {
    for (const Op* loop : loops_of(0)) {
      if (!hears_replies(*loop) || is_within(*loop, 0, paired_)) continue;
      paired_.push_back(&facts_[0].scope_of(*loop));
      LoopPlan& plan = plans_.emplace_back(LoopPlan{
          {{CoreKind::Cube, loop->location}}, 0, "no loop of the vector cores is sure to keep step with it"});
      describe(analyse(*loop, 0), facts_[0], plan);
    }
  }

  void plan_alone(const Op& loop, size_t side) {
    const Iteration iteration = analyse(loop, side);
    // Where the library miscounts its credits, only the kernel's own pace keeps the producer from overtaking.
    const auto holds_slots = [&](const ProgramFacts& facts) {
      return !gives_up_slots_at_once(facts, chip_.arch);
    };
    if (!iteration.obstacle.empty() ||
        (any_op(loop.regions[0], uses_fifo) && std::ranges::any_of(facts_, holds_slots)))
      return;
    const Stages stages = stages_within_core(iteration, options_.lead.has_value());
    const int lead = count_of(stages) == 1 ? 0 : lead_for(iteration, count_of(stages), 1);
    if (lead == 0) return;
    if (!options_.lead) {
      const StageTimer timer(iteration, facts_[side], chip_);
      Stages as_written = stages;
      for (int& stage : as_written) stage = std::min(stage, 0);
      if (timer.cycles(as_written, 0) <= kLeastGainOfStages * timer.cycles(stages, lead)) return;
    }
    LoopPlan& plan = plans_.emplace_back(LoopPlan{{{facts_[side].program.core, loop.location}}, lead});
    describe(iteration, facts_[side], plan);
    take(iteration, side, stages, lead, plan.sides[0]);
  }

  const Chip& chip_;
  Pipelining options_;
  std::vector<ProgramFacts> facts_;
  std::vector<std::vector<Skew>> skews_;
  std::array<std::vector<const Scope*>, 2> taken_;
  std::vector<const Scope*> paired_;
  std::vector<LoopPlan> plans_;
};

}  // namespace

std::vector<LoopPlan> pipeline_loops(Kernel& kernel, const Chip& chip, const Pipelining& options) {
  if (!any_op(kernel, [](const Op& op) { return op.code() == OpCode::For; })) return {};
  std::vector<std::set<Value>> peeled(kernel.programs.size());
  if (options.lead > 0 && options.most_lead > 0)
    for (size_t side = 0; side < peeled.size(); ++side)
      peeled[side] = peel_first_trips(kernel.programs[side], chip);
  LoopPlanner planner(kernel, chip, options);
  std::vector<LoopPlan> plans = planner.plan(peeled);
  const std::vector<std::vector<Skew>> skews = planner.take_skews();
  for (size_t side = 0; side < skews.size(); ++side) skew_loops(kernel.programs[side].function, skews[side]);
  return plans;
}

}  // namespace ptolab
