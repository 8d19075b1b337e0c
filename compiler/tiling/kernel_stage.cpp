#include "compiler/tiling/kernel_stage.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/estimate/launch_cost.h"
#include "support/hash.h"

namespace ptolab::graphs {
namespace {

/// How many of the estimate's choices are kept, in case placement finds no room for the best.
constexpr size_t kKeptChoices = 16;

struct KernelState {
  const FusedKernel& fused;
  Tiler& tiler;
  std::string name;
  PartialSchedule given;
  bool greedy;
  size_t rank;
  std::vector<Schedule>& ranking;  ///< Empty if it has not been made yet.
  std::optional<Schedule> schedule;
  ScheduledKernel result;

  int64_t parts() const { return std::ssize(fused.values); }

  /// The builder has verified each op.
  void verify() const {}
};

void choose_schedule(KernelState& s) {
  if (std::all_of(s.given.begin(), s.given.end(),
                  [](const std::optional<int64_t>& value) { return value.has_value(); }) ||
      s.greedy) {
    if (s.rank == 0) s.schedule = s.greedy ? s.tiler.greedy(s.given) : s.tiler.cheapest(s.given, 1)[0];
    return;
  }
  if (s.ranking.empty()) s.ranking = s.tiler.cheapest(s.given, kKeptChoices);
  if (s.rank < s.ranking.size()) s.schedule = s.ranking[s.rank];
}

constexpr std::array kPasses{
    Pass<KernelState>{{"choose-schedule", 9, 1'000'000, 100'000}, choose_schedule},
    Pass<KernelState>{{"write-tasks", 10, 1'000'000, 100'000},
                      [](KernelState& s) {
                        if (s.schedule) s.result.tiled = s.tiler.write(*s.schedule, s.name);
                      }},
};

const KnobRange* knob_named(const Tiler& tiler, std::string_view name) {
  for (const KnobRange& knob : tiler.knobs())
    if (knob.name == name && !knob.values.empty()) return &knob;
  return nullptr;
}

[[noreturn]] void refuse_value(const KnobRange& knob, std::string_view name, std::string_view value) {
  fail("the knob {} must be {}, but is '{}'", name, knob.legal_values(), value);
}

/// Buffers count by their first use, and symbols by their values, so that it suits any graph.
std::string key_of(FusedKernel kernel, const TilingContext& context) {
  std::map<int, size_t> numbers;
  for_each_access(kernel,
                  [&](const StridedAccess& access) { numbers.emplace(access.buffer, numbers.size()); });
  const std::string text = to_string(kernel, [&](int buffer) {
    return fmt::format("{}:{}", numbers.at(buffer), kElementNames[context.buffers[buffer].type.element]);
  });
  std::vector<int64_t> lengths;
  if (kernel.product) kernel.domain.push_back(kernel.product->depth);
  if (kernel.attention) kernel.domain.push_back(kernel.attention->keys);
  for (const Extent& length : kernel.domain) lengths.push_back(length.evaluate(context.hints));
  return hash_of(fmt::format("{} {} {}{}", context.chip.name, fmt::join(lengths, ","), text,
                             context.launch == LaunchMode::Stream ? " in a stream" : ""));
}

/// A vector kernel that takes only a small part of a buffer does not count.
std::vector<int> readers_of_buffers(const Dispatch& dispatch, const DimensionValues& hints) {
  constexpr int64_t kSmallPart = 8;
  std::vector<int> readers(dispatch.buffers.size());
  for (const FusedKernel& kernel : dispatch.kernels) {
    std::set<int> read;
    for_each_access(kernel, [&](const StridedAccess& access) {
      double points = 1;
      for (size_t d = 0; d < kernel.domain.size(); ++d)
        if (access.strides[d] != 0) points *= static_cast<double>(kernel.domain[d].evaluate(hints));
      const auto whole =
          static_cast<double>(product_of(dispatch.buffers[access.buffer].shape.value()).evaluate(hints));
      if (!kernel.stores_through(access) &&
          (kernel.product || kernel.attention || kSmallPart * points >= whole))
        read.insert(access.buffer);
    });
    for (const int buffer : read) ++readers[buffer];
  }
  return readers;
}

/// Whether it works point by point on two inputs, neither of them broadcast. With more, memory sets its pace.
bool joins_two_streams(const FusedKernel& kernel) {
  bool broadcasts = false;
  for_each_access(kernel, [&](const StridedAccess& access) {
    for (size_t d = 0; d < kernel.domain.size(); ++d)
      broadcasts = broadcasts || (access.strides[d] == Extent(0) && kernel.domain[d] != Extent(1));
  });
  return std::ranges::count(kernel.values, ValueKind::Load, &FusedValue::kind) == 2 && !broadcasts &&
         !kernel.product && !kernel.is_indexed() && std::ranges::count(kernel.reduced, true) == 0;
}

/// Whether some load is issued only after a chain of other ops, which it could run beside.
bool has_late_load(const Block& block) {
  constexpr int kLeastChain = 6;
  int chain = 0;
  for (const Op& op : block.ops) {
    if (std::ranges::any_of(op.regions, has_late_load)) return true;
    if (op.code() != OpCode::Tile) continue;
    if (op.info->global_use == GlobalUse::Read && chain >= kLeastChain) return true;
    chain = op.info->global_use == GlobalUse::None ? chain + 1 : 0;
  }
  return false;
}

}  // namespace

KernelStage::KernelStage(const Dispatch& dispatch, std::string graph_name, const Chip& chip,
                         DimensionValues hints, LaunchMode launch, double work_factor)
    : graph_name_(std::move(graph_name)),
      hints_(std::move(hints)),
      readers_(readers_of_buffers(dispatch, hints_)),
      context_{chip, dispatch.buffers, hints_, launch, readers_},
      work_factor_(work_factor),
      kernels_(dispatch.kernels) {
  for (const FusedKernel& kernel : kernels_) {
    const auto make_tiler = kernel.attention ? make_attention_tiler
                            : kernel.product ? make_matmul_tiler
                                             : make_vector_tiler;
    tilers_.push_back(make_tiler(kernel, context_));
    KernelKnobs listed{fmt::format("k{}.", knobs_.size()), kernel.operators, key_of(kernel, context_)};
    for (const KnobRange& range : tilers_.back()->knobs()) {
      if (range.values.empty()) continue;
      Knob& knob = listed.knobs.emplace_back(
          Knob{std::string(range.name), {}, range.legal_values(), std::string(range.meaning)});
      std::vector<int64_t> values = range.values;
      std::sort(values.begin(), values.end());
      for (const int64_t value : values) knob.values.push_back(range.text_of(value));
    }
    knobs_.push_back(std::move(listed));
  }
}

std::vector<PassInfo> KernelStage::passes() { return infos_of(kPasses); }

PartialSchedule KernelStage::partial(int kernel, const KnobSettings& own) const {
  PartialSchedule given;
  size_t used = 0;
  for (const KnobRange& knob : tilers_.at(kernel)->knobs()) {
    const auto setting = knob.values.empty() ? own.end() : own.find(std::string(knob.name));
    given.push_back(knob.values.empty()    ? 0
                    : setting == own.end() ? std::nullopt
                                           : knob.value_of(setting->second));
    if (setting != own.end() && !given.back())
      refuse_value(knob, knobs_[kernel].prefix + setting->first, setting->second);
    used += setting != own.end() ? 1 : 0;
  }
  for (auto setting = own.begin(); used < own.size() && setting != own.end(); ++setting)
    if (knob_named(*tilers_[kernel], setting->first) == nullptr)
      fail("there is no knob {}{}; `ptolab knobs` lists them", knobs_[kernel].prefix, setting->first);
  return given;
}

std::optional<double> KernelStage::estimate_us(int kernel, const KnobSettings& own) {
  Schedule schedule;
  for (const std::optional<int64_t>& value : partial(kernel, own)) {
    if (!value) fail("an estimate needs a value for every knob of k{}", kernel);
    schedule.push_back(*value);
  }
  if (tilers_[kernel]->repeats_another(schedule)) return std::nullopt;
  const std::optional<double> cycles = tilers_[kernel]->cycles(schedule);
  return cycles ? std::optional(microseconds_of(context_.chip, *cycles)) : std::nullopt;
}

std::vector<KnobSettings> KernelStage::settings_by_kernel(const KnobSettings& settings) const {
  std::vector<KnobSettings> by_kernel(knobs_.size());
  for (const auto& [name, value] : settings) {
    const size_t dot = name.find('.');
    const std::string plain = name.substr(dot + 1);
    const KnobRange* found = nullptr;
    bool taken = value.empty();
    for (size_t kernel = 0; kernel < knobs_.size(); ++kernel) {
      const KnobRange* knob = knob_named(*tilers_[kernel], plain);
      if (knob == nullptr || (dot != std::string::npos && !name.starts_with(knobs_[kernel].prefix))) continue;
      found = knob;
      if (!knob->value_of(value)) continue;
      taken = true;
      if (dot != std::string::npos || !by_kernel[kernel].contains(plain)) by_kernel[kernel][plain] = value;
    }
    if (found != nullptr && !taken) refuse_value(*found, name, value);
    if (found != nullptr) continue;
    std::set<std::string> names;
    for (const KernelKnobs& kernel : knobs_)
      for (const Knob& knob : kernel.knobs) names.insert(knob.name);
    fail("there is no knob '{}'; the graph's {} kernel(s), from k0 on, have: {}", name, knobs_.size(),
         fmt::join(names, ", "));
  }
  return by_kernel;
}

std::optional<ScheduledKernel> KernelStage::schedule(int kernel, const KnobSettings& own, bool greedy,
                                                     size_t rank) {
  Tiler& tiler = *tilers_.at(kernel);
  const PartialSchedule given = partial(kernel, own);
  const std::string name =
      identifier_of(graph_name_) + (kernels_.size() > 1 ? fmt::format("_k{}", kernel) : "");
  KernelState state{
      kernels_[kernel], tiler, name, given, greedy, rank, rankings_[{knobs_[kernel].key, given}]};
  run_passes(kPasses, state, work_factor_);
  if (!state.schedule) return std::nullopt;
  for (size_t k = 0; k < given.size(); ++k)
    if (const KnobRange& knob = tiler.knobs()[k]; !knob.values.empty())
      state.result.settings[std::string(knob.name)] = knob.text_of((*state.schedule)[k]);
  return std::move(state.result);
}

bool KernelStage::gains_by_reordering(int kernel, const ScheduledKernel& scheduled) {
  if (kernels_[kernel].attention) return true;
  // An earlier load holds up the first one, which only a long run makes up for.
  constexpr double kLeastUs = 22;
  const auto has_late = [](const TiledTask& task) {
    return has_late_load(task.kernel.programs[0].function.body);
  };
  return !context_.chip.vector_in_order && joins_two_streams(kernels_[kernel]) &&
         std::ranges::any_of(scheduled.tiled.tasks, has_late) &&
         estimate_us(kernel, scheduled.settings).value_or(0) >= kLeastUs;
}

}  // namespace ptolab::graphs
