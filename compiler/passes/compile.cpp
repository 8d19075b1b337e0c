#include "compiler/passes/compile.h"
#include "compiler/passes/shared_tiles.h"

#include <algorithm>

#include "compiler/ir/edit.h"
#include "compiler/ir/fifo.h"
#include "compiler/ir/handle_rules.h"
#include "compiler/ir/ops/synchronising_rules.h"
#include "compiler/ir/own_attributes.h"
#include "compiler/ir/verifier.h"
#include "compiler/passes/follow_slots.h"
#include "compiler/passes/provisional.h"
#include "compiler/passes/reorder.h"
#include "compiler/passes/scale_bindings.h"
#include "compiler/passes/synchronise.h"

namespace ptolab {
namespace {

/// What `--reorder` tries. Each of these takes room on chip, so they are given up in turn until the tiles
/// fit.
struct Ambition {
  int most_lead = 0;
  bool is_roomy = false;        ///< Rings and slots are deeper than they must be.
  bool reorders_early = false;  ///< Without it, ops are only list-scheduled after placement.
};

struct State {
  Kernel kernel;
  const Chip& chip;
  Choices choices;
  int event_ids;
  bool provisional;
  const SharedBytes& shared;
  Ambition ambition = {};
  std::map<CoreKind, std::vector<Value>> rotating_loops = {};
  std::vector<LoopPlan> loops = {};

