#include "compiler/ir/loops.h"
#include "compiler/passes/loop_plan.h"
#include "experiments/advice/candidates.h"
#include "sim/explore/launch_sizes.h"

namespace ptolab::advice {
namespace {

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

class OptionChanges {
 public:
  OptionChanges(const Bench& bench, const LineUses& uses)
      : bench_(bench),
        uses_(uses),
        kernel_(bench.subject().source.kernel),
        given_(bench.subject().options_with({}).compile),
        choices_(bench.original().task().compiled.choices) {}

  std::vector<Rivals> all() const { return {sync(), buffers(), banks(), reorder(), automatic(), blocks()}; }

 private:
  Location place_of(const LineUse* use) const {
    return use != nullptr ? use->where : as_reported(kernel_.programs[0].function.location);
  }
  Location busiest_load() const {
    return place_of(
        uses_.heaviest([](const LineUse& use) { return use.loads && use.count > 1 ? use.bytes : 0; }));
  }
  bool has_best_flags() const {
    return choices_.sync == SyncMode::Minimal || choices_.sync == SyncMode::Ideal;
  }
  Words new_flags() const { return has_best_flags() ? Words{} : Words{"--sync", "minimal"}; }
  /// Only automatic mode disregards `tassign`, so its other choices are taken back.
  bool needs_automatic() const { return has_assignments(kernel_) && !given_.automatic; }
  Words new_addresses() const {
    if (choices_.memory == MemoryMode::Spread) return {};
    if (!needs_automatic()) return {"--memory", "spread"};
    return Words{"--auto", "--memory", "spread"} + (given_.reorder ? Words{} : Words{"--no-reorder"});
  }

  Rivals sync() const {
    if (has_best_flags()) return {};
    const auto waits = [](const LineUse& use) {
      return use.name.find("barrier") != std::string::npos || use.name.find("wait") != std::string::npos
                 ? static_cast<double>(use.count)
                 : 0;
    };
    return {{Topic::Sync,
             "let the compiler place the flags and barriers, with only those that the data needs",
             place_of(uses_.heaviest(waits)), new_flags()}};
  }

  Rivals buffers() const {
    if (!any_op(kernel_, is_loop)) return {};
    const Words basis = new_addresses() + new_flags();
    Rivals rivals;
    for (const int count : {2, 3, 4, kAutoBuffers}) {
      if (count == choices_.buffers) continue;
      rivals.push_back(
          {Topic::Buffers,
           fmt::format("give streamed tiles {}, so that one is filled while another is used",
                       count == kAutoBuffers ? "as many buffers as pay" : fmt::format("{} buffers", count)),
           busiest_load(), basis + Words{"--buffers", buffers_name(count)}});
      if (!basis.empty())
        rivals.back().prerequisites = basis + Words{"--buffers", buffers_name(choices_.buffers)};
    }
    return rivals;
  }

  Rivals banks() const {
    const LineUse* worst = uses_.heaviest([](const LineUse& use) { return use.conflict_cycles; });
    Words words = new_addresses();
    if (words.empty()) return {};
    if (needs_automatic())
      words = words + Words{"--sync", std::string(kSyncModeNames[choices_.sync]), "--buffers",
                            buffers_name(choices_.buffers)};
    return {{Topic::Banks,
             worst != nullptr
                 ? spelt_for(worst->where,
                             fmt::format("the operands of {} meet in the banks of UB; let the compiler "
                                         "place the tiles apart",
                                         worst->name))
                 : "let the compiler place the tiles, so that fewer of them wait for the same bytes",
             worst != nullptr ? worst->where : busiest_load(), words}};
  }

  /// The cube core's first loop that can run ahead of the vector cores, if tiles may move.
  std::optional<Location> loop_to_pipeline() const try {
    if (kernel_.programs.size() < 2 || needs_automatic()) return {};
    const Compiled trial = compile(kernel_, bench_.chip(), {.memory = MemoryMode::Spread, .reorder = true});
    for (const LoopPlan& loop : trial.loops == nullptr ? std::span<const LoopPlan>() : trial.loops->list)
      if (loop.lead > 0 && loop.sides.size() == 2) return as_reported(loop.sides[0].where);
    return {};
  } catch (const InputError&) {
    return {};
  }

  Rivals reorder() const {
    if (given_.reorder || choices_.reorder) return {};
    const Words basis = given_.sync ? new_flags() : Words{};
    if (const std::optional<Location> loop = loop_to_pipeline())
      return {{Topic::Reorder,
               "pipeline this loop, so that the cube and vector cores work on different trips at once", *loop,
               basis + new_addresses() + Words{"--reorder"}, new_flags()}};
    return {{Topic::Reorder,
             "let the compiler order the ops anew, so that loads start early and pipes overlap",
             busiest_load(), basis + Words{"--reorder"}, new_flags()}};
  }

  Rivals automatic() const {
    if (given_.automatic) return {};
    Words words{"--auto"};
    if (given_.sync) words = words + new_flags();
    if (given_.memory) words = words + Words{"--memory", "spread"};
    if (given_.buffers) words = words + Words{"--buffers", "auto"};
    return {{Topic::Auto, "leave addresses, buffers, order and flags all to the compiler", busiest_load(),
             words}};
  }

  Rivals blocks() const {
    const Subject& subject = bench_.subject();
    if (subject.is_in_layer || launch_sizes_to_check(kernel_, subject.request.arguments).size() < 2)
      return {};
    const int now = bench_.original().task().blocks;
    const int cores = kernel_.program_for(CoreKind::Cube) != nullptr ? bench_.chip().cube_cores
                                                                     : bench_.chip().vector_cores;
    std::set<int> sizes{now / 2, now / 4, std::min(now, cores)};
    // With more blocks, a kernel that does not ask how many there are would only do more.
    if (reads_block_count(kernel_, subject.request.arguments))
      sizes.insert({cores / 4, cores / 2, cores, 2 * cores});
    Location where;
    any_op(kernel_, [&](const Op& op) {
      if (op.code() == OpCode::BlockIndex && where.line == 0) where = as_reported(op.location);
      return false;
    });
    Rivals rivals;
    for (const int size : sizes)
      if (size > 0 && size != now)
        rivals.push_back(
            {.topic = Topic::Blocks,
             .message = fmt::format(
                 "launch {} block(s) in place of {}; with these arguments they write the same bytes", size,
                 now),
             .where = where.line > 0 ? where : place_of(nullptr),
             .options = {"--blocks", std::to_string(size)}});
    return rivals;
  }

  const Bench& bench_;
  const LineUses& uses_;
  const Kernel& kernel_;
  const CompileOptions given_;
  const Choices choices_;
};

}  // namespace

std::vector<Rivals> option_changes(const Bench& bench, const LineUses& uses) {
  return OptionChanges(bench, uses).all();
}

}  // namespace ptolab::advice
