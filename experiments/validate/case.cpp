#include "experiments/validate/case.h"

#include "experiments/validate/kernels/kernels.h"
#include "hw/binding.h"
#include "hw/kernel_source.h"
#include "hw/results/profiled_pipes.h"
#include "hw/simulator.h"
#include "support/files.h"

namespace ptolab::validation {

namespace {

/// The options with which tune builds the candidate that has these choices.
CompileOptions options_for(const std::string& choices) {
  CompileOptions options;
  const Settings words(choices);
  for (const auto& [name, value] : words.all()) {
    bool known = false;
    if (name == "sync") known = (options.sync = kSyncModeNames.find(value)).has_value();
    if (name == "memory") known = (options.memory = kMemoryModeNames.find(value)).has_value();
    if (name == "buffers" && value == buffers_name(kAutoBuffers)) options.buffers = kAutoBuffers;
    for (int count = 1; name == "buffers" && count <= kMostBuffers; ++count)
      if (value == buffers_name(count)) options.buffers = count;
    if (!known && !(name == "buffers" && options.buffers))
      fail("choices takes sync, memory and buffers with the values of those options, but has '{}={}'", name,
           value);
  }
  options.automatic = options.memory.value_or(MemoryMode::Keep) != MemoryMode::Keep;
  return options;
}

}  // namespace

struct Case::Ready {
  KernelSource source;
  TaskGraph graph;
  RunRequest request;
  bool from_file = false;

  /// A user's kernel runs as under `run`, which refuses a time that rests on an argument that was left out. A
  /// built-in one has its sizes in its text.
  RunResult run(const Chip& chip, const RunRequest& how) const {
    if (from_file) return Simulator().run_graph(graph, chip, how);
    return source.locating_errors([&] { return Simulator().run(graph.tasks[0].compiled, chip, how); });
  }
};

InputError in_case(const Measurement& row, const InputError& error) {
  InputError located(fmt::format("{}, in the case '{}' at {}", error.what(), row.name, row.place),
                     error.location);
  located.file = error.file;
  located.source_line = error.source_line;
  return located;
}

Case::Case(Measurement row, Chip chip) : row_(std::move(row)), chip_(std::move(chip)) {
  const Settings settings(row_.settings);
  const bool from_file = row_.kernel.ends_with(".pto");
  // A published kernel for the 950 also uses the top of UB, which the vendor's compilers keep for themselves.
  if (!from_file) chip_.capacity[Space::UB] += settings.number_or("extra_ub", 0);
  const auto ready = std::make_shared<Ready>(
      Ready{parse_kernel_for(chip_, row_.kernel,
                             from_file ? read_text_file(row_.kernel)
                                       : generate_kernel(row_.kernel, chip_.arch, row_.blocks, settings))});
  ready->from_file = from_file;
  ArgumentSpecs specs;
  if (from_file)
    for (const auto& [name, value] : settings.all())
      specs.assignments.push_back(fmt::format("{}={}", name, value));
  ready->source.locating_errors([&] {
    // Some published kernels have no flags on purpose.
    Compiled compiled =
        compile(ready->source.kernel, chip_,
                from_file ? options_for(row_.choices) : CompileOptions{.sync = SyncMode::Keep});
    require_valid_addresses(compiled.kernel, chip_);
    ready->graph =
        single_task_graph(std::move(compiled), row_.blocks, ready->source.path, ready->source.text);
  });
  ready->request = {.arguments = bind_arguments(ready->source.kernel, specs, {}),
                    .blocks = row_.blocks,
                    .check = false,
                    .timing = {.warm_l2 = row_.warm_l2}};
  ready_ = ready;
}

const std::string& Case::text() const { return ready_->source.text; }

Times Case::predict(const Chip& chip, const std::string& model) const try {
  RunRequest request = ready_->request;
  request.timing.model = model;
  const RunResult result = ready_->run(chip, request);
  if (!result.timing) fail("the kernel has no time: {}", result.findings.at(0).message);
  if (result.instructions == 0)
    fail("the kernel executes no tile op; give its arguments in the column settings");

  const Timing& timing = *result.timing;
  Times times{(timing.time_us - timing.launch_us) * row_.scale +
              (row_.includes_launch ? timing.launch_us : 0)};
  std::map<std::string, double> pipes_us = profiled_pipes_us(timing, row_.blocks);
  for (size_t i = 0; i < kPipeColumns.size(); ++i)
    times.pipe_us[i] = row_.scale * pipes_us[std::string(kPipeColumns[i].name)];
  return times;
} catch (const InputError& error) {
  throw in_case(row_, error);
}

std::vector<std::string> Case::faults() const {
  RunRequest request = ready_->request;
  request.check = true;
  std::vector<std::string> messages;
  for (const Finding& finding : ready_->run(chip_, request).findings) messages.push_back(finding.message);
  return messages;
}

}  // namespace ptolab::validation
