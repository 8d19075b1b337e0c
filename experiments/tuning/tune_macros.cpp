#include "experiments/tuning/tune_macros.h"

#include <algorithm>
#include <cctype>

#include "compiler/cpp/cpp_files.h"
#include "experiments/tuning/tune_points.h"
#include "models/chip/chip_file.h"
#include "support/read_log.h"

namespace ptolab {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// Whether the word that ends before `at` is a number, as in `1'000` or `1<N`.
bool follows_number(std::string_view text, size_t at) {
  size_t start = at;
  while (start > 0 && is_in_word(text[start - 1])) --start;
  return start < at && std::isdigit(static_cast<unsigned char>(text[start])) != 0;
}

/// The place of the `>` if template arguments start at `at`: after a name, and not as `<<` or `<=`.
size_t end_of_template(std::string_view text, size_t at) {
  const std::string_view next = text.substr(at + 1, 1);
  if (at == 0 || !is_in_word(text[at - 1]) || follows_number(text, at) || next == "<" || next == "=")
    return kNone;
  for (int depth = 0; at < text.size(); ++at)
    if ((depth += (text[at] == '<') - (text[at] == '>')) == 0) return at;
  return kNone;
}

std::vector<std::string> split_values(std::string_view list) {
  std::vector<std::string> items(1);
  int depth = 0;
  char quote = 0;
  size_t template_end = 0;
  for (size_t at = 0; at < list.size(); ++at) {
    const char c = list[at];
    if (c == ',' && depth == 0 && quote == 0 && at >= template_end) {
      items.emplace_back();
      continue;
    }
    if (c == '\\' && at + 1 < list.size()) {
      if (list[at + 1] != ',') items.back() += c;
      items.back() += list[++at];
      continue;
    }
    items.back() += c;
    if (quote != 0)
      quote = c == quote ? '\0' : quote;
    else if (c == '"' || (c == '\'' && !follows_number(list, at)))
      quote = c;
    else if (c == '(' || c == '[' || c == '{')
      ++depth;
    else if (c == ')' || c == ']' || c == '}')
      depth = std::max(depth - 1, 0);
    else if (const size_t end = c == '<' ? end_of_template(list, at) : kNone; end != kNone)
      template_end = std::max(template_end, end);
  }
  return items;
}

class MacroFamily final : public KernelFamily {
 public:
  MacroFamily(const MacroSearch& search, const WorkerOptions& workers)
      : source_(search.source), workers_(workers) {
    chip_ = load_chip(source_.chip.empty() ? default_chip_name(Arch::A2A3) : source_.chip,
                      source_.chip_overrides);
    name = search.file.path;
    parameters = search.macros;
    bind = search.bind;
    trusts_first = true;
    // Read once, so that an edit during the search changes no candidate.
    for (const Input* half = &search.file; half != nullptr; half = half->other_half.get())
      files_.push_back({half->path, half->text(source_.limits.text_bytes, "--max-text-bytes")});
  }

  void expect(std::span<const KnobSettings> points) override {
    WorkerPool([&](const std::string& job) { return lift(points[std::stoul(job)]); }, workers_)
        .run(
            points.size(), [](size_t job) { return std::to_string(job); },
            [&](size_t job, const JobOutcome& outcome) {
              answers_[points[job]] = outcome.failure.empty() ? outcome.reply : kRefused + outcome.failure;
            });
  }

  void make(const KnobSettings& point) override {
    const std::string answer = std::move(answers_.extract(point).mapped());
    if (answer[0] == kMissing) throw MissingError(answer.substr(1));
    if (answer[0] == kRefused) throw InputError(answer.substr(1));
    LiftAnswer lifted = decode_answer(std::string_view(answer).substr(1));
    for (const auto& [path, hash] : lifted.files_read)
      if (!hash.empty()) ReadLog::note(path);
    lifted_[point] = std::make_shared<const CppSource>(
        CppSource{files_, settings_of(point), std::move(lifted.files_read), std::move(lifted.kernels.at(0))});
  }

