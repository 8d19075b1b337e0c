#include "api/kernel_commands.h"
#include "compiler/cpp/cpp_files.h"
#include "experiments/sweep/table_file.h"
#include "hw/results/result_record.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/json_input.h"
#include "support/process.h"

namespace ptolab::api {
namespace {

constexpr int kResultsVersion = 1;
constexpr int64_t kMostBytes = int64_t{1} << 30;
/// How python/ptolab/page.py begins a page.
constexpr std::string_view kPageStart =
    "<!doctype html>\n"
    R"(<html lang="en"><head><meta charset="utf-8">)"
    R"(<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">)"
    "<title>";

/// Which section of the page shows a command's JSON.
std::string kind_of_result(const std::string& path, const std::string& text) {
  const auto result = parse_json(text, path);
  if (!result.is_object()) fail("{} is not a JSON object", path);
  if (const auto version = result.find("version"); version != result.end() && *version != kResultsVersion)
    fail("{} has version {:.20}, but this ptolab reads version {}", path,
         version->is_primitive() ? version->dump() : "?", kResultsVersion);
  if (result.contains("table") && result.contains("columns")) return "sweep";
  if (result.contains("advice")) return "advice";
  if (result.contains("candidates") || result.contains("records")) return "tuning";
  if (result.contains("rows") || result.contains("cases")) return "comparison";
  if (result.contains("time_us")) return result.contains("choices") ? "run" : "replay";
  fail("{} has no times to show; give what run, tune, compare, validate or replay prints with --json", path);
}

/// As JSON, or empty for a faulty kernel. That and a wrong value set the status of `report`.
std::string result_of(const Input& file, RunOptions options, const std::string& trace, Report& report) {
  if (file.path.ends_with(".json")) return file.text(kMostBytes, "the limit for results");
  if (file.path.ends_with(".csv")) {
    const std::string text = file.text(kMostBytes, "the limit for results");
    if (std::optional<std::string> sweep = sweep_table_json(file.path, text)) return std::move(*sweep);
    return json_text_of(to_json(parse_results(file.path, text)));
  }
  options.kernel = file;
  options.timeline = true;
  if (options.device == "sim") options.trace = trace;
  const RunReport ran = run_as_part(options, {.wants_json = true});
  report.diagnose(ran.diagnostics);
  report.status = std::max(report.status, ran.status);
  return ran.result.findings.empty() ? ran.text : "";
}

void draw(const std::vector<std::string>& words) {
  const ProcessResult done = run_process(words);
  if (done.succeeded()) return;
  const std::string errors = done.errors.substr(0, done.errors.find_last_not_of('\n') + 1);
  const std::string last_line = errors.substr(errors.rfind('\n') + 1);
  if (done.exit_status == kExitBadInput) fail("{}", last_line);
  if (last_line.starts_with("ModuleNotFoundError") || last_line.starts_with("ImportError"))
    throw MissingError(fmt::format(
        "report draws with Matplotlib and pandas, but {} says \"{}\"; run './dev python', or name another "
        "Python in PTOLAB_PYTHON",
        words[0], last_line));
  throw InternalError(fmt::format("{} {}:\n{}", words[0], done.ending(), errors));
}

}  // namespace

OptionTable options_of(PageOptions& options) {
  return joined(
      {{{"FILE", "", &options.files,
         "A kernel or graph to run; the table of tune or sweep; or what run, tune, compare, validate or "
         "replay printed with --json",
         kInput},
        {"-o,--output", "PAGE.html", &options.output, "Where to write; default report.html", kOutput},
        {"--title", "TEXT", &options.title, "The page's heading"},
        {"--cost", "FORMULA", &options.cost,
         "For a sweep's Pareto front: a column, or arithmetic on columns"},
        {"--against", "DESIGN", &options.against,
         "For a sweep's speed-ups: a design, or COLUMN=VALUE; default the first"}},
       without(options_of(options.each_run), {"FILE", "--save", "--trace", "--timeline", "--baseline",
                                              "--max-slowdown", "--update-baseline"})});
}

Report draw_page(const PageOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  require_cpp_among(options.files, options.each_run);
  Report report(audience);
  const std::string output = options.output.empty() ? "report.html" : options.output;
  if (options.output.empty() && is_foreign_file(output, kPageStart))
    fail("{} is not a page of ptolab's, so it is left alone; name the output with -o", output);
  OutputFile page(output);
  const ScratchFolder folder;
  std::vector<std::string> words = python_module_command("ptolab.page");
  words.insert(words.end(), {folder.file("page"), options.title, options.cost, options.against});
  bool has_sweep = false;
  for (const Input& file : with_halves_joined(options.files)) {
    const std::string stored = folder.file(std::to_string(words.size()));
    const std::string result = result_of(file, options.each_run, stored + ".trace", report);
    if (report.status != kExitDone && result.empty()) return report;
    write_file(stored, result);
    const std::string kind = kind_of_result(file.path, result);
    has_sweep = has_sweep || kind == "sweep";
    words.insert(words.end(), {kind, file.path, stored});
  }
  if (!has_sweep && !(options.cost.empty() && options.against.empty()))
    fail("--cost and --against are for the table of a sweep, but none is given");
  draw(words);
  page.write(read_text_file(folder.file("page")));
  page.commit();
  report.say_json({{"output", output}});
  report.say("wrote {}\n", output);
  return report;
}

}  // namespace ptolab::api
