#include "experiments/calibrate/suite_card.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/random/normal_distribution.hpp>
#include <cmath>
#include <random>

#include "compiler/emit/cpp.h"
#include "hw/ascend/card_lock.h"
#include "hw/ascend/plan_builder.h"
#include "hw/pgo/card_process.h"

namespace ptolab::validation {
namespace {

/// Emitted kernels in one file, each in a namespace, behind a launcher that takes a kernel's number.
class JointSource {
 public:
  void add(size_t number, const std::string& emitted) {
    const size_t body = emitted.find(kUsing) + kUsing.size(), host = emitted.rfind(kHostStart);
    head_ = emitted.substr(0, body);
    const std::string name = fmt::format("probe{}", number);
    bodies_ += fmt::format("\nnamespace {} {{{}}}\n", name, emitted.substr(body, host - body));
    const size_t from = host + kHostStart.size();
    const std::string launchers = emitted.substr(from, emitted.rfind("#endif") - from);
    hosts_ += fmt::format("namespace {} {{\n{}}}\n\n", name,
                          boost::replace_all_copy(launchers, "call_kernel", name));
    const bool bypasses = launchers.find(kPastL2) != std::string::npos;
    cases_ +=
        fmt::format("    case {0}: return {1}::{1}_packed{2}(blocks, stream, sync_address, {3}words + 1);\n",
                    number, name, bypasses ? kPastL2 : "", bypasses ? "cache_offset, " : "");
  }

  std::string text() const {
    return fmt::format(R"({0}{1}
{2}{3}extern "C" void {4}{5}(uint32_t blocks, void* stream, void* sync_address, uint64_t cache_offset, const uint64_t* words) {{
  switch (words[0]) {{
{6}  }}
}}

extern "C" void {4}(uint32_t blocks, void* stream, void* sync_address, const uint64_t* words) {{
  {4}{5}(blocks, stream, sync_address, 0, words);
}}
#endif
)",
                       head_, bodies_, kHostStart, hosts_, kPackedLauncherName, kPastL2, cases_);
  }

 private:
  static constexpr std::string_view kUsing = "using namespace pto;\n",
                                    kHostStart = "#if !defined(__CPU_SIM)\n";
  std::string head_, bodies_, hosts_, cases_;
};

/// Times the chosen probes, which have the same conditions, in turns.
void measure_together(const std::vector<Probe>& probes, const std::vector<PlanLaunch>& launches,
                      const std::vector<size_t>& chosen, int card, ResultSet& results) {
  const Case& first = probes[chosen[0]].run;
  RunRequest request;
  request.timing.launch = first.row().conditions.launch;
  request.timing.l2 = first.row().conditions.l2;
  LaunchPlan plan = PlanBuilder(first.chip(), request).finish();
  for (const size_t i : chosen) {
    plan.variants.push_back({{launches[i]}});
    const std::vector<int64_t>& bytes = probes[i].buffer_bytes;
    plan.buffers.resize(std::max(plan.buffers.size(), bytes.size()));
    for (size_t b = 0; b < bytes.size(); ++b)
      plan.buffers[b].bytes = std::max(plan.buffers[b].bytes, bytes[b]);
  }
  CardProcess process(find_cann(), card, plan);
  std::vector<std::vector<double>> times(chosen.size());
  for (int repeat = 0; repeat < plan.options.repeats; ++repeat) {
    for (size_t variant = 0; variant < chosen.size(); ++variant) {
      std::string& failure = results.records[chosen[variant]].failure;
      try {
        if (failure.empty()) times[variant].push_back(process.sample(variant));
      } catch (const KernelFault& fault) {
        failure = fmt::format("{}: {}", kFaultKindNames[fault.kind], fault.what());
      }
    }
  }
  for (size_t variant = 0; variant < chosen.size(); ++variant) {
    ResultRecord& record = results.records[chosen[variant]];
    record.source = process.facts().source;
    record.details["card"] = process.facts().soc;
    record.details["symbol"] = launches[chosen[variant]].symbol;
    if (record.failure.empty()) record.set_spread(spread_of(times[variant]));
  }
}

}  // namespace

std::vector<PlanLaunch> launches_of(const std::vector<Probe>& probes) {
  std::vector<PlanLaunch> launches;
  std::map<CoreMix, JointSource> sources;
  for (const auto& [run, buffer_bytes] : probes) {
    PlanLaunch launch = plan_launch(run.graph().tasks[0], run.chip(), false, run.row().name);
    sources[launch.code.cores].add(launches.size(), launch.code.source);
    launch.words.push_back({.bits = launches.size()});
    for (int buffer = 0; buffer < std::ssize(buffer_bytes); ++buffer) launch.words.push_back({buffer});
    launches.push_back(std::move(launch));
  }
  for (const auto& [cores, source] : sources) {
    const std::string text = source.text();
    for (PlanLaunch& launch : launches)
      if (launch.code.cores == cores) launch.code.source = text;
  }
  return launches;
}

