// The replies that keep a set from overtaking the previous wait of its flag.
#include <gtest/gtest.h>

#include "compiler/passes/sync/overtaking.h"
#include "tests/kernels.h"

namespace ptolab::testing {
namespace {

TEST(Reuse, AReplyForAPrimedTokenFollowsAPairAtTheLoopsEntry) {
  const KernelSource source = source_of("tile a 0 t\nfor i 0 n {\nload a in 0\ntexp a a\n}");
  const Timeline timeline = build_timeline(source.kernel.programs[0], source.chip);
  const int entry = timeline.scopes[1].op_begin, load = entry + 1, use = entry + 2;
  // The token comes first in the list, but is primed after the pair that has its id.
  std::vector<Edge> edges{{Pipe::V, Pipe::MTE2, after(use), waits_before(load), 1, 0, 1},
                          {Pipe::MTE2, Pipe::V, after(load), waits_before(use), 1, 0},
                          {Pipe::V, Pipe::MTE2, just_before(entry), just_before(entry), 0, 0}};
  EXPECT_TRUE(secure_reuse(edges, timeline, {6}).empty());
  ASSERT_EQ(edges.size(), 4U);
  EXPECT_TRUE(edges[3].is_reply);
  EXPECT_EQ(
      std::ranges::count(find_overtaking_sets(edges[0], edges, ends_of(edges, timeline), timeline), true), 0);
}

}  // namespace
}  // namespace ptolab::testing
