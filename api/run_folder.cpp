// `run` on every kernel of a folder, for a baseline that covers them all.
#include <nlohmann/json.hpp>

#include "api/kernel_commands.h"
#include "api/kernel_settings.h"
#include "compiler/cpp/cpp_files.h"

namespace ptolab::api {
namespace {

using Json = nlohmann::ordered_json;

class FolderRun {
 public:
  FolderRun(const RunOptions& options, RunReport& report)
      : options_(options), report_(report), settings_(options.settings), gate_(options.baseline) {}

  void run() {
    const std::vector<Input> kernels = with_halves_joined(kernel_files_in(options_.kernel.path));
    require_cpp_among(kernels, options_);
    for (const Input& kernel : kernels) settings_of(kernel, settings_);  // A bad file of them costs no run.
    for (const Input& kernel : kernels) {
      const std::string& path = kernel.path;
      try {
        run_file(kernel);
      } catch (const InputError& error) {
        ++refused_;
        report_.diagnose(refusal_of(path, error));
        report_.say("{}: not run\n", path);
        files_.push_back({{"file", path}, {"error", error.what()}});
      }
    }
    gate_.store();
    const auto timed = std::ssize(kernels) - refused_ - faulty_;
    report_.say_json({{"timed", timed},
                      {"slower", slower_},
                      {"faulty", faulty_},
                      {"refused", refused_},
                      {"files", files_}});
    report_.say("{} file(s): {} timed{}, {} faulty, {} not run\n", kernels.size(), timed,
                !gate_.is_on()             ? ""
                : options_.baseline.update ? " and stored in " + options_.baseline.path
                                           : fmt::format(", {} of them too slow", slower_),
                faulty_, refused_);
    report_.status = refused_ > 0 ? kExitBadInput : faulty_ + slower_ > 0 ? kExitFaulty : kExitDone;
  }

 private:
  void run_file(const Input& kernel) {
    const std::string& path = kernel.path;
    RunOptions one = options_;
    one.kernel = kernel;
    const RunReport ran = run_with(
        one, settings_of(kernel, settings_), gate_,
        {.wants_json = true, .on_diagnostic = [&](std::string_view lines) { report_.diagnose(lines); }});
    const RunResult& result = ran.result;
    if (result.findings.empty() && !result.timing) fail("no tile op did any work, so there is no time");
    const Json& object = files_.emplace_back(Json::parse(ran.text));
    if (!result.findings.empty()) {
      ++faulty_;
      return report_.say("{}: {} fault(s)\n", path, result.findings.size());
    }
    slower_ += ran.status == kExitFaulty ? 1 : 0;
    const bool is_compared = gate_.is_on() && !options_.baseline.update;
    report_.say(
        "{}: {:.3f} us {} on {}{}\n", path, result.timing->time_us, kTimeSourceNames[result.source],
        object["chip"].get<std::string>(),
        is_compared ? fmt::format(", {:+.2f}%", object["baseline"]["change_percent"].get<double>()) : "");
  }

  const RunOptions& options_;
  RunReport& report_;
  Settings settings_;
  BaselineGate gate_;
  Json files_ = Json::array();
  int slower_ = 0, faulty_ = 0, refused_ = 0;
};

}  // namespace

RunReport run_folder(const RunOptions& options, const Audience& audience) {
  if (!options.saves.empty() || !options.outputs.empty() || !options.trace.empty())
    fail("--save and --trace need one kernel, but {} is a folder", options.kernel.path);
  if (!options.expected.empty()) fail("--expect needs one kernel, but {} is a folder", options.kernel.path);
  if (options.device == "cpu") fail("--device cpu gives no times, so it needs one kernel and not a folder");
  RunReport report(audience);
  FolderRun(options, report).run();
  return report;
}

}  // namespace ptolab::api
