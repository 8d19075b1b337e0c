#include "compiler/passes/compile.h"
#include "compiler/passes/shared_tiles.h"

#include <algorithm>

#include "compiler/ir/edit.h"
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

struct State {
  Program& program;
  const Chip& chip;
  Choices choices;
  int event_ids;
  bool provisional;
  const SharedBytes& shared;
  bool drops_loads;
  std::vector<Value> rotating_loops = {};

  int64_t parts() const {
    int64_t ops = 0;
    walk(program.function.body, [&](const Op&) { ++ops; });
    return ops;
  }
  void verify() const { ptolab::verify(program.function, chip.arch); }
};

void strip(State& s) {
  if (s.choices.sync != SyncMode::Keep) remove_synchronisation(s.program.function);
  if (s.choices.memory != MemoryMode::Keep) remove_assignments(s.program.function);
  if (s.chip.arch == Arch::A5) bind_scales(s.program.function);
}

/// Only placement and minimal flags gain by knowing which slot an op takes.
void resolve_slots(State& s) {
  const auto [sync, memory, buffers, reorder] = s.choices;
  if (sync == SyncMode::Minimal || (sync != SyncMode::Keep && memory != MemoryMode::Keep))
    s.rotating_loops = follow_slots(s.program.function);
  if (s.provisional) set_addresses_aside(s.program.function);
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

void synchronise(State& s) {
  if (s.choices.sync == SyncMode::Barrier) synchronise_with_barriers(s.program.function);
  if (s.choices.sync == SyncMode::Pairwise) synchronise_pairwise(s.program, s.chip, s.event_ids, s.shared);
  if (s.choices.sync == SyncMode::Minimal)
    synchronise_minimally(s.program, s.chip, s.event_ids, s.shared, s.choices.reorder);
  if (s.choices.sync != SyncMode::Keep) fence_calls(s.program.function);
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

constexpr std::array kPasses{
    Pass<State>{{"strip", 1, 0, 1}, strip},
    Pass<State>{{"follow-slots", 1, 0, 1}, resolve_slots},
    Pass<State>{{"drop-loads", 1, kFixedWork, kWorkPerOp},
                [](State& s) {
                  if (s.drops_loads) drop_repeated_loads(s.program, s.chip);
                }},
    Pass<State>{{"multi-buffer", 2, kFixedWork, kWorkPerOp},
                [](State& s) { multi_buffer(s.program, s.chip, s.choices.buffers, s.rotating_loops); }},
    // From here on every tile has an address, so dependences are between real bytes.
    Pass<State>{
        {"place", 3, kFixedWork, kWorkPerOp},
        [](State& s) { place_tiles(s.program, s.chip, s.choices.memory, s.choices.sync == SyncMode::Keep); }},
    Pass<State>{{"reorder", 1, kFixedWork, kWorkPerOp},
                [](State& s) {
                  if (s.choices.reorder) schedule_blocks(s.program, s.chip);
                }},
    Pass<State>{{"synchronise", 4, kFixedWork, kWorkPerOp}, synchronise},
};

}  // namespace

std::string buffers_name(int buffers) { return buffers == kAutoBuffers ? "auto" : std::to_string(buffers); }

std::string to_string(const Choices& choices) {
  return fmt::format("sync={} memory={} buffers={}{}", kSyncModeNames[choices.sync],
                     kMemoryModeNames[choices.memory], buffers_name(choices.buffers),
                     choices.reorder ? " reorder" : "");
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

std::vector<PassInfo> target_passes() { return infos_of(kPasses); }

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
  for (Program& program : kernel.programs) {
    const auto run = [&](Program& subject, bool drops_loads) {
      State state{subject, chip, choices, event_ids, provisional, shared, drops_loads};
      run_passes(kPasses, state, work_factor);
    };
    if (choices.reorder) {
      try {
        Program trial = program;
        run(trial, true);
        program = std::move(trial);
        continue;
      } catch (const InputError&) {
        // Tiles that stay on chip may not fit. Any other error comes again.
      }
    }
    run(program, false);
  }
  kernel.attributes.set(kCompiledAttribute);
  if (provisional) kernel.attributes.set(kModeAttribute, "\"manual\"");
  return {std::move(kernel), choices};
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
