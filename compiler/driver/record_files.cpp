#include "compiler/driver/record_files.h"

#include <filesystem>

#include "compiler/cpp/cpp_files.h"
#include "compiler/text/literal.h"
#include "models/chip/chip_parameters.h"
#include "models/chip/linked_parameters.h"
#include "support/files.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

// Every option is classified here. A structured binding must name each member, so adding one without saying
// which record it enters, or why none, does not compile.
[[maybe_unused]] void classify_options(const WorkloadOptions& loading, const BuildOptions& building) {
  [[maybe_unused]] const auto& [source,        // below
                                dimensions,    // contract
                                cache_folder,  // none: it saves time, and changes no output
                                work_factor,   // none: it only decides what is refused
                                expected,      // kernel
                                warn,          // none: it only shows
                                launch,        // kernel
                                inner_values,  // contract, through the outputs that it adds
                                dtype,         // contract
                                in_place       // contract
  ] = loading;
  [[maybe_unused]] const auto& [chip,            // kernel and target, as its name and profile
                                chip_overrides,  // likewise
                                entry,           // target, through the hash of the IR that it picks
                                limits,          // none: they only decide what is refused
                                cpp              // target, through the hash of the IR that it gives
  ] = source;
  [[maybe_unused]] const auto& [compile,     // below
                                settings,    // kernel, as the value of every knob
                                tuned,       // likewise
                                table_hash,  // kernel
                                greedy,      // kernel, as the values that it gives the knobs
                                blocks,  // kernel, as the knob `cores`; a .pto file's code does not depend on
                                         // it
                                only_kernel,  // kernel, which then has only that kernel's knobs
                                dump          // none: it only shows
  ] = building;
  [[maybe_unused]] const auto& [sync,       // target
                                memory,     // target
                                buffers,    // target; for a graph, kernel
                                automatic,  // target, as the three above and as whether `tassign` is
                                            // disregarded
                                event_ids,  // target
                                reorder,    // target
                                lead        // target
  ] = compile;
}

RecordedOptions parameters_in(Chip chip) {
  RecordedOptions values{{"arch", std::string(kArchNames[chip.arch])}};
  for (const Parameter& parameter : parameters_of(chip))
    values[parameter.key] = fmt::format("{}", parameter.get());
  for (const auto& [key, value] : chip.plugin) values["plugin." + key] = fmt::format("{}", value);
  return values;
}

fs::path folder_of(const std::string& path) { return fs::absolute(path).parent_path(); }

bool is_chip_file(const std::string& name) {
  return name.ends_with(".toml") || name.find('/') != std::string::npos;
}

int64_t number_of(const std::string& name, const std::string& text) {
  const std::optional<Word> value = parse_literal(text, Element::I64);
  if (!value || *value < 0) fail("the recorded option {} must be a whole number, but is '{}'", name, text);
  return *value;
}

int small_number_of(const std::string& name, const std::string& text) {
  return static_cast<int>(std::min<int64_t>(number_of(name, text), INT32_MAX));
}

/// Asks again for what an option of a record says.
void take_option(const std::string& name, const std::string& value, WorkloadOptions& loading,
                 BuildOptions& building) {
  CompileOptions& compile = building.compile;
  if (name.starts_with("dim.")) loading.dimensions.emplace(name.substr(4), number_of(name, value));
  if (name.starts_with("for.")) loading.expected[name.substr(4)] = number_of(name, value);
  if (name.starts_with('k')) building.settings[name] = value;
  if (name == "dtype") loading.dtype = value == "bf16" ? Element::BF16 : Element::F16;
  if (name.starts_with("in_place.")) loading.in_place.emplace(name.substr(9), value);
  if (name == "launch") loading.launch = kLaunchModeNames.find(value).value_or(LaunchMode::Single);
  if (name == "tuning_table") building.table_hash = value;
  if (name == "sync") compile.sync = kSyncModeNames.find(value);
  if (name == "memory") compile.memory = kMemoryModeNames.find(value);
  if (name == "buffers") compile.buffers = value == "auto" ? kAutoBuffers : small_number_of(name, value);
  if (name == "event_ids") compile.event_ids = small_number_of(name, value);
  if (name == "reorder") compile.reorder = true;
  if (name == "lead") compile.lead = small_number_of(name, value);
  if (name == "disregards_tassign") compile.automatic = true;
}

}  // namespace

