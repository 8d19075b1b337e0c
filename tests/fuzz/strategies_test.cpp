// Every strategy must be safe, and must not change a single bit of the results.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>
#include <random>

#include "compiler/analysis/dependence_graph.h"
#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "tests/fuzz/generator.h"
#include "tests/fuzz/toggles.h"
#include "tests/kernels.h"

namespace ptolab::testing {
namespace {

const std::vector<CompileOptions> kStrategies{
    {SyncMode::Minimal},
    {SyncMode::Pairwise},
    {SyncMode::Ideal},
    {.sync = SyncMode::Minimal, .event_ids = 2},
    {.sync = SyncMode::Minimal, .event_ids = 1},
    {.sync = SyncMode::Minimal, .event_ids = 0},
    {SyncMode::Minimal, MemoryMode::Compact},
    {SyncMode::Barrier, MemoryMode::Compact},
    {SyncMode::Pairwise, MemoryMode::Spread, 2},
    {SyncMode::Minimal, MemoryMode::Spread, 2},
    {.memory = MemoryMode::Compact, .buffers = 3, .event_ids = 2},
    {.automatic = true},
    {.reorder = true},
    {.automatic = true, .reorder = true},
    {.buffers = 2, .event_ids = 3, .reorder = true},
    {.reorder = true, .lead = 1},
    {.automatic = true, .reorder = true, .lead = 2},
};

/// Puts the ops of every block in a random order that the dependence graph allows.
Kernel shuffled(Kernel kernel, const Chip& chip, std::mt19937& random) {
  const DependenceGraphs graphs(kernel.programs[0], chip);
  std::vector<std::pair<Block*, DependenceGraph>> blocks;
  Block& body = kernel.programs[0].function.body;
  blocks.emplace_back(&body, graphs.of_block(body, 0));
  walk(body, [&](Op& op) {
    for (Block& region : op.regions)
      blocks.emplace_back(&region,
                          graphs.of_block(region, graphs.timeline().scopes[graphs.scope_of(op)].loop));
  });
  for (const auto& [block, graph] : blocks) {
    std::vector<Op> ops;
    std::vector<bool> is_written(block->ops.size());
    while (ops.size() < is_written.size()) {
      std::vector<size_t> ready;
      for (size_t place = 0; place < is_written.size(); ++place)
        if (!is_written[place] && std::ranges::all_of(graph.vertices[place].in, [&](const auto& edge) {
              return static_cast<bool>(is_written[edge.from]);
            }))
          ready.push_back(place);
      const size_t next = random() % 2 == 0 ? ready.back() : ready[random() % ready.size()];
      is_written[next] = true;
      ops.push_back(std::move(block->ops[next]));
    }
    block->ops = std::move(ops);
  }
  return kernel;
}

Execution execute_with(const Executable& executable, const KernelSource& source, SyncMode sync, int n,
                       int m) {
  const RunRequest request = request_with(source, n, m);
  return execute(executable, request.arguments,
                 {.ideal = sync == SyncMode::Ideal, .outputs = request.outputs});
}

/// Empty if all is well.
std::string first_problem(const std::string& body, Arch arch,
                          const std::vector<CompileOptions>& strategies = kStrategies) {
  const KernelSource source = source_of(body, arch);
  // The reference shares no bytes that the text does not share, and overlaps nothing.
  Kernel serial = source.kernel;
  place_tiles(serial.programs[0], source.chip, MemoryMode::Keep, true);
  const Compiled reference = compile(serial, source.chip, {SyncMode::Barrier, MemoryMode::Keep});
  const Executable reference_code(reference.kernel, source.chip);
  std::map<std::pair<int, int>, Execution> expected;
  for (const auto& [n, m] : {std::pair(0, 0), {1, 0}, {0, 2}, {2, 1}, {3, 3}})
    expected.emplace(std::pair(n, m), execute_with(reference_code, source, SyncMode::Barrier, n, m));

  std::mt19937 random(body.size());
  constexpr size_t kShuffles = 2;
  for (size_t turn = 0; turn < strategies.size() + kShuffles; ++turn) {
    const bool shuffles = turn >= strategies.size();
    const CompileOptions strategy = shuffles ? CompileOptions{SyncMode::Minimal} : strategies[turn];
    const Compiled compiled = compile(shuffles ? shuffled(source.kernel, source.chip, random) : source.kernel,
                                      source.chip, strategy);
    const std::string name = fmt::format("{} ids={}{}", to_string(compiled.choices),
                                         strategy.event_ids.value_or(6), shuffles ? " shuffled" : "");
    const std::string text = printed(compiled);
    if (print_module(parse_module(text)) != text) return name + ": the output does not read back";
    const KernelSource reread = parse_kernel("out.pto", text);
    require_valid_addresses(reread.kernel, source.chip);
    const Executable code(reread.kernel, source.chip);
    for (const auto& [arguments, wanted] : expected) {
      const auto [n, m] = arguments;
      const Execution got = execute_with(code, source, compiled.choices.sync, n, m);
      // Among the warnings is a set that can overtake the previous wait of its flag.
      for (const FindingLog* log : {&got.record.log, &got.record.warnings})
        for (const Finding& finding : log->findings())
          // Generated kernels store ragged tiles to whole windows on purpose, which the library frowns on.
          if (log == &got.record.log || finding.kind != FaultKind::Illegal)
            return fmt::format("{} n={} m={}: line {}: {}\n{}", name, n, m, finding.where.line,
                               finding.message, outline(compiled));
      for (size_t i = 0; i < wanted.outputs.size(); ++i)
        if (got.outputs[i].bytes != wanted.outputs[i].bytes)
          return fmt::format("{} n={} m={}: values differ", name, n, m);
    }
  }
  return "";
}

void check_strategies(Arch arch) {
  // RC_PARAMS="seed=7 max_success=5000" makes a longer search.
  setenv("RC_PARAMS", "seed=1 max_success=150", 0);
  EXPECT_TRUE(rc::check([&] {
    const auto choice = rc::gen::resize(rc::kNominalSize, rc::gen::inRange<uint16_t>(0, 5040));
    const std::string body =
        generate_body(*rc::gen::scale(4, rc::gen::container<std::vector<uint16_t>>(choice)));
    if (const std::string problem = first_problem(body, arch); !problem.empty())
      RC_FAIL(problem + "\n" + body);
  }));
}

TEST(Strategies, AreSafeAcrossTheSidesOfABranchInALoop) {
  setenv("RC_PARAMS", "seed=1 max_success=150", 0);
  EXPECT_TRUE(rc::check([] {
    const auto choice = rc::gen::resize(rc::kNominalSize, rc::gen::inRange<uint16_t>(0, 5040));
    const std::string body = generate_branch_in_loop(*rc::gen::container<std::vector<uint16_t>>(50, choice));
    for (const Arch arch : {Arch::A2A3, Arch::A5})
      if (const std::string problem = first_problem(body, arch); !problem.empty())
        RC_FAIL(problem + "\n" + body);
  }));
}

TEST(Strategies, FollowToggledSlots) {
  setenv("RC_PARAMS", "seed=1 max_success=150", 0);
  EXPECT_TRUE(rc::check([] {
    const auto choice = rc::gen::resize(rc::kNominalSize, rc::gen::inRange<uint16_t>(0, 5040));
    const std::string body = generate_toggles(*rc::gen::container<std::vector<uint16_t>>(70, choice));
    if (const std::string problem =
            first_problem(body, Arch::A2A3,
                          {{SyncMode::Minimal}, {.automatic = true}, {.automatic = true, .reorder = true}});
        !problem.empty())
      RC_FAIL(problem + "\n" + body);
  }));
}

TEST(Strategies, AreSafeAndBitIdenticalOnA3) { check_strategies(Arch::A2A3); }
TEST(Strategies, AreSafeAndBitIdenticalOnA5) { check_strategies(Arch::A5); }

}  // namespace
}  // namespace ptolab::testing
