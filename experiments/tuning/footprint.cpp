#include "experiments/tuning/footprint.h"

#include <algorithm>

#include "sim/executed_op.h"
#include "sim/run/kernel_launch.h"
#include "support/arithmetic.h"
#include "support/hash.h"

namespace ptolab {
namespace {

void note(const ExecutedOp& op, Footprint& footprint) {
  const Work& work = op.work;
  if (op.kind != InstructionKind::Work || is_idle(work)) return;
  uint64_t hash = std::hash<std::string_view>()(op.site->name);
  const auto mix = [&](auto... facts) { ((hash = mix_bits(hash + static_cast<uint64_t>(facts))), ...); };
  mix(work.destination.rows, work.destination.cols);
  // The slots of FIFOs come after the parameters.
  const GlobalRef& global = work.global;
  if (work.global_use != GlobalUse::None && global.buffer < std::ssize(footprint.read)) {
    mix(global.buffer, global.offset, global.rows, global.cols);
    ByteSet& bytes = (work.global_use == GlobalUse::Read ? footprint.read : footprint.written)[global.buffer];
    global.for_each_region([&](const Region& region) {
      for (int64_t i = 0, at = region.begin; i < region.count; ++i, at += region.pitch)
        bytes.add(at, at + region.run);
    });
  }
  footprint.work += hash;
}

class NotingStream final : public InstructionStream {
 public:
  NotingStream(std::unique_ptr<InstructionStream> stream, Footprint& footprint)
      : stream_(std::move(stream)), footprint_(footprint) {}

  const Instruction* next() override {
    const Instruction* instruction = stream_->next();
    if (instruction != nullptr) note(static_cast<const ExecutedOp&>(*instruction), footprint_);
    return instruction;
  }

 private:
  std::unique_ptr<InstructionStream> stream_;
  Footprint& footprint_;
};

class NotingLaunch final : public Launch {
 public:
  NotingLaunch(std::unique_ptr<Launch> launch, Footprint& footprint)
      : launch_(std::move(launch)), footprint_(footprint) {}

  LaunchShape shape() const override { return launch_->shape(); }
  std::unique_ptr<InstructionStream> start(CoreId core) override {
    return std::make_unique<NotingStream>(launch_->start(core), footprint_);
  }

 private:
  std::unique_ptr<Launch> launch_;
  Footprint& footprint_;
};

}  // namespace

void ByteSet::add(int64_t begin, int64_t end) {
  for (int64_t at = std::max<int64_t>(begin, 0); at < end;) {
    auto& page = pages_[at / kPageBytes];
    for (const int64_t stop = std::min(end, round_up(at + 1, kPageBytes)); at < stop;) {
      const int64_t count = std::min(stop - at, kWordBytes - at % kWordBytes);
      page[at % kPageBytes / kWordBytes] |= ~uint64_t{0} >> (kWordBytes - count) << at % kWordBytes;
      at += count;
    }
  }
}

bool ByteSet::includes(const ByteSet& other) const {
  return std::ranges::all_of(other.pages_, [&](const auto& page) {
    const auto own = pages_.find(page.first);
    return own != pages_.end() &&
           std::ranges::equal(own->second, page.second,
                              [](uint64_t ours, uint64_t theirs) { return (theirs & ~ours) == 0; });
  });
}

std::string ByteSet::hash() const {
  std::string text;
  for (const auto& [number, page] : pages_)
    text +=
        fmt::format("{} {}\n", number, hash_of({reinterpret_cast<const char*>(page.data()), sizeof page}));
  return hash_of(text);
}

std::string ByteSet::elements(Element element, size_t count) const {
  const int64_t size = size_of(element);
  std::string marks(count, 0);
  for (const auto& [number, page] : pages_)
    for (int64_t at = 0, i = number * kPageBytes / size; at < kPageBytes && i < std::ssize(marks); at += size)
      marks[i++] = static_cast<char>(page[at / kWordBytes] >> at % kWordBytes & 1);
  return marks;
}

Footprint footprint_of(const Task& task, const Chip& chip, const RunRequest& request) {
  Footprint footprint;
  footprint.read.resize(task.parameters.size());
  footprint.written.resize(task.parameters.size());
  const Executable executable(task.compiled.kernel, chip);
  const ExecuteOptions options{.blocks = task.blocks,
                               .ideal = task.compiled.choices.sync == SyncMode::Ideal,
                               .limits = request.limits};
  // The cheapest timing model serves to draw on the cores' streams in an order that their signals allow.
  simulate(chip,
           [&] {
             return std::make_unique<NotingLaunch>(launch_kernel(executable, request.arguments, options),
                                                   footprint);
           },
           {.model = "roofline"});
  return footprint;
}

}  // namespace ptolab
