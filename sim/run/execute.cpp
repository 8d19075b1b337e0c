#include "sim/run/execute.h"

#include "sim/check/memory_checker.h"
#include "sim/check/sequencer.h"
#include "sim/interpreter/interpreter.h"
#include "sim/run/run_observer.h"
#include "sim/values/value_engine.h"

namespace ptolab {
namespace {

class Driver {
 public:
  Driver(RunState& run, const ExecuteOptions& options)
      : run_(run),
        options_(options),
        shape_(run.executable.shape(options.blocks)),
        signals_(shape_),
        values_(run, options.stale_byte),
        garbage_(run, std::bind_front(&ValueEngine::integers, &values_),
                 run.values && !options.outputs.empty()),
        checker_(run, options.ideal, garbage_) {}

  bool missed_values() const { return garbage_.missed_values(); }

  /// Returns false after a deadlock.
  bool run() {
    const Chip& chip = run_.executable.chip;
    const int resident = shape_.cube ? chip.cube_cores : chip.vector_cores;
    const int together = run_.executable.couples_blocks ? std::min(resident, shape_.blocks) : 1;
    for (int first = 0; first < shape_.blocks; first += together) {
      std::deque<Core> cores;
      for (int block = first; block < std::min(first + together, shape_.blocks); ++block) {
        if (shape_.cube) cores.emplace_back(*this, CoreId{block, CoreKind::Cube});
        for (int i = 0; i < shape_.vector_cores; ++i)
          cores.emplace_back(*this, CoreId{block, CoreKind::Vector, i});
      }
      while (take_turns(cores)) continue;
      if (!std::all_of(cores.begin(), cores.end(), [](const Core& core) { return core.sequencer.idle(); })) {
        report_deadlock(cores, together < shape_.blocks && run_.executable.couples_blocks ? resident : 0);
        return false;
      }
      finish(cores);
    }
    return true;
  }

 private:
  struct Core {
    Core(Driver& driver, CoreId id)
        : number(number_of(id)),
          interpreter(driver.run_, id),
          sequencer(driver.run_, id, driver.signals_, driver.consumer_, driver.options_.ideal) {}

    int32_t number;
    Interpreter interpreter;
    Sequencer sequencer;
    bool issued_all = false;
  };

  /// Lets each core run until it is held. Returns whether any moved.
  bool take_turns(std::deque<Core>& cores) {
    bool moved = false;
    for (Core& core : cores) {
      moved = core.sequencer.advance() || moved;
      while (!core.issued_all && !core.sequencer.stalled()) {
        moved = true;
        const ExecutedOp* op = core.interpreter.next();
        core.issued_all = op == nullptr;
        if (core.issued_all) break;
        if (op->kind == InstructionKind::CrossSet) checker_.note_signal(core.number);
        if (options_.observer != nullptr) options_.observer->issued(*op, core.number, run_);
        core.sequencer.issue(*op);
      }
    }
    return moved;
  }

  void finish(std::deque<Core>& cores) {
    for (Core& core : cores) {
      core.sequencer.report_leftover_flags();
      values_.retire(core.number);
      checker_.retire(core.number);
    }
    for (const Instruction& set : signals_.take_unconsumed()) {
      const bool fifo = set.id >= kFirstFifoSignal;
      // A FIFO's producer need not collect the last credits.
      if (fifo && set.id % 2 != 0) continue;
      run_.record.log.add(FaultKind::Flag, set.site, nullptr, false, [&] {
        return fifo ? "a tile pushed here is never popped"
                    : fmt::format(
                          "cross-core signal {} is still set when the kernel ends, so the next launch would "
                          "pass its wait early; add a wait before the return",
                          set.id);
      });
    }
  }

  void report_deadlock(const std::deque<Core>& cores, int resident_blocks) {
    constexpr int kMostNamed = 6;
    const Site* first = nullptr;
    std::string message;
    int count = 0;
    for (const Core& core : cores) {
      for (const auto& [site, text] : core.sequencer.waits()) {
        if (first == nullptr) first = site;
        if (count++ < kMostNamed) message += (message.empty() ? "" : "; ") + text;
      }
    }
    if (count > kMostNamed) message += fmt::format("; and {} more", count - kMostNamed);
    message += resident_blocks > 0
                   ? fmt::format("; the signal needs all {} blocks, but the chip holds {} at a time",
                                 shape_.blocks, resident_blocks)
                   : "; no matching set can run first";
    run_.record.log.add(FaultKind::Deadlock, first, nullptr, false, [&] { return message; });
  }

  RunState& run_;
  const ExecuteOptions& options_;
  LaunchShape shape_;
  SignalBoard signals_;
  ValueEngine values_;
  GarbageTracker garbage_;
  MemoryChecker checker_;
  Sequencer::Consumer consumer_ = [this](const ExecutedOp& op, Moment moment, const Clock& known) {
    if (options_.check) checker_.check(op, moment, known);
    if (options_.observer != nullptr)
      options_.observer->apply(op, moment.core, run_, values_);
    else if (run_.values)
      values_.apply(op, moment.core);
    else if (options_.starting_contents)
      run_.lineage.follow(op, moment.core);
  };
};

void start_judging(RunState& run) {
  run.legal_calls.resize(size_t{1} << RunState::kLegalCallBits);
  for (const Executable::Breach& breach : run.executable.breaches)
    (breach.is_warning ? run.record.warnings : run.record.log)
        .add(FaultKind::Illegal, breach.site, nullptr, false, [&] { return breach.message; });
}

/// Nothing if the checker turns out to need values.
std::optional<Execution> try_execute(const Executable& executable, const Arguments& arguments,
                                     const ExecuteOptions& options, bool with_values) {
  RunState run(executable, arguments, options.blocks, options.limits, with_values);
  for (const int parameter : options.outputs) run.memory.mark_wanted(parameter);
  if (options.check) start_judging(run);
  Execution execution;
  if (Driver driver(run, options); !driver.run())
    execution.deadlocked = true;
  else if (driver.missed_values())
    return std::nullopt;
  for (size_t i = 0; i < options.outputs.size() && !execution.deadlocked; ++i) {
    const int parameter = options.outputs[i];
    execution.outputs.push_back(options.starting_contents ? run.memory.starting_contents(parameter)
                                                          : run.memory.contents(parameter));
    execution.output_taints.push_back(executable.written[parameter] ? run.lineage.stored_in(parameter)
                                                                    : run.lineage.initial(parameter));
  }
  execution.record = std::move(run.record);
  return execution;
}

}  // namespace

Execution execute(const Executable& executable, const Arguments& arguments, const ExecuteOptions& options) {
  const bool with_values =
      options.observer != nullptr || (!options.outputs.empty() && !options.starting_contents);
  std::optional<Execution> execution = try_execute(executable, arguments, options, with_values);
  if (!execution) execution = try_execute(executable, arguments, options, true);
  return std::move(*execution);
}

}  // namespace ptolab
