#include "experiments/profile/simulated_profile.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "experiments/profile/vendor_operators.h"
#include "hw/simulated/run_interval.h"
#include "hw/simulated/simulator.h"
#include "hw/workload/graph_needs.h"
#include "hw/workload/workload.h"
#include "support/csv_table.h"
#include "support/json_input.h"

namespace ptolab::profiling {
namespace {

/// The simulator takes at least this many times as long as the chip.
constexpr double kLeastSlowdown = 100;

LaunchMode usual_launch(const ResultSet& profile, const ResultRecord& record) {
  const std::string found_in = record.detail("found_in");
  const std::filesystem::path file = found_in.empty() ? profile.path : found_in;
  return column_key(file.filename().string()).starts_with("opbasicinfo") ? LaunchMode::Single
                                                                         : LaunchMode::Stream;
}

/// Fills in `outcome` as far as it gets.
void simulate_graph(std::string text, const ProfiledOperator& op, const SourceOptions& source,
                    double timeout_s, nlohmann::ordered_json& outcome) {
  WorkloadOptions options{.source = source};
  options.launch = op.launch;
  const std::unique_ptr<Workload> workload = load_workload({"operator.onnxtxt", std::move(text)}, options);
  const Chip& chip = workload->chip();
  RunRequest request{.check = false, .timing = {.l2 = op.l2, .launch = op.launch}, .limits = source.limits};
  request.arguments = workload->complete(request, 0);
  const std::unique_ptr<Compilation> compilation = workload->compilation(request.arguments);
  // In a model another operator has just written a vector kernel's inputs, so they must be read through L2.
  BuildOptions through_l2;
  for (const KernelKnobs& kernel : compilation->knobs())
    if (std::ranges::count(kernel.knobs, "rows", &Knob::name) > 0 &&
        std::ranges::count(kernel.knobs, "l2_bypass", &Knob::name) > 0)
      through_l2.settings[kernel.prefix + "l2_bypass"] = "off";
  const Build build = compilation->build(through_l2);
  const double bound_us = bound_of(needs_of(build, chip, request.arguments).whole, chip, op.l2).us();
  outcome["bound_us"] = bound_us;
  if (bound_us * 1e-6 * kLeastSlowdown > timeout_s)
    fail("it needs at least {:.3g} s on the chip, which is too long to simulate in {} s (--timeout)",
         bound_us * 1e-6, timeout_s);
  if (build.kernel_of_task.empty()) fail("its output is empty");
  const RunResult result = Simulator().run_graph(build.graph, chip, request);
  if (!result.timing) fail("our kernel is faulty: {}", result.findings.at(0).message);
  outcome["simulated_us"] = result.timing->time_us;
  if (const auto interval = interval_of({build.graph, result}, chip, result, bound_us))
    outcome["interval_us"] = *interval;
}

void simulate_all(std::vector<ProfiledOperator>& operators, const ResultSet& profile,
                  const SourceOptions& source, const WorkerOptions& workers) {
  using Json = nlohmann::ordered_json;
  const auto work = [&](const std::string& job) {
    const ProfiledOperator& op = operators[std::stoul(job)];
    Json outcome = Json::object();
    try {
      simulate_graph(write_operator(profile.records[op.first_record]).onnx_text, op, source,
                     workers.timeout_s, outcome);
    } catch (const InputError& error) {
      outcome["not_simulated"] = error.what();
    }
    return json_text_of(outcome);
  };
  const auto make_job = [&](size_t number) -> std::optional<std::string> {
    ProfiledOperator& op = operators[number];
    const ResultRecord& record = profile.records[op.first_record];
    try {
      if (!record.failure.empty()) throw InputError(record.failure);
      op.assumption = write_operator(record).assumption;
      return std::to_string(number);
    } catch (const InputError& error) {
      op.not_simulated = error.what();
      return std::nullopt;
    }
  };
  WorkerPool(work, workers).run(operators.size(), make_job, [&](size_t number, const JobOutcome& done) {
    ProfiledOperator& op = operators[number];
    const Json outcome = done.failure.empty() ? Json::parse(done.reply) : Json::object();
    op.not_simulated = outcome.value("not_simulated", done.failure);
    if (outcome.contains("bound_us")) op.bound_us = outcome["bound_us"].get<double>();
    if (outcome.contains("simulated_us")) op.simulated_us = outcome["simulated_us"].get<double>();
    if (outcome.contains("interval_us")) op.interval_us = outcome["interval_us"].get<std::array<double, 2>>();
  });
}

void note_in(ResultRecord& record, const ProfiledOperator& op) {
  if (op.simulated_us) record.figures["simulated_us"] = *op.simulated_us;
  if (op.interval_us) {
    record.figures["simulated_low_us"] = op.interval_us->front();
    record.figures["simulated_high_us"] = op.interval_us->back();
  }
  if (op.bound_us) record.figures["bound_us"] = *op.bound_us;
  if (op.bound_us && !op.assumption.empty()) record.details["assumption"] = op.assumption;
  if (!op.simulated_us) record.details["not_simulated"] = op.not_simulated;
}

}  // namespace

SimulatedProfile simulate_profile(ResultSet& profile, const ProfileSettings& settings) {
  SimulatedProfile result{chip_for(profile, settings.source)};
  std::vector<ProfiledOperator> operators;
  std::map<std::pair<LaunchMode, std::vector<std::string>>, size_t> places;
  std::vector<std::pair<ResultRecord*, size_t>> members;
  for (size_t i = 0; i < profile.records.size(); ++i) {
    ResultRecord& record = profile.records[i];
    // A table of ours may hold the results of another simulation.
    for (const char* key : {"simulated_us", "bound_us", "simulated_low_us", "simulated_high_us"})
      record.figures.erase(key);
    for (const char* key : {"assumption", "not_simulated"}) record.details.erase(key);
    if (!record.time_us) continue;
    std::vector<std::string> facts{record.failure};
    for (const char* key :
         {"type", "core", "shapes", "dtypes", "formats", "output_shapes", "output_dtypes", "output_formats"})
      facts.push_back(record.detail(key));
    const LaunchMode launch = settings.launch ? *settings.launch : usual_launch(profile, record);
    const auto [place, is_new] = places.try_emplace({launch, std::move(facts)}, operators.size());
    if (is_new) operators.push_back({i, launch, settings.l2.value_or(usual_l2(launch))});
    ++operators[place->second].launches;
    operators[place->second].total_us += *record.time_us;
    operators[place->second].times_us.push_back(*record.time_us);
    members.emplace_back(&record, place->second);
  }
  simulate_all(operators, profile, result.chip.source, settings.workers);
  for (const auto& [record, place] : members) note_in(*record, operators[place]);

  for (ProfiledOperator& op : operators)
    (op.simulated_us ? result.simulated : result.not_simulated).push_back(std::move(op));
  std::ranges::stable_sort(result.simulated, std::greater(), &ProfiledOperator::saving_us);
  return result;
}

}  // namespace ptolab::profiling