  int64_t parts() const {
    int64_t ops = 0;
    for (const Program& program : kernel.programs) walk(program.function.body, [&](const Op&) { ++ops; });
    return ops;
  }
  void verify() const {
    for (const Program& program : kernel.programs) ptolab::verify(program.function, chip.arch);
  }
};

template <void (*kPass)(State&, Program&)>
void on_each_program(State& s) {
  for (Program& program : s.kernel.programs) kPass(s, program);
}

void strip(State& s, Program& program) {
  if (s.choices.sync != SyncMode::Keep) remove_synchronisation(program.function);
  if (s.choices.memory != MemoryMode::Keep) remove_assignments(program.function);
  if (s.chip.arch == Arch::A5) bind_scales(program.function);
}

/// Only placement and minimal flags gain by knowing which slot an op takes.
void resolve_slots(State& s, Program& program) {
  const SyncMode sync = s.choices.sync;
  if (sync == SyncMode::Minimal || (sync != SyncMode::Keep && s.choices.memory != MemoryMode::Keep))
    s.rotating_loops[program.core] = follow_slots(program.function);
  if (s.provisional) set_addresses_aside(program.function);
}

void drop_loads(State& s, Program& program) {
  if (s.ambition.reorders_early) drop_repeated_loads(program, s.chip);
}

void pipeline(State& s) {
  if (!s.ambition.reorders_early) return;
  const bool tiles_move = s.choices.memory != MemoryMode::Keep;
  const auto& [sync, memory, buffers, reorder, lead] = s.choices;
  const int spare_slots = !s.ambition.is_roomy ? 0 : buffers == kAutoBuffers ? 1 : buffers - 1;
  s.loops = pipeline_loops(s.kernel, s.chip,
                           {lead == kAutoLead ? std::nullopt : std::optional(lead), s.ambition.most_lead,
                            spare_slots, tiles_move});
  if (tiles_move) choose_ring_depths(s.kernel, s.chip, s.ambition.is_roomy);
}

void add_buffers(State& s, Program& program) {
  multi_buffer(program, s.chip, s.choices.buffers, s.rotating_loops[program.core]);
}

void place(State& s, Program& program) {
  place_tiles(program, s.chip, s.choices.memory, s.choices.sync == SyncMode::Keep);
}

void schedule(State& s, Program& program) {
  if (s.choices.reorder) schedule_blocks(program, s.chip);
}

/// A function whose code is unknown may touch any byte of GM on any pipe.
void fence_calls(Function& function) {
  const auto is_call = [](const Op& op) { return op.code() == OpCode::Call; };
  if (!any_op(function.body, is_call)) return;
  Editor editor(function);
  walk(function.body, [&](const Op& op) {
    if (!is_call(op)) return;
    editor.before(op).push_back(make_barrier(Pipe::All, op.location));
    editor.after(op).push_back(make_barrier(Pipe::All, op.location));
  });
  editor.apply();
}

void synchronise(State& s, Program& program) {
  if (s.choices.sync == SyncMode::Barrier) synchronise_with_barriers(program.function);
  if (s.choices.sync == SyncMode::Pairwise) synchronise_pairwise(program, s.chip, s.event_ids, s.shared);
  if (s.choices.sync == SyncMode::Minimal)
    synchronise_minimally(program, s.chip, s.event_ids, s.shared, s.choices.reorder);
  if (s.choices.sync != SyncMode::Keep) fence_calls(program.function);
}

/// ptoas keeps a file's barriers among the flags that it inserts, so they count even if we replace them.
void judge_barriers(Kernel& kernel) {
  for (const Program& program : kernel.programs)
    walk(program.function.body, [&](const Op& op) {
      if (op.code() != OpCode::Barrier) return;
      if (const auto breach = synchronising_breach(op, program.core, kernel))
        kernel.breaches.push_back({op.location, *breach});
    });
}

void require_own_choices(const Kernel& kernel, const CompileOptions& options) {
  if (options.memory == MemoryMode::Keep)
    fail("this kernel is in auto mode, so it has no addresses for --memory keep to keep");
  if (options.sync == SyncMode::Keep)
    fail("this kernel is in auto mode, so it has no flags for --sync keep to keep");
  if (shares_tiles(kernel))
    fail(
        "unsupported: one core of this kernel writes tiles of another, which needs the addresses of manual "
        "mode");
}

// A unit of work is a few nanoseconds, so the fixed part is some seconds.
constexpr int64_t kFixedWork = 1'000'000'000;
constexpr int64_t kWorkPerOp = 100'000;

constexpr std::array kPreparingPasses{
    Pass<State>{{"strip", 1, 0, 1}, on_each_program<strip>},
    Pass<State>{{"follow-slots", 1, 0, 1}, on_each_program<resolve_slots>},
};
constexpr std::array kFittingPasses{
    Pass<State>{{"drop-loads", 1, kFixedWork, kWorkPerOp}, on_each_program<drop_loads>},
    Pass<State>{{"pipeline", 1, kFixedWork, kWorkPerOp}, pipeline},
    Pass<State>{{"multi-buffer", 2, kFixedWork, kWorkPerOp}, on_each_program<add_buffers>},
    Pass<State>{{"place", 3, kFixedWork, kWorkPerOp}, on_each_program<place>},
};
// Every tile has an address by now, so dependences are between real bytes.
constexpr std::array kOrderingPasses{
    Pass<State>{{"reorder", 1, kFixedWork, kWorkPerOp}, on_each_program<schedule>},
    Pass<State>{{"synchronise", 5, kFixedWork, kWorkPerOp}, on_each_program<synchronise>},
};

/// The next thing to try, after a trial that did not fit.
Ambition lowered(const State& trial) {
  const int lead = trial.loops.empty() ? 0 : std::ranges::max_element(trial.loops, {}, &LoopPlan::lead)->lead;
  if (trial.ambition.is_roomy && (lead > 0 || any_op(trial.kernel, uses_fifo)))
    return {trial.ambition.most_lead, false, true};
  return lead == 0 ? Ambition() : Ambition{lead - 1, true, true};
}

State fitted(State state, double work_factor) {
  if (state.choices.reorder) state.ambition = {kMostLead, true, true};
  while (state.ambition.reorders_early) {
    State trial = state;
    try {
      run_passes(kFittingPasses, trial, work_factor);
      return trial;
    } catch (const OutOfRoom&) {
      state.ambition = lowered(trial);
    }
  }
  run_passes(kFittingPasses, state, work_factor);
  return state;
}

}  // namespace

std::string buffers_name(int buffers) { return buffers == kAutoBuffers ? "auto" : std::to_string(buffers); }

std::string to_string(const Choices& choices) {
  return fmt::format("sync={} memory={} buffers={}{}{}", kSyncModeNames[choices.sync],
                     kMemoryModeNames[choices.memory], buffers_name(choices.buffers),
                     choices.reorder ? " reorder" : "",
                     choices.lead == kAutoLead ? "" : fmt::format(" lead={}", choices.lead));
}

bool is_synchronised(const Kernel& kernel) {
  // The chip runs C++ in manual mode as it is written, even without any flag.
  if (kernel.attributes.find(kModeAttribute) != nullptr) return !has_provisional_addresses(kernel);
  return kernel.attributes.find(kCompiledAttribute) != nullptr ||
         any_op(kernel, [](const Op& op) { return op.synchronises() && op.code() != OpCode::Barrier; });
}

bool has_addresses(const Kernel& kernel) {
  return !has_provisional_addresses(kernel) &&
         std::any_of(kernel.programs.begin(), kernel.programs.end(),
                     [](const Program& program) { return has_addresses(program.function); });
}

bool has_assignments(const Kernel& kernel) {
  return any_op(kernel, [](const Op& op) { return op.code() == OpCode::Assign; });
}

Choices resolve_choices(const Kernel& kernel, const CompileOptions& options) {
  const bool provisional = has_provisional_addresses(kernel);
  if (provisional) require_own_choices(kernel, options);
  const bool automatic = options.automatic || provisional;
  Choices choices;
  choices.buffers =
      options.buffers.value_or(automatic && options.memory != MemoryMode::Keep ? kAutoBuffers : 1);
  if (choices.buffers < kAutoBuffers || choices.buffers > kMostBuffers)
    fail("--buffers must be auto or from 1 to {}, but is {}", kMostBuffers, choices.buffers);
  const bool shares = shares_tiles(kernel);
  if (shares &&
      (options.buffers.value_or(1) > 1 || options.memory.value_or(MemoryMode::Keep) != MemoryMode::Keep))
    fail(
        "one core of this kernel writes tiles of another at fixed addresses, so it needs --memory keep and "
        "--buffers 1");
  if (shares) choices.buffers = 1;
  const bool rotates = choices.buffers != 1;
  choices.reorder = options.reorder.value_or(false);
  if (options.lead < kAutoLead || options.lead > kMostLead)
    fail("--lead must be auto or from 0 to {}, but is {}", kMostLead, options.lead);
  if (choices.reorder) choices.lead = options.lead;
  choices.sync = options.sync.value_or(
      !automatic && !choices.reorder && is_synchronised(kernel) ? SyncMode::Keep : SyncMode::Minimal);
  if (choices.reorder && choices.sync == SyncMode::Keep)
    fail("--reorder needs new flags, so it cannot go with --sync keep");
  choices.memory = options.memory.value_or(
      shares || (!automatic && !rotates && has_addresses(kernel)) ? MemoryMode::Keep : MemoryMode::Spread);
  if (rotates && choices.memory == MemoryMode::Keep)
    fail("--buffers {} needs new addresses, so it cannot go with --memory keep",
         buffers_name(choices.buffers));
  if (choices.memory != MemoryMode::Keep && !automatic && has_assignments(kernel))
    fail(
        "this kernel binds its addresses with pto.tassign, which is honoured as written; use --auto to "
        "disregard them");
  return choices;
}

std::vector<PassInfo> target_passes() {
  std::vector<PassInfo> infos = infos_of(kPreparingPasses);
  std::ranges::copy(infos_of(kFittingPasses), std::back_inserter(infos));
  std::ranges::copy(infos_of(kOrderingPasses), std::back_inserter(infos));
  return infos;
}

Compiled compile(Kernel kernel, const Chip& chip, const CompileOptions& options, double work_factor) {
  if (kernel.arch != chip.arch) throw InternalError("the kernel was extracted for another architecture");
  const Choices choices = resolve_choices(kernel, options);
  const int event_ids = options.event_ids.value_or(chip.usable_event_ids);
  if (event_ids < 0 || event_ids > chip.usable_event_ids)
    fail("--event-ids must be from 0 to {}, but is {}", chip.usable_event_ids, event_ids);
  const bool provisional = has_provisional_addresses(kernel);
  kernel.breaches = judge_handles(kernel, chip, choices.memory == MemoryMode::Keep);
  if (!options.sync && !options.automatic && !choices.reorder && !provisional &&
      choices.sync != SyncMode::Keep)
    judge_barriers(kernel);
  SharedBytes shared;
  if (shares_tiles(kernel)) {
    place_shared_tiles(kernel, chip);
    shared = find_shared_bytes(kernel, chip);
  }
  State prepared{std::move(kernel), chip, choices, event_ids, provisional, shared};
  run_passes(kPreparingPasses, prepared, work_factor);
  State state = fitted(std::move(prepared), work_factor);
  run_passes(kOrderingPasses, state, work_factor);
  state.kernel.attributes.set(kCompiledAttribute);
  if (provisional) state.kernel.attributes.set(kModeAttribute, "\"manual\"");
  return {
      std::move(state.kernel), choices, nullptr,
      state.loops.empty() ? nullptr : std::make_shared<const LoopPlans>(LoopPlans{std::move(state.loops)})};
}

void require_valid_addresses(const Kernel& kernel, const Chip& chip) {
  for (const Program& program : kernel.programs)
    if (const std::optional<InputError> error = find_misplaced_tile(program, chip)) throw InputError(*error);
}

SyncSites count_sync_sites(const Kernel& kernel) {
  SyncSites sites;
  for (const Program& program : kernel.programs) {
    walk(program.function.body, [&](const Op& op) {
      sites.sets += op.code() == OpCode::SetFlag ? 1 : 0;
      sites.barriers += op.code() == OpCode::Barrier ? 1 : 0;
    });
  }
  return sites;
}

}  // namespace ptolab
