#include "sim/run/kernel_launch.h"

#include "compiler/ir/entry_arguments.h"
#include "sim/check/accesses.h"
#include "sim/check/sequencer.h"
#include "sim/interpreter/interpreter.h"
#include "sim/values/value_engine.h"

namespace ptolab {
namespace {

/// Finds, for ideal synchronisation, the earlier instructions of a core that each one must wait for.
class ProducerFinder {
 public:
  explicit ProducerFinder(const Executable& executable) : executable_(executable) {}

  PerPipe<uint32_t> producers_of(const ExecutedOp& op) {
    const Chip& chip = executable_.chip;
    const Moment moment{0, ++started_[op.pipe], op.pipe};
    PerPipe<uint32_t> producers{};
    const auto access = [&](Shadow& shadow, const Region& region, const Touch& touch) {
      shadow.update(region, touch.use == Use::Write, [&](int64_t, History& history) {
        history.add(touch, [&](const Touch& earlier) {
          const Pipe pipe = earlier.moment.pipe;
          const bool by_unit_flag = op.work.unit_flag != UnitFlag::Off && pipe != op.pipe &&
                                    &shadow == &tiles_.spaces[Space::L0C] &&
                                    with_unit_flags_.contains(earlier.site);
          if (!ordered_by_hardware(earlier, touch, chip) && !by_unit_flag)
            producers[pipe] = std::max(producers[pipe], earlier.moment.time);
        });
      });
    };
    if (op.work.unit_flag != UnitFlag::Off) with_unit_flags_.insert(op.site);
    for_each_tile_access(op, chip, moment,
                         [&](TileRole role, Space space, const Region& region, const Touch& touch) {
                           if (role != TileRole::Destination || op.remote_subblock < 0)
                             access(tiles_.spaces[space], region, touch);
                         });
    // A FIFO's slots, which come after the parameters, are ordered by its signals.
    const GlobalRef& global = op.work.global;
    const auto buffer = static_cast<size_t>(global.buffer);
    if (op.work.global_use != GlobalUse::None && buffer < executable_.written.size() &&
        executable_.written[buffer])
      global.for_each_region(
          [&](const Region& region) { access(buffers_[buffer], region, global_touch(op, moment)); });
    return producers;
  }

 private:
  const Executable& executable_;
  PerPipe<uint32_t> started_{};
  CoreShadow tiles_;
  std::map<size_t, Shadow> buffers_;
  std::set<const Site*> with_unit_flags_;
};

class KernelLaunch final : public Launch {
 public:
  KernelLaunch(const Executable& executable, const Arguments& arguments, const ExecuteOptions& options,
               RunRecord* record)
      : run_(executable, arguments, options.blocks, options.limits, false),
        ideal_(options.ideal),
        signals_(shape()),
        values_(run_),
        record_(record) {}

  ~KernelLaunch() override {
    if (record_ != nullptr) *record_ = std::move(run_.record);
  }

  LaunchShape shape() const override { return run_.executable.shape(run_.blocks); }

  std::unique_ptr<InstructionStream> start(CoreId core) override {
    if (!run_.values && !ideal_ && !run_.executable.takes_tiles)
      return std::make_unique<Interpreter>(run_, core);
    return std::make_unique<Stream>(*this, core);
  }

 private:
  /// An interpreter whose instructions also feed values, or get their producers.
  class Stream final : public InstructionStream {
   public:
    Stream(KernelLaunch& launch, CoreId core)
        : launch_(launch), core_(core), interpreter_(launch.run_, core) {
      if (launch.ideal_) finder_.emplace(launch.run_.executable);
      if (launch.run_.values)
        sequencer_ = &launch.sequencers_[core.block].emplace_back(launch.run_, core, launch.signals_,
                                                                  launch.consumer_, launch.ideal_);
    }

    const Instruction* next() override {
      // The timing model has let the scalar unit go on, so what held it here can run as well.
      if (sequencer_ != nullptr && !sequencer_->idle()) launch_.advance_all();
      const ExecutedOp* op = interpreter_.next();
      // The caller's copies take no time, but the kernel's last scalar work does.
      for (; op != nullptr && launch_.run_.executable.takes_tiles && hands_over_tile(*op->site->op);
           op = interpreter_.next()) {
        if (sequencer_ != nullptr) sequencer_->issue(*op);
        if (op->scalar_operations == 0 || op->site->name == kTakeTileOp) continue;
        annotated_ = {{.scalar_operations = op->scalar_operations,
                       .float_operations = op->float_operations,
                       .site = op->site}};
        return &annotated_;
      }
      if (op == nullptr) {
        if (std::exchange(sequencer_, nullptr) != nullptr) launch_.finish(core_);
        return nullptr;
      }
      if (sequencer_ != nullptr) sequencer_->issue(*op);
      if (!finder_ || op->kind != InstructionKind::Work) return op;
      annotated_ = *op;
      annotated_.producers = finder_->producers_of(*op);
      return &annotated_;
    }

   private:
    KernelLaunch& launch_;
    CoreId core_;
    Interpreter interpreter_;
    Sequencer* sequencer_ = nullptr;
    std::optional<ProducerFinder> finder_;
    ExecutedOp annotated_;
  };

  void advance_all() {
    for (bool moved = true; std::exchange(moved, false);)
      for (auto& [block, cores] : sequencers_)
        for (Sequencer& sequencer : cores) moved = sequencer.advance() || moved;
  }

  /// A block's memories go when its last core has issued everything and nothing of it is held.
  void finish(CoreId core) {
    const LaunchShape launch = shape();
    if (++finished_[core.block] < launch.vector_cores + (launch.cube ? 1 : 0)) return;
    finished_.erase(core.block);
    advance_all();
    if (!std::ranges::all_of(sequencers_[core.block], &Sequencer::idle)) return;
    sequencers_.erase(core.block);
    for (int i = 0; i <= std::max(launch.vector_cores, kVectorCoresPerBlock); ++i)
      values_.retire(core.block * kCoresPerBlock + i);
  }

  RunState run_;
  bool ideal_;
  SignalBoard signals_;
  ValueEngine values_;
  RunRecord* record_;
  std::map<int, std::deque<Sequencer>> sequencers_;
  std::map<int, int> finished_;
  Sequencer::Consumer consumer_ = [this](const ExecutedOp& op, Moment moment, const Clock&) {
    values_.apply(op, moment.core);
  };
};

}  // namespace

std::unique_ptr<Launch> launch_kernel(const Executable& executable, const Arguments& arguments,
                                      const ExecuteOptions& options, RunRecord* record) {
  return std::make_unique<KernelLaunch>(executable, arguments, options, record);
}

}  // namespace ptolab
