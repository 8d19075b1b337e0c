#include "experiments/survey/survey.h"

#include <algorithm>
#include <ctime>

#include "compiler/cpp/cpp_files.h"
#include "compiler/text/printer.h"
#include "hw/simulated/plan_judge.h"
#include "hw/simulated/simulator.h"

namespace ptolab {
namespace {

double ms_since(std::clock_t start) {
  return 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

double compile_ms(const KernelSource& source, const CompileOptions& options, const SourceOptions& reading) {
  const std::clock_t start = std::clock();
  Kernel kernel = extract_kernel(source.module(reading.limits), source.chip.arch,
                                 source.cpp ? "" : reading.entry, reading.limits);
  print_module(to_module(compile(std::move(kernel), source.chip, options).kernel));
  return ms_since(start);
}

void fill_row(const KernelSource& source, const SurveyOptions& options, SurveyRow& row) {
  const Chip& chip = source.chip;
  const Compiled as_written = compile(source.kernel, chip);
  const Compiled minimal = compile(source.kernel, chip, {SyncMode::Minimal});
  row.compile_ms = compile_ms(source, {}, options.source);
  row.sites = count_sync_sites(minimal.kernel);

  const bool launched = source.cpp && source.blocks;
  RunRequest request{.arguments = Arguments(source.kernel.parameters.size()),
                     .blocks = launched ? *source.blocks : 1,
                     .limits = options.source.limits};
  row.findings = check_kernel(as_written, chip, request, /*any_launch=*/!launched).findings;
  const Arguments seeded = seeded_arguments(source.kernel, chip, request, options.seed);
  const PlanTrial trial{.arguments = seeded, .blocks = request.blocks, .limits = request.limits};
  const std::clock_t start = std::clock();
  const CompileOptions automatic = judge_plans(source, {.automatic = true}, trial).options;
  row.auto_compile_ms = ms_since(start);
  row.auto_compile_ms += compile_ms(source, automatic, options.source);
  const Compiled in_auto = compile(source.kernel, chip, automatic);
  const Compiled in_order =
      compile(source.kernel, chip, judge_plans(source, {.automatic = true, .reorder = false}, trial).options);
  row.auto_findings = check_kernel(in_auto, chip, request, /*any_launch=*/!launched).findings;
  if (options.mutate) row.mutations = mutate(minimal, chip, request);

  // The checker has spoken; a kernel with a fault of its own can still be timed and compared.
  request.arguments = seeded;
  request.check = false;
  const auto time_of = [](const RunResult& result) {
    return result.timing ? result.timing->time_us - result.timing->launch_us : 0;
  };
  Simulator simulator;
  row.minimal_us = time_of(simulator.run(minimal, chip, request));
  row.in_order_us = time_of(simulator.run(in_order, chip, request));
  row.ideal_us = time_of(simulator.run(compile(source.kernel, chip, {SyncMode::Ideal}), chip, request));
  row.pairwise_us = time_of(simulator.run(compile(source.kernel, chip, {SyncMode::Pairwise}), chip, request));

  const std::vector<bool> written = Executable(as_written.kernel, chip).written;
  for (size_t i = 0; i < written.size(); ++i)
    if (written[i]) request.outputs.push_back(static_cast<int>(i));
  const RunResult plain = simulator.run(as_written, chip, request);
  const RunResult tuned = simulator.run(in_auto, chip, request);
  row.default_us = time_of(plain);
  row.auto_us = time_of(tuned);
  row.tile_ops = plain.tile_ops;
  row.tile_ops_executed = plain.tile_ops_executed;
  const auto has = [&](GlobalUse use) {
    return any_op(source.kernel, [&](const Op& op) { return op.info->global_use == use; });
  };
  row.works = plain.timing && tuned.timing && (plain.read_global || plain.wrote_global) &&
              (plain.read_global || !has(GlobalUse::Read)) && (plain.wrote_global || !has(GlobalUse::Write));
  row.loads_and_stores = row.works && plain.read_global && plain.wrote_global;
  row.same_values =
      std::equal(plain.outputs.begin(), plain.outputs.end(), tuned.outputs.begin(), tuned.outputs.end(),
                 [](const Tensor& a, const Tensor& b) { return a.bytes == b.bytes; });
}

}  // namespace

bool SurveyRow::failed() const {
  const auto is_ordering = [](const Finding& finding) { return finding.kind <= FaultKind::Flag; };
  return refused_because.empty() &&
         (!same_values || std::any_of(findings.begin(), findings.end(), is_ordering) ||
          std::any_of(auto_findings.begin(), auto_findings.end(), is_ordering));
}

SurveyRow survey_kernel(const Input& file, const SurveyOptions& options) {
  SurveyRow row{file.path};
  try {
    fill_row(kernel_of(load_module(file, options.source), options.source), options, row);
  } catch (const InputError& error) {
    row = {file.path, reason_of(error)};
  }
  return row;
}

}  // namespace ptolab