ResultRecord record_of(const Probe& probe) {
  const Measurement& row = probe.run.row();
  ResultRecord record{.name = row.name};
  record.figures["blocks"] = probe.run.blocks();
  record.details["chip"] = probe.run.chip().name;
  record.set_conditions(row.conditions);
  return record;
}

ResultSet measure_suite(const std::vector<Probe>& probes, int card) {
  const Cann cann = find_cann();
  const std::vector<PlanLaunch> launches = launches_of(probes);
  // So that the card is held only to measure.
  for (const PlanLaunch& launch : launches)
    build_kernel_library(cann, probes[0].run.chip().arch, launch.code);
  ResultSet results;
  std::map<std::string, std::vector<size_t>> by_conditions;
  for (const Probe& probe : probes) {
    by_conditions[to_string(probe.run.row().conditions)].push_back(results.records.size());
    results.records.push_back(record_of(probe));
  }
  const CardLock lock(card);
  for (const auto& [conditions, chosen] : by_conditions)
    measure_together(probes, launches, chosen, card, results);
  return results;
}

ResultSet simulate_suite(const std::vector<Probe>& probes, const Chip& card, double noise_percent,
                         uint64_t seed) {
  ResultSet results;
  for (const Probe& probe : probes) {
    ResultRecord& record = results.records.emplace_back(record_of(probe));
    const std::string words = fmt::format("{} {}", seed, record.name);
    std::seed_seq sequence(words.begin(), words.end());
    std::mt19937_64 random(sequence);
    // Boost's, since the standard's gives other numbers in each library.
    const double factor =
        std::exp(boost::random::normal_distribution<double>()(random) * noise_percent / 100);
    const Times times = probe.run.predict(card, "detailed");
    record.time_us = factor * times.time_us;
    record.source = TimeSource::Simulated;
    for (size_t i = 0; i < kPipeColumns.size(); ++i)
      if (times.pipe_us[i] > 0)
        record.pipes_us[std::string(kPipeColumns[i].name)] = factor * times.pipe_us[i];
  }
  return results;
}

TimedRows rows_of(const std::vector<Probe>& probes, const ResultSet& times) {
  TimedRows timed{.chip = probes[0].run.chip(),
                  .source = times.records[0].source.value(),
                  .card = times.records[0].detail("card"),
                  .card_seconds = card_seconds(probes, times)};
  for (size_t i = 0; i < probes.size(); ++i) {
    const ResultRecord& record = times.records[i];
    // Events on a card give no pipe times, so a simulated card gives none either.
    if (record.time_us > 0.0)
      timed.rows.emplace_back(probes[i].run.row()).measured.time_us = *record.time_us;
    else
      timed.notes.push_back(
          fmt::format("{} is left out, since it has no time. {}", record.name, record.failure));
  }
  timed.is_whole_suite = is_most_of_suite(timed.rows.size(), probes.size());
  return timed;
}

double card_seconds(const std::vector<Probe>& probes, const ResultSet& times, int files) {
  // Assumed, since nobody has published the speed of the vendor's compiler.
  constexpr double kFileSeconds = 15, kKernelSeconds = 0.5, kTileOpSeconds = 0.01;
  constexpr double kOpenSeconds = 30;
  // A flush writes and reads twice the size of L2, and a stream has up to so many launches for one time.
  constexpr double kFlushes = 4, kStreamLaunches = 50, kHostSeconds = 0.005;
  const MeasureOptions options;
  double seconds = files * kFileSeconds + kOpenSeconds;
  for (size_t i = 0; i < probes.size(); ++i) {
    const Case& run = probes[i].run;
    const MemoryParameters& memory = run.chip().memory;
    const double launches = run.row().conditions.launch == LaunchMode::Stream ? kStreamLaunches : 1;
    const double sample = launches * times.records[i].time_us.value_or(0) / 1e6 + kHostSeconds +
                          kFlushes * static_cast<double>(memory.l2_bytes) / (memory.hbm_gb_s * 1e9);
    const std::string& text = run.text();
    for (size_t at = 0; (at = text.find(" ins(", at + 1)) != std::string::npos;) seconds += kTileOpSeconds;
    seconds += kKernelSeconds + (options.warmups + options.repeats) * sample;
  }
  return seconds;
}

}  // namespace ptolab::validation