  KernelSource load(const KnobSettings& point, const Chip*) const override {
    const std::shared_ptr<const CppSource>& cpp = lifted_.at(point);
    return kernel_of({name, files_[0].text, chip_, cpp->module(source_.limits), cpp}, source_);
  }

  std::string fingerprint(const KnobSettings& point) const override {
    return lifted_.at(point)->fingerprint();
  }

 private:
  /// The first byte of a worker's answer.
  static constexpr char kLifted = 'l', kRefused = 'r', kMissing = 'm';

  CppSettings settings_of(const KnobSettings& point) const {
    return {source_.cpp.include_folders, definitions_of(point, source_.cpp.definitions)};
  }

  std::string lift(const KnobSettings& point) const try {
    Input file(files_[0].path, files_[0].text);
    if (files_.size() > 1) add_half({files_[1].path, files_[1].text}, file);
    SourceOptions options = source_;
    options.cpp = settings_of(point);
    const std::shared_ptr<const CppSource> cpp = load_module(file, options).cpp;
    return kLifted + encoded(LiftAnswer{.kernels = {cpp->kernel}, .files_read = cpp->files_read});
  } catch (const InputError& error) {
    return kRefused + reason_of(error);
  } catch (const MissingError& error) {
    return kMissing + std::string(error.what());
  }

  SourceOptions source_;
  Chip chip_;
  WorkerOptions workers_;
  std::vector<CppFile> files_;
  std::map<KnobSettings, std::string> answers_;
  std::map<KnobSettings, std::shared_ptr<const CppSource>> lifted_;
};

}  // namespace

std::vector<Knob> take_searched_macros(std::vector<std::string>& definitions) {
  const auto name_of = [](const std::string& text) { return text.substr(0, text.find_first_of("=(")); };
  std::vector<Knob> macros;
  std::vector<std::string> fixed;
  double combinations = 1;
  for (const std::string& definition : definitions) {
    require_definition(definition);
    const size_t equals = definition.find('=');
    if (equals == kNone || equals + 1 == definition.size()) {
      fixed.push_back(definition);
      continue;
    }
    Knob macro{definition.substr(0, equals)};
    std::erase(macro.name, ' ');
    for (const std::string& item : split_values(std::string_view(definition).substr(equals + 1)))
      add_values(item, "-D " + definition, macro);
    if (macro.values.size() == 1) {
      fixed.push_back(macro.name + '=' + macro.values[0]);
      continue;
    }
    require_distinct_values(macro, "macro");
    if (std::ranges::count(definitions, name_of(definition), name_of) > 1)
      fail("-D names the macro {} twice; give all its values in one list", name_of(definition));
    if (macro.name == "sync" || macro.name == "memory" || macro.name == "buffers" ||
        macro.name == "reorder" || macro.name == "lead")
      fail("a macro named {0} cannot be searched, since the results have --{0} under that name", macro.name);
    combinations *= static_cast<double>(macro.values.size());
    macros.push_back(std::move(macro));
  }
  if (combinations > kMostMacroCombinations)
    fail("the values of -D make {:.0f} combinations, but the limit is {}; give some macros fewer values",
         combinations, kMostMacroCombinations);
  definitions = std::move(fixed);
  return macros;
}

Tuning tune(const MacroSearch& search, Device& device, const TuneOptions& options) {
  if (!options.fixed.settings.empty()) fail("--set is for graphs; to fix a macro, give -D one value");
  Tuning tuning = tune_points(std::make_shared<MacroFamily>(search, options.workers), device, options);
  tuning.is_of_macros = true;
  const KernelSearch& made = tuning.searches[0];
  if (static_cast<double>(made.tried.size()) < made.schedules)
    tuning.warnings.push_back(
        fmt::format("only {} of the {:.0f} combinations were tried; --budget {:.0f} tries all",
                    made.tried.size(), made.schedules, made.schedules));
  return tuning;
}

std::vector<std::string> definitions_of(const KnobSettings& point, std::vector<std::string> fixed) {
  for (const auto& [name, value] : point) fixed.push_back(fmt::format("{}={}", name, value));
  return fixed;
}

}  // namespace ptolab
