#include <algorithm>
#include <set>

#include "compiler/cpp/cpp_files.h"
#include "compiler/text/literal.h"
#include "experiments/tuning/generator_command.h"
#include "experiments/tuning/tune_points.h"
#include "support/hash.h"
#include "support/process.h"

namespace ptolab {
namespace {

void require_usable(const std::vector<Knob>& parameters) {
  std::set<std::string> names;
  for (const Knob& parameter : parameters) {
    if (parameter.name.empty() || parameter.name.find_first_of(" ={}") != std::string::npos)
      fail("'{}' cannot name a generator's parameter", parameter.name);
    if (!names.insert(parameter.name).second) fail("the parameter '{}' is named twice", parameter.name);
    require_distinct_values(parameter, "parameter");
    for (const std::string& value : parameter.values)
      if (parameter.name == "blocks" && parse_literal(value, Element::I32).value_or(0) < 1)
        fail("the parameter 'blocks' is the launch size, so it cannot be '{}'", value);
  }
}

class GeneratedFamily final : public KernelFamily {
 public:
  explicit GeneratedFamily(const KernelGenerator& generator)
      : generate_(generator.generate), source_(generator.source) {
    name = generator.name;
    parameters = generator.parameters;
    bind = generator.bind;
  }

  void make(const KnobSettings& point) override {
    const std::string& text = texts_[point] = generate_(point);
    if (text.find_first_not_of(" \t\r\n") == std::string::npos) fail("the generator gave no kernel");
    if (!is_cpp_text(text) && has_options(source_.cpp))
      fail("-I and -D are for C++ kernels, but the generator gave .pto");
    fingerprints_[point] =
        is_cpp_text(text) ? load(point, nullptr).fingerprint() : hash_of(text) + source_.entry;
  }

  KernelSource load(const KnobSettings& point, const Chip* chip) const override {
    if (const std::string& text = texts_.at(point); is_cpp_text(text)) {
      // Its name has no folder, so that it finds headers from the working directory.
      const Input file("<generated>.cpp", text);
      return chip != nullptr ? load_kernel_for(*chip, file, source_)
                             : kernel_of(load_module(file, source_), source_);
    }
    std::string path = fmt::format("{} ({})", name, to_string(point));
    return chip != nullptr ? parse_kernel_for(*chip, std::move(path), texts_.at(point), source_)
                           : parse_kernel(std::move(path), texts_.at(point), source_);
  }

  std::string fingerprint(const KnobSettings& point) const override { return fingerprints_.at(point); }

  std::optional<int> blocks(const KnobSettings& point) const override {
    const auto found = point.find("blocks");
    if (found == point.end()) return std::nullopt;
    return static_cast<int>(*parse_literal(found->second, Element::I32));
  }

 private:
  std::function<std::string(const KnobSettings&)> generate_;
  SourceOptions source_;
  std::map<KnobSettings, std::string> texts_, fingerprints_;
};

}  // namespace

Tuning tune(const KernelGenerator& generator, Device& device, const TuneOptions& options) {
  require_usable(generator.parameters);
  if (!options.fixed.settings.empty())
    fail("--set is for graphs; to fix a generator's parameter, give it one value");
  return tune_points(std::make_shared<GeneratedFamily>(generator), device, options);
}

Knob parse_parameter(const std::string& text) {
  const auto [name, list] = split_assignment("--param", text);
  std::vector<std::string> items(1);
  for (size_t at = 0; at < list.size(); ++at) {
    if (list[at] == ',')
      items.emplace_back();
    else
      items.back() += list[list.compare(at, 2, "\\,") == 0 ? ++at : at];
  }
  Knob knob{name};
  for (const std::string& item : items) add_values(item, "--param " + text, knob);
  return knob;
}

std::function<std::string(const KnobSettings&)> command_generator(std::vector<std::string> words,
                                                                  double timeout_s) {
  if (words.empty()) fail("the generator's command is empty");
  const std::chrono::milliseconds timeout(static_cast<int64_t>(std::clamp(timeout_s * 1e3, 1.0, 1e12)));
  return [words = std::move(words), timeout](const KnobSettings& settings) {
    const std::vector<std::string> command = command_for(words, settings);
    ProcessResult result = run_process(command, {timeout});
    // A program that prints its usage gives the reason first, and one that prints a traceback gives it last.
    std::string said = result.last_error_line();
    if (const std::string first(line_of(result.errors, 1).substr(0, 200)); !said.starts_with(first))
      said = first + " ... " + said;
    if (!result.succeeded()) fail("the generator {}{}{}", result.ending(), said.empty() ? "" : ": ", said);
    if (result.output.starts_with("\xEF\xBB\xBF")) result.output.erase(0, 3);
    return std::move(result.output);
  };
}

}  // namespace ptolab