RecordedOptions chip_options(const Chip& chip) {
  return {{"chip", chip.name}, {kChipProfile, profile_of(parameters_in(chip))}};
}

void write_record_file(const std::string& path, const Input& source, const Chip& chip,
                       const SourceOptions& options, const Build& build, const std::string& emit) {
  const auto from_record = [&](const std::string& other) {
    std::error_code error;
    const fs::path relative = fs::proximate(other, folder_of(path), error);
    return error ? fs::absolute(other).string()
                 : (relative.has_parent_path() ? relative : "." / relative).string();
  };
  std::vector<std::string> folders;
  for (const std::string& folder : options.cpp.include_folders) folders.push_back(from_record(folder));
  write_file(path, encode_records({build.records, from_record(source.path), options.entry,
                                   is_chip_file(options.chip) ? from_record(options.chip) : options.chip,
                                   options.chip_overrides, parameters_in(chip), emit, folders,
                                   options.cpp.definitions,
                                   source.other_half ? from_record(source.other_half->path) : ""}));
}

RecordedCompile::RecordedCompile(std::string path, WorkloadOptions options)
    : path_(std::move(path)), options_(std::move(options)) {
  const std::string text = read_text_file(path_);
  try {
    file_ = decode_records(text);
  } catch (InputError& error) {
    error.attach(path_, "");
    throw;
  }
  // A record names what was reordered, so nothing else is, whatever this ptolab would choose.
  build_.compile.reorder = false;
  for (const StageRecord& record : file_.stages)
    for (const auto& [name, value] : record.options) take_option(name, value, options_, build_);
  SourceOptions& chosen = options_.source;
  if (chosen.entry.empty()) chosen.entry = file_.entry;
  CppSettings recorded{{}, file_.definitions};
  for (const std::string& folder : file_.include_folders)
    recorded.include_folders.push_back(folder_of(path_) / folder);
  chosen.cpp = laid_over(chosen.cpp, recorded);
  restores_chip_ = chosen.chip.empty() && !is_chip_file(file_.chip);
  if (chosen.chip.empty())
    chosen.chip = is_chip_file(file_.chip) ? (folder_of(path_) / file_.chip).string() : file_.chip;
  chosen.chip_overrides.insert(chosen.chip_overrides.begin(), file_.chip_overrides.begin(),
                               file_.chip_overrides.end());
}

Input RecordedCompile::source() const {
  Input source(folder_of(path_) / file_.source);
  if (!file_.other_half.empty()) add_half(Input(folder_of(path_) / file_.other_half), source);
  return source;
}

bool RecordedCompile::restore_values(Chip chip) {
  if (!restores_chip_) return false;
  std::vector<std::string> settings, held;
  for (const Parameter& parameter : parameters_of(chip)) {
    const std::string now = fmt::format("{}", parameter.get());
    const auto listed = file_.chip_parameters.find(parameter.key);
    std::string wanted = listed != file_.chip_parameters.end()
                             ? listed->second
                             : fmt::format("{}", parameter.if_absent.value_or(parameter.get()));
    if (wanted == now && is_linked_parameter(parameter.key)) held.push_back(parameter.key + "=" + now);
    if (wanted == now) continue;
    if (parameter.is_switch()) wanted = wanted == "0" ? "false" : "true";
    settings.push_back(parameter.key + "=" + wanted);
  }
  if (std::ranges::any_of(settings, [](std::string_view setting) {
        return is_linked_parameter(setting.substr(0, setting.find('=')));
      }))
    settings.insert(settings.end(), held.begin(), held.end());
  // What the user sets comes later, and so is found to differ.
  std::vector<std::string>& overrides = options_.source.chip_overrides;
  overrides.insert(overrides.begin(), settings.begin(), settings.end());
  return !settings.empty();
}

Build RecordedCompile::rebuild(Compilation& compilation, const Chip& chip, std::optional<Stage> dump) const {
  const auto require_same = [&](const Build& build) {
    const std::string difference =
        first_difference(file_, {.stages = build.records, .chip_parameters = parameters_in(chip)});
    if (!difference.empty()) fail("{} cannot be reproduced: {}", path_, difference);
  };
  BuildOptions options = build_;
  options.dump = dump;
  Build build;
  try {
    build = compilation.build(options);
  } catch (const InputError&) {
    // If the recorded knobs do not suit, the cause lies in an earlier stage, which the default ones will
    // show.
    require_same(compilation.build({}));
    throw;
  }
  require_same(build);
  return build;
}

}  // namespace ptolab
