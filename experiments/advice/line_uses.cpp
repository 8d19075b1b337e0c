#include "experiments/advice/line_uses.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "models/detailed/parts.h"
#include "sim/run/kernel_launch.h"
#include "sim/run/mapped_launch.h"
#include "support/arithmetic.h"

namespace ptolab::advice {
namespace {

/// Sees each instruction of one core, and gives what is to run in its place.
using Tap = std::function<const Instruction*(const Instruction&)>;

Timing simulate_tapped(const Bench& bench, const Executable& code, const TimingOptions& timing,
                       const std::function<Tap()>& make_tap) {
  const ExecuteOptions options = bench.execute_options(bench.original());
  const auto launch = [&] {
    return mapped_launch(launch_kernel(code, bench.subject().request.arguments, options), make_tap);
  };
  return simulate(code.chip, launch, timing);
}

/// The slots of FIFOs come after the parameters.
bool moves_tensor(const Instruction& instruction, const Executable& code) {
  const Work& work = instruction.work;
  return instruction.kind == InstructionKind::Work && work.cost_class == CostClass::Move &&
         work.global_use != GlobalUse::None && !is_idle(work) &&
         work.global.buffer < std::ssize(code.kernel.parameters);
}

uint64_t window_key(const GlobalRef& window) {
  uint64_t key = 0;
  for (const int64_t fact : {int64_t{window.buffer}, window.offset, window.rows, window.cols,
                             window.col_stride, window.row_dimensions[0].stride})
    key = mix_bits(key + static_cast<uint64_t>(fact));
  return key;
}

/// The windows that one core has loaded, of tensors that nothing writes.
class LoadedWindows {
 public:
  bool repeats(const Work& work, const Executable& code) {
    if (work.global_use != GlobalUse::Read || code.written[work.global.buffer]) return false;
    if (keys_.size() >= kMostKept) keys_.clear();
    return !keys_.insert(window_key(work.global)).second;
  }

 private:
  static constexpr size_t kMostKept = 1 << 16;
  std::unordered_set<uint64_t> keys_;
};

void note_transfer(const Work& work, const DmaParameters& dma, LineUse& use) {
  use.buffer = use.bytes == 0 || use.buffer == work.global.buffer ? work.global.buffer : -1;
  use.loads = work.global_use == GlobalUse::Read;
  use.bypasses = work.l2_bypass;
  use.bytes += static_cast<double>(work.global.bytes());
  work.global.for_each_region([&](const Region& region) {
    if (region.run >= dma.sector_bytes && (region.begin | region.pitch) % dma.sector_bytes != 0) {
      use.misaligned_bytes += static_cast<double>(region.bytes());
    } else if (region.run < std::min(dma.request_bytes, work.global.bytes())) {
      use.short_bytes += static_cast<double>(region.bytes());
      use.row_bytes = region.run;
    }
  });
}

/// Notes the instructions of one core.
struct Observer {
  const Instruction* operator()(const Instruction& instruction) {
    if (instruction.site == nullptr) return &instruction;
    const Site& site = *instruction.site;
    LineUse*& known = by_site[{&site, instruction.kind}];
    if (known == nullptr) known = &uses.lines[{site.where, instruction.kind}];
    LineUse& use = *known;
    if (use.count++ == 0) std::tie(use.name, use.where) = std::pair(site.name, site.where);
    if (instruction.kind == InstructionKind::SetFlag)
      uses.flags.emplace(instruction.pipe, instruction.peer, instruction.id);
    if (instruction.kind == InstructionKind::Barrier && last_pipe) barriers.push_back(&use);
    const Work& work = instruction.work;
    if (instruction.kind != InstructionKind::Work || is_idle(work)) return &instruction;
    for (LineUse* barrier : std::exchange(barriers, {})) ++barrier->between[{*last_pipe, instruction.pipe}];
    last_pipe = instruction.pipe;
    if (instruction.pipe == Pipe::V) use.conflict_cycles += vector_cost(code.chip, work).conflicts;
    if (!moves_tensor(instruction, code)) return &instruction;
    note_transfer(work, code.chip.dma, use);
    use.repeats += loaded.repeats(work, code) ? 1 : 0;
    return &instruction;
  }

  const Executable& code;
  LineUses& uses;
  std::map<std::pair<const Site*, InstructionKind>, LineUse*> by_site;  ///< Places are slow to compare.
  LoadedWindows loaded;
  std::optional<Pipe> last_pipe;
  std::vector<LineUse*> barriers;  ///< Since the last work.
};

/// Gives each distinct window a place of its own, as one aligned run.
class PackedTensor {
 public:
  GlobalRef place_of(const GlobalRef& window, int64_t alignment) {
    const auto [place, fresh] = places_.try_emplace(window_key(window), end_);
    if (fresh) end_ += round_up(window.bytes(), alignment);
    GlobalRef packed = window;
    packed.offset = place->second;
    packed.col_stride = size_of(window.element);
    // The rank stays, since it tells whether a load converts to boxes.
    packed.row_dimensions.fill({1, 0});
    packed.row_dimensions[0] = {window.rows, window.cols * packed.col_stride};
    return packed;
  }

 private:
  std::unordered_map<uint64_t, int64_t> places_;
  int64_t end_ = 0;
};

}  // namespace

const LineUse* LineUses::find(Location where, InstructionKind kind) const {
  const auto found = lines.find({as_reported(where), kind});
  return found == lines.end() ? nullptr : &found->second;
}

const LineUse* LineUses::heaviest(const std::function<double(const LineUse&)>& weight) const {
  const LineUse* best = nullptr;
  for (const auto& [key, use] : lines)
    if (use.where.line > 0 && weight(use) > (best == nullptr ? 0 : weight(*best))) best = &use;
  return best;
}

LineUses line_uses(const Bench& bench) {
  const Executable code(bench.original().task().compiled.kernel, bench.chip());
  LineUses uses{.written = code.written};
  // The cheapest timing model serves to draw on the cores' streams in an order that their signals allow.
  simulate_tapped(bench, code, {.model = "roofline"}, [&] { return Tap(Observer{code, uses}); });
  return uses;
}

double time_if(const WhatIf& what_if, Bench& bench) {
  bench.charge_run();
  Chip chip = bench.chip();
  if (what_if.kind == WhatIf::NoConflicts) chip.effects[Effect::BankConflicts] = false;
  const Executable code(bench.original().task().compiled.kernel, chip);
  PackedTensor tensor;
  const auto make_tap = [&]() -> Tap {
    return [&, loaded = LoadedWindows(),
            changed = Instruction()](const Instruction& given) mutable -> const Instruction* {
      if (!moves_tensor(given, code)) return &given;
      changed = given;
      if (what_if.kind == WhatIf::PackedWindows && given.work.global.buffer == what_if.buffer)
        changed.work.global = tensor.place_of(given.work.global, chip.dma.request_bytes);
      if (what_if.kind == WhatIf::NoRepeatedLoads && loaded.repeats(given.work, code) &&
          given.site->where == what_if.load)
        changed.work = {};
      return &changed;
    };
  };
  return simulate_tapped(bench, code, bench.subject().request.timing, make_tap).time_us;
}

}  // namespace ptolab::advice
