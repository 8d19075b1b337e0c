#include "hw/workload/record_files.h"

#include <filesystem>

#include "compiler/text/literal.h"
#include "models/chip/chip_parameters.h"
#include "support/files.h"
#include "support/hash.h"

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
                                warn           // none: it only shows
  ] = loading;
  [[maybe_unused]] const auto& [chip,            // kernel and target, as its name and profile
                                chip_overrides,  // likewise
                                entry,           // target, through the hash of the IR that it picks
                                limits           // none: they only decide what is refused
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
                                event_ids   // target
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

bool is_chip_file(const std::string& chip) {
  return chip.ends_with(".toml") || chip.find('/') != std::string::npos;
}

int64_t number_of(const std::string& name, const std::string& text) {
  const std::optional<Word> value = parse_literal(text, Element::I64);
  if (!value || *value < 0) fail("the recorded option {} must be a whole number, but is '{}'", name, text);
  return *value;
}

struct Request {
  BuildOptions build;
  DimensionValues dimensions;
  DimensionValues hints;
};

Request request_in(const RecordFile& file) {
  Request request;
  CompileOptions& compile = request.build.compile;
  const auto small = [](const std::string& name, const std::string& text) {
    return static_cast<int>(std::min<int64_t>(number_of(name, text), INT32_MAX));
  };
  for (const StageRecord& record : file.stages) {
    for (const auto& [name, value] : record.options) {
      if (name.starts_with("dim.")) request.dimensions[name.substr(4)] = number_of(name, value);
      if (name.starts_with("for.")) request.hints[name.substr(4)] = number_of(name, value);
      if (name.starts_with('k')) request.build.settings[name] = value;
      if (name == "tuning_table") request.build.table_hash = value;
      if (name == "sync") compile.sync = kSyncModeNames.find(value);
      if (name == "memory") compile.memory = kMemoryModeNames.find(value);
      if (name == "buffers") compile.buffers = value == "auto" ? kAutoBuffers : small(name, value);
      if (name == "event_ids") compile.event_ids = small(name, value);
      if (name == "disregards_tassign") compile.automatic = true;
    }
  }
  return request;
}

}  // namespace

RecordedOptions chip_options(const Chip& chip) {
  std::string text;
  for (const auto& [key, value] : parameters_in(chip)) text += fmt::format("{}={}\n", key, value);
  return {{"chip", chip.name}, {"chip_profile", hash_of(text)}};
}

void write_record_file(const std::string& path, const Workload& workload, const WorkloadOptions& options,
                       const Build& build, const std::string& emit) {
  const auto from_record = [&](const std::string& other) {
    std::error_code error;
    const fs::path relative = fs::proximate(other, folder_of(path), error);
    return error ? fs::absolute(other).string()
                 : (relative.has_parent_path() ? relative : "." / relative).string();
  };
  const std::string& chip = options.source.chip;
  write_file(path, encode_records({build.records, from_record(workload.path()), options.source.entry,
                                   is_chip_file(chip) ? from_record(chip) : chip,
                                   options.source.chip_overrides, parameters_in(workload.chip()), emit}));
}

Reproduction reproduce(const std::string& path, const Input& source, WorkloadOptions options,
                       std::optional<Stage> dump) {
  const std::string text = read_text_file(path);
  RecordFile recorded;
  try {
    recorded = decode_records(text);
  } catch (InputError& error) {
    error.attach(path, "");
    throw;
  }
  const auto located = [&](const std::string& other) { return (folder_of(path) / other).string(); };
  Request request = request_in(recorded);
  request.build.dump = dump;
  options.dimensions.merge(request.dimensions);
  options.expected = request.hints;
  SourceOptions& chosen = options.source;
  if (chosen.entry.empty()) chosen.entry = recorded.entry;
  if (chosen.chip.empty()) chosen.chip = is_chip_file(recorded.chip) ? located(recorded.chip) : recorded.chip;
  chosen.chip_overrides.insert(chosen.chip_overrides.begin(), recorded.chip_overrides.begin(),
                               recorded.chip_overrides.end());

  Reproduction result{load_workload(source.path.empty() ? Input(located(recorded.source)) : source, options),
                      {},
                      recorded.emit};
  Workload& workload = *result.workload;
  const auto require_same = [&](const std::vector<StageRecord>& stages) {
    const std::string difference =
        first_difference(recorded, {.stages = stages, .chip_parameters = parameters_in(workload.chip())});
    if (!difference.empty()) fail("{} cannot be reproduced: {}", path, difference);
  };
  try {
    result.build = workload.build(request.build);
  } catch (const InputError&) {
    // If the recorded knobs do not suit, the cause lies in an earlier stage, which the default ones will
    // show.
    require_same(workload.build({}).records);
    throw;
  }
  require_same(result.build.records);
  return result;
}

}  // namespace ptolab
