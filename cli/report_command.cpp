#include <algorithm>
#include <array>

#include "cli/command.h"
#include "hw/results/result_record.h"
#include "support/error.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/json_input.h"
#include "support/process.h"

namespace ptolab {
namespace {

constexpr int kResultsVersion = 1;
constexpr const char* kDefaultPage = "report.html";
/// How python/ptolab/page.py begins a page.
constexpr std::string_view kPageStart =
    "<!doctype html>\n"
    R"(<html lang="en"><head><meta charset="utf-8">)"
    R"(<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">)"
    "<title>";

constexpr std::array<std::string_view, 7> kOptionsOfRunAlone{
    "FILE", "--save", "--trace", "--timeline", "--baseline", "--max-slowdown", "--update-baseline"};

/// Which section of the page shows a command's JSON.
std::string kind_of_result(const std::string& path, const std::string& text) {
  const auto result = parse_json(text, path);
  if (!result.is_object()) fail("{} is not a JSON object", path);
  if (const auto version = result.find("version"); version != result.end() && *version != kResultsVersion)
    fail("{} has version {:.20}, but this ptolab reads version {}", path,
         version->is_primitive() ? version->dump() : "?", kResultsVersion);
  if (result.contains("candidates") || result.contains("records")) return "tuning";
  if (result.contains("rows") || result.contains("cases")) return "comparison";
  if (result.contains("time_us")) return result.contains("choices") ? "run" : "replay";
  fail("{} has no times to show; give what run, tune, compare, validate or replay prints with --json", path);
}

class ReportCommand final : public Command {
 public:
  ReportCommand()
      : Command("report", "Draw runs, tunings, comparisons and replays on one self-contained HTML page",
                "report softmax.pto tuning.json --arg rows=4096 --blocks 48 -o report.html") {
    options = {{"FILE", "", &files_,
                "A kernel or graph to run; the table of tune; or what run, tune, compare, validate or replay "
                "printed with --json"},
               {"-o,--output", "PAGE.html", &output_, "Where to write; default report.html"},
               {"--title", "TEXT", &title_, "The page's heading"}};
    for (const Option& option : run_->options)
      if (std::ranges::find(kOptionsOfRunAlone, option.name) == kOptionsOfRunAlone.end())
        options.push_back(option);
    run_->json = true;
  }

  int run() override {
    if (output_.empty()) {
      output_ = kDefaultPage;
      if (is_foreign_file(output_, kPageStart))
        fail("{} is not a page of ptolab's, so it is left alone; name the output with -o", output_);
    }
    OutputFile page(output_);
    const ScratchFolder folder;
    std::vector<std::string> words = python_module_command("ptolab.page");
    words.insert(words.end(), {folder.file("page"), title_});
    for (const std::string& file : files_) {
      const std::string stored = folder.file(std::to_string(words.size()));
      const std::optional<std::string> result = result_of(file, stored + ".trace");
      if (!result) return kExitFaulty;
      write_file(stored, *result);
      words.insert(words.end(), {kind_of_result(file, *result), file, stored});
    }
    draw(words);
    page.write(read_text_file(folder.file("page")));
    page.commit();
    json ? print_json({{"output", output_}}) : fmt::print("wrote {}\n", output_);
    return kExitDone;
  }

 private:
  static constexpr int64_t kMostBytes = int64_t{1} << 30;

  const Option& run_option(std::string_view option) const {
    return *std::ranges::find(run_->options, option, &Option::name);
  }

  /// As JSON; nothing if it is a faulty kernel.
  std::optional<std::string> result_of(const std::string& file, const std::string& trace) const {
    if (file.ends_with(".json")) return read_text_file(file, kMostBytes, "the limit for results");
    if (file.ends_with(".csv")) return json_text_of(to_json(read_results(file)));
    set_option(run_option("FILE"), file);
    set_option(run_option("--timeline"), "true");
    if (*std::get<std::string*>(run_option("--device").target) == "sim")
      set_option(run_option("--trace"), trace);
    std::optional<CapturedConsole> console(std::in_place);
    const int status = run_->run();
    const std::string result = console->json, diagnostics = console->diagnostics;
    console.reset();
    print_diagnostic(diagnostics);
    return status == kExitDone ? std::optional(result) : std::nullopt;
  }

  static void draw(const std::vector<std::string>& words) {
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

  std::unique_ptr<Command> run_ = make_run_command();
  std::vector<std::string> files_;
  std::string output_;
  std::string title_ = "ptolab report";
};

}  // namespace

std::unique_ptr<Command> make_report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace ptolab
