#include "api/commands.h"

#include "api/advise_command.h"
#include "api/kernel_commands.h"
#include "api/study_commands.h"

namespace ptolab::api {
namespace {

template <class Options, class Result>
Command command(const char* name, Result (*function)(const Options&, const Audience&), const char* summary,
                const char* example) {
  const auto options = std::make_shared<Options>();
  return {name, summary, example, options_of(*options),
          [=](const Audience& audience) -> Report { return function(*options, audience); }};
}

}  // namespace

std::vector<Command> all_commands() {
  return {
      command("compile", compile, "Place tiles, insert flags, and write the result",
              "compile kernel.pto --auto -o out.pto"),
      command("knobs", knobs, "List a graph's kernels, their knobs, and the values that a compile would take",
              "knobs softmax.onnxtxt --dim rows=4096 --dim cols=4096"),
      command("check", check,
              "Look for races, deadlocks and other faults, over many values of the missing arguments",
              "check kernels/ --blocks 4 --junit check.xml"),
      command("run", run, "Check a kernel, time it and say what limits it; save its outputs",
              "run add.pto --arg x=x.npy --arg y=y.npy --arg n=65536 --save z=z.npy"),
      command("advise", advise,
              "Try changes on a kernel or a captured layer, and rank them by the time that they save",
              "advise add.pto --arg n=4194304 --apply -o faster.pto"),
      command("replay", replay, "Run a captured task graph on the model of the AICPU runtime",
              "replay deps.json --measured chip_swimlane_records.json --kernels ptoas/"),
      command("tune", tune,
              "Search the schedules and choices that are not fixed on the command line, and rank them",
              "tune softmax.onnxtxt --tuning-table tuned.csv"),
      command("measure", measure,
              "Measure an exported search on a card, and compare the times with the simulator's",
              "measure search/ --device ascend:0"),
      command("profile", profile,
              "Read a profiler's file or folder, and simulate our kernels for its operators",
              "profile PROF_000001/ --simulate -o measured.csv"),
      command("compare", compare,
              "Give the error, rank agreement and regret of simulated times against measured ones, allowing "
              "for noise",
              "compare search/simulated.csv search/measured.csv --max-regret 5"),
      command("sweep", sweep, "Run every combination that an experiment file describes, into one table",
              "sweep bandwidth.toml -o bandwidth.csv"),
      command("survey", survey,
              "Compile, check and time every kernel in a folder, as written and with --auto",
              "survey experiments/kernels --mutate"),
      command("chips", chips, "List the chips and timing models, or print one chip's parameters",
              "chips --chip 910b2"),
      command("validate", validate,
              "Score a timing model and the baselines against times measured on silicon",
              "validate --max-mean-error 8 --max-error 20"),
      command("calibrate", calibrate,
              "Fit a chip file to a card's times for the built-in suite, or to your own measurements",
              "calibrate --device ascend --chip 910b2 -o fitted.toml --page fit.html"),
      command("report", draw_page,
              "Draw runs, tunings, comparisons and replays on one self-contained HTML page",
              "report softmax.pto tuning.json --arg rows=4096 --blocks 48 -o report.html"),
  };
}

}  // namespace ptolab::api
