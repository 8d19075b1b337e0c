// Launches made of hand-written instruction lists.
#pragma once

#include <functional>
#include <vector>

#include "sim/timing/simulate.h"
#include "tests/models/works.h"

namespace ptolab::testing {

using Script = std::vector<Instruction>;

inline Instruction on(Pipe pipe, const Work& work, const Site* site = nullptr) {
  return {.pipe = pipe, .site = site, .work = work};
}
inline Instruction set(Pipe from, Pipe to, int id = 0) {
  return {.kind = InstructionKind::SetFlag, .pipe = from, .peer = to, .id = id};
}
inline Instruction wait(Pipe from, Pipe to, int id = 0, const Site* site = nullptr) {
  return {.kind = InstructionKind::WaitFlag, .pipe = to, .peer = from, .id = id, .site = site};
}
inline Instruction barrier(Pipe pipe) { return {.kind = InstructionKind::Barrier, .pipe = pipe}; }
inline Instruction send(Pipe pipe, SignalScope scope) {
  return {.kind = InstructionKind::CrossSet, .pipe = pipe, .scope = scope, .id = 1003};
}
inline Instruction receive(Pipe pipe, SignalScope scope) {
  return {.kind = InstructionKind::CrossWait, .pipe = pipe, .scope = scope, .id = 1003};
}

struct ScriptedLaunch : Launch {
  struct Stream : InstructionStream {
    Script script;
    size_t count = 0;
    size_t at = 0;
    const Instruction* next() override { return at < count ? &script[at++ % script.size()] : nullptr; }
  };

  LaunchShape launch_shape;
  std::function<Script(CoreId)> script_of;
  size_t rounds = 1;

  LaunchShape shape() const override { return launch_shape; }
  std::unique_ptr<InstructionStream> start(CoreId core) override {
    auto stream = std::make_unique<Stream>();
    stream->script = script_of(core);
    stream->count = stream->script.size() * rounds;
    return stream;
  }
};

inline constexpr LaunchShape kOneVectorCore{1, false, 1};
inline constexpr LaunchShape kOneCubeCore{1, true, 0};

/// Each core runs its script `rounds` times.
inline Timing run_each(const Chip& chip, LaunchShape shape, const std::function<Script(CoreId)>& script_of,
                       const TimingOptions& options = {}, size_t rounds = 1) {
  const auto make_launch = [&] {
    auto launch = std::make_unique<ScriptedLaunch>();
    launch->launch_shape = shape;
    launch->script_of = script_of;
    launch->rounds = rounds;
    return launch;
  };
  return simulate(chip, make_launch, options);
}

inline Timing run(const Chip& chip, const Script& script, LaunchShape shape = kOneVectorCore,
                  const TimingOptions& options = {}) {
  return run_each(chip, shape, [&](CoreId) { return script; }, options);
}

inline const Site kLoadSite{"pto.tload", {1}}, kAddSite{"pto.tadd", {2}}, kStoreSite{"pto.tstore", {3}};

/// On the paper chip: a cold load of 128 + 500, an add of 64 + 20, a store of 256 + 100, and two flags.
inline Script load_add_store() {
  return {on(Pipe::MTE2, load(0, 0, 16384), &kLoadSite),
          set(Pipe::MTE2, Pipe::V),
          wait(Pipe::MTE2, Pipe::V),
          on(Pipe::V, add(64), &kAddSite),
          set(Pipe::V, Pipe::MTE3),
          wait(Pipe::V, Pipe::MTE3),
          on(Pipe::MTE3, store(1, 0, 16384), &kStoreSite)};
}

}  // namespace ptolab::testing
