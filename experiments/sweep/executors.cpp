#include "experiments/sweep/executors.h"

#include "support/error.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/json_input.h"
#include "support/workers.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;

/// The Dask driver writes the same keys. A negative status is a signal.
ProcessResult result_from(const Json& reply) {
  const int status = reply.at("status");
  return {std::max(status, -1), std::max(-status, 0), reply.value("timed_out", false), reply.at("output"),
          reply.at("errors")};
}

}  // namespace

void run_locally(const SweepJobs& jobs, int workers, const JobEvents& events) {
  const auto work = [&](const std::string& job) {
    std::vector<std::string> command = jobs.commands[std::stoul(job)];
    command.insert(command.begin(), jobs.program);
    const ProcessResult result = run_process(command, {.directory = jobs.folder});
    return json_text_of({{"status", result.signal != 0 ? -result.signal : result.exit_status},
                         {"output", result.output},
                         {"errors", result.errors}});
  };
  WorkerPool(work, {workers, jobs.timeout_s})
      .run(
          jobs.commands.size(),
          [&](size_t i) { return events.may_start(i) ? std::optional(std::to_string(i)) : std::nullopt; },
          [&](size_t i, const JobOutcome& outcome) {
            events.on_done(i, outcome.failure.empty()
                                  ? result_from(Json::parse(outcome.reply))
                                  : ProcessResult{.exit_status = -1, .errors = outcome.failure});
          });
}

void run_on_dask(const SweepJobs& jobs, const std::string& scheduler, double patience_s,
                 const JobEvents& events) {
  const ScratchFolder scratch;
  write_file(scratch.file("jobs.json"), json_text_of({{"program", jobs.program},
                                                      {"folder", jobs.folder},
                                                      {"commands", jobs.commands},
                                                      {"inputs", jobs.inputs},
                                                      {"timeout_s", jobs.timeout_s},
                                                      {"name", jobs.name},
                                                      {"scheduler", scheduler},
                                                      {"patience_s", patience_s}}));
  std::vector<std::string> driver = python_module_command("ptolab.dask_sweep");
  driver.push_back(scratch.file("jobs.json"));
  size_t done = 0;
  const auto on_line = [&](std::string_view line) {
    const Json reply = Json::parse(line, nullptr, false);
    if (reply.contains("copied")) events.on_copied();
    if (reply.contains("warning")) events.on_warning(reply["warning"]);
    if (!reply.contains("job")) return;
    events.on_done(reply["job"], result_from(reply));
    ++done;
  };
  const ProcessResult result = run_process(driver, {.on_line = on_line});
  if (done == jobs.commands.size()) return;
  throw MissingError(fmt::format("{}; {} of {} points are done, and the same command resumes",
                                 result.last_error_line(), done, jobs.commands.size()));
}

}  // namespace ptolab
