// The commands that compile kernels. options_of() names and explains the members of each one's options.
#pragma once

#include "api/aicpu_options.h"
#include "api/baseline_gate.h"
#include "api/kernel_options.h"
#include "api/measuring_step.h"
#include "experiments/ci/check_files.h"
#include "experiments/replay/replay.h"
#include "experiments/survey/survey.h"

namespace ptolab::api {

enum class Product : uint8_t { Pto, Cpp, CppAuto, Lib, Pgo };

struct CompileOptions : KernelOptions {
  Input kernel;
  std::optional<Product> emit;
  std::string output, record, from_record;
};
OptionTable options_of(CompileOptions& options);
ReportOf<Build> compile(const CompileOptions& options, const Audience& audience = {});

struct KnobsOptions : KernelOptions {
  Input graph;
};
OptionTable options_of(KnobsOptions& options);
ReportOf<std::vector<KernelKnobs>> knobs(const KnobsOptions& options, const Audience& audience = {});

struct CheckOptions : KernelOptions {
  std::vector<Input> kernels;
  std::string junit, sarif, settings;
};
using CheckReport = ReportOf<std::vector<CheckedFile>>;
OptionTable options_of(CheckOptions& options);
CheckReport check(const CheckOptions& options, const Audience& audience = {});

struct RunOptions : KernelOptions {
  Input kernel;
  std::vector<std::string> outputs;  ///< The pointers, inner values or tiles that the result's `outputs` are.
  std::vector<std::string> saves, expected;
  int max_prints = 8;
  std::string trace, settings;
  bool timeline = false;
  BaselineOptions baseline;
  RuntimeOptions runtime;
};
using RunReport = ReportOf<RunResult>;
OptionTable options_of(RunOptions& options);
RunReport run(const RunOptions& options, const Audience& audience = {});
/// As a part of another command, whose claims on files then cover it.
RunReport run_as_part(const RunOptions& options, const Audience& audience);
/// The parts of `run`. The caller stores the `gate`. `after_run` is called only if the run has a time.
RunReport run_with(RunOptions options, const KernelSettings& settings, BaselineGate& gate,
                   const Audience& audience,
                   const std::function<void(Workload&, const RunRequest&)>& after_run = {});
RunReport run_folder(const RunOptions& options, const Audience& audience);

struct ReplayOptions : KernelOptions {
  BaselineOptions baseline;
  ptolab::ReplayOptions capture;  ///< What the other members say as well is taken from them.
  bool timeline = false;
  RuntimeOptions runtime;
};
OptionTable options_of(ReplayOptions& options);
ReportOf<Replay> replay(const ReplayOptions& options, const Audience& audience = {});
/// As a part of another command, whose claims on files then cover it.
ReportOf<Replay> replay_as_part(const ReplayOptions& options, const Audience& audience);
ptolab::ReplayOptions replay_options(const ReplayOptions& options);

struct TuneOptions : KernelOptions {
  /// With `parameters`, they are the words of a generator's command, or only name `generate`.
  std::vector<Input> kernels;
  std::vector<std::string> parameters;
  std::function<std::string(const KnobSettings&)> generate;  ///< See KernelGenerator::generate.
  std::optional<int> top;
  std::string output;
  ptolab::TuneOptions search;
  bool progress = false;
  bool run_best = false;
  MeasuringOptions measuring;
};
using TuneReport = ReportOf<Tuning>;
OptionTable options_of(TuneOptions& options);
TuneReport tune(const TuneOptions& options, const Audience& audience = {});

struct SurveyOptions : KernelOptions {
  std::string folder;
  bool mutate = false;
};
OptionTable options_of(SurveyOptions& options);
ReportOf<std::vector<SurveyRow>> survey(const SurveyOptions& options, const Audience& audience = {});

struct PageOptions {
  std::vector<Input> files;
  std::string output;
  std::string title = "ptolab report";
  std::string cost, against;  ///< For the tables of sweeps.
  RunOptions each_run;
};
OptionTable options_of(PageOptions& options);
/// The command `report`.
Report draw_page(const PageOptions& options, const Audience& audience = {});

}  // namespace ptolab::api
