#include "compiler/tiling/epilogue_tiling.h"

#include <algorithm>

#include "compiler/tiling/vector_body.h"
#include "models/chip/core_ratio.h"
#include "models/estimate/launch_cost.h"
#include "support/arithmetic.h"

namespace ptolab::graphs {

TiledEpilogue& EpilogueTiling::of_parts(int64_t parts) {
  const auto [entry, added] = epilogues_.try_emplace(parts);
  TiledEpilogue& epilogue = entry->second;
  if (!added) return epilogue;
  epilogue.kernel = kernel_;
  epilogue.buffers = context_.buffers;
  load_product_from_scratch(epilogue, std::max<int64_t>(parts, 1), parts > 0);
  epilogue.tiler =
      make_vector_tiler(epilogue.kernel, {chip_, epilogue.buffers, context_.hints, context_.launch});
  epilogue.schedule = epilogue.tiler->cheapest(PartialSchedule(epilogue.tiler->knobs().size()), 1)[0];
  const std::vector<KnobRange>& knobs = epilogue.tiler->knobs();
  const auto cores_at = std::ranges::find(knobs, "cores", &KnobRange::name) - knobs.begin();
  epilogue.cores = std::min<int64_t>(epilogue.schedule[cores_at], chip_.vector_cores);
  if (const std::optional<double> cycles = epilogue.tiler->cycles(epilogue.schedule))
    epilogue.cycles = *cycles - own_launch_cycles(epilogue);
  return epilogue;
}

double EpilogueTiling::own_launch_cycles(const TiledEpilogue& epilogue) const {
  return launch_cycles(chip_, static_cast<double>(ceil_div(epilogue.cores, vector_cores_per_cube(chip_))),
                       context_.launch);
}

double EpilogueTiling::second_task_cycles(const TiledEpilogue& epilogue, int64_t cube_cores) const {
  if (context_.launch == LaunchMode::Stream) return own_launch_cycles(epilogue) + epilogue.cycles;
  // The two operands, the scratch on both sides, and the result.
  constexpr int64_t kLeastTensors = 5;
  return handover_cycles(chip_, cube_cores, epilogue.cores) +
         cycles_to_unpack(chip_, kLeastTensors, kLeastTensors) + epilogue.cycles;
}

const FusedEpilogue& EpilogueTiling::fused(const MatmulChoices& tile) {
  const auto [entry, added] = fused_.try_emplace({tile.m, tile.n});
  FusedEpilogue& made = entry->second;
  if (!added) return made;
  if (!ledger_) {
    const TiledEpilogue& epilogue = of_parts(1);
    TaskBuilder out(epilogue.buffers, chip_.arch);
    VectorWriter writer(out, {tile.m, tile.n});
    writer.repeating(Repeat::EachItem, [&] {
      VectorBody(writer, epilogue.kernel, {}).write_tile(std::vector<Index>(kernel_.domain.size()));
    });
    ledger_ = std::move(writer.ledger);
  }
  const int64_t room = chip_.capacity[Space::UB];
  for (int64_t turns = 2; made.rows != 1 || turns == 2; ++turns) {
    made.rows = ceil_div(tile.m, turns * vector_cores_per_cube(chip_));
    if (ledger_->peak_bytes({made.rows, tile.n}, 2, chip_).value_or(room + 1) <= room) break;
  }
  made.body = {ledger_->work(Repeat::EachItem, {made.rows, tile.n}, chip_, context_.hints), chip_};
  return made;
}

}  // namespace ptolab::graphs
