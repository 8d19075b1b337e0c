#include "hw/pgo/search_folder.h"

#include <unistd.h>

#include <filesystem>

#include "hw/pgo/own_files.h"
#include "hw/pgo/tiling_library.h"
#include "hw/toolchain/user_sources.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/json_input.h"
#include "support/json_or_null.h"
#include "support/limits.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int64_t kMostBufferBytes = int64_t{1} << 48;

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
}

class FolderWriter {
 public:
  explicit FolderWriter(const std::string& folder) : folder_(folder) {}

  std::string put(const std::string& name, std::string_view bytes) {
    make_folder((folder_ / name).parent_path());
    write_file(folder_ / name, bytes);
    written.insert(name);
    return name;
  }

  Json json_of(const PlanBuffer& buffer) {
    return {{"name", buffer.name},
            {"element", kElementNames[buffer.element]},
            {"bytes", buffer.bytes},
            {"initial", buffer.initial ? Json(put_data(buffer.initial)) : Json()}};
  }

  Json json_of(const PlanVariant& variant, const TopnRecord& record) {
    const autofuse::AutofuseTilingData tiling = tiling_of(record);
    Json launches = Json::array(), expected = Json::array();
    for (const PlanLaunch& launch : variant.launches) {
      Json words = Json::array();
      for (const PlanWord& word : launch.words)
        words.push_back(word.buffer ? Json{{"buffer", *word.buffer}} : Json{{"bits", word.bits}});
      const std::string name = fmt::format("kernels/key{}_task{}.cpp", tiling.tiling_key, launches.size());
      hashes[put(name, launch.code.source)] = hash_of(launch.code.source);
      launches.push_back({{"source", name},
                          {"symbol", launch.symbol},
                          {"cores", kCoreMixNames[launch.code.cores]},
                          {"vendor_auto", launch.code.vendor_auto},
                          {"blocks", launch.blocks},
                          {"needs_sync_address", launch.needs_sync_address},
                          {"words", words}});
      if (launch.code.user) launches.back()["user"] = json_of(*launch.code.user);
    }
    for (const auto& [buffer, output] : variant.expected) {
      expected.push_back({{"buffer", buffer}, {"file", put_data(output.bytes)}});
      if (output.stale) expected.back()["stale"] = put_data(output.stale);
    }
    return {{"choices", choices_of(record).value()},
            {"block_dim", tiling.block_dim},
            {"corenum", tiling.corenum},
            {"ub_size", tiling.ub_size},
            {"workspace", tiling.workspace0},
            {"launches", launches},
            {"expected", expected},
            {"needs_restoring", variant.needs_restoring}};
  }

  Json hashes = Json::object();
  std::set<std::string> written;

 private:
  Json json_of(const UserSources& sources) {
    Json files = Json::object();
    for (const auto& [path, text] : sources.files) {
      SharedBytes& bytes = user_files_[hash_of(text)];
      if (!bytes) bytes = std::make_shared<const std::string>(text);
      files[path] = put_data(bytes);
    }
    return {{"kernels", sources.kernels},
            {"files", files},
            {"include", sources.settings.include_folders},
            {"define", sources.settings.definitions}};
  }

  std::string put_data(const SharedBytes& bytes) {
    const auto [entry, added] =
        data_names_.try_emplace(bytes, fmt::format("data/{}.bin", data_names_.size()));
    if (added) hashes[put(entry->second, *bytes)] = hash_of(*bytes);
    return entry->second;
  }

  fs::path folder_;
  std::map<SharedBytes, std::string> data_names_;
  std::map<std::string, SharedBytes> user_files_;  ///< By their hashes.
};

int64_t whole(const Json& object, const char* key, int64_t least, int64_t most) {
  const Json& value = object.at(key);
  if (!value.is_number_integer() || value.get<double>() < static_cast<double>(least) ||
      value.get<double>() > static_cast<double>(most))
    fail("{} must be a whole number from {} to {}, but is {}", key, least, most, value.dump());
  return value;
}

int count(const Json& object, const char* key, int least, int64_t most = INT32_MAX) {
  return static_cast<int>(whole(object, key, least, most));
}

template <class Enum, size_t N>
Enum named(const Json& object, const char* key, const EnumNames<Enum, N>& names) {
  const std::optional<Enum> found = names.find(object.at(key).get<std::string>());
  if (!found) fail("{} cannot be {}", key, object.at(key).dump());
  return *found;
}

RunConditions conditions_in(const Json& options) {
  if (options.contains("warm_l2") && !options.contains("launch") && !options.contains("l2"))
    return conditions_of_early_card_time(options["warm_l2"].get<bool>());
  return {named(options, "launch", kLaunchModeNames), named(options, "l2", kL2StateNames)};
}

class FolderReader {
 public:
  FolderReader(const std::string& manifest_path, const Json& manifest)
      : folder_(fs::path(manifest_path).parent_path()), manifest_(manifest) {}

  ExportedSearch read() {
    if (manifest_.value("format", "") != kSearchFormat)
      fail("it is not the manifest of a search that ptolab exported");
    if (manifest_.at("version") != kSearchVersion)
      fail("search version {} is not supported; this ptolab reads version {}", manifest_["version"].dump(),
           kSearchVersion);
    search_.name = manifest_.at("name");
    if (search_.name.empty() ||
        search_.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
      fail("name must be in lower snake case, but is '{}'", search_.name);
    read_setting();
    for (const Json& buffer : manifest_.at("buffers")) read_buffer(buffer);
    for (const Json& variant : manifest_.at("variants")) read_variant(variant);
    search_.simulated = parse_results("simulated", manifest_.at("simulated").dump()).records;
    if (search_.tilings.empty() || search_.simulated.size() != search_.tilings.size())
      fail("it has {} variants and {} simulated records", search_.tilings.size(), search_.simulated.size());
    return std::move(search_);
  }

 private:
  SharedBytes file(const std::string& name) {
    SharedBytes& bytes = files_[name];
    if (bytes) return bytes;
    const fs::path relative = fs::path(name).lexically_normal();
    if (relative.empty() || relative.is_absolute() || *relative.begin() == "..")
      fail("'{}' is not inside the folder", name);
    bytes = std::make_shared<const std::string>(
        read_file(folder_ / relative, half_of_memory(), "half of the memory"));
    if (hash_of(*bytes) != manifest_.at("hashes").at(name).get<std::string>())
      fail("{} has been altered since the search was exported", name);
    return bytes;
  }

  void read_setting() {
    const Json &chip = manifest_.at("chip"), &options = manifest_.at("options");
    search_.ub_bytes = count(chip, "ub_bytes", 1);
    const Json& tolerance = options.at("tolerance");
    search_.plan = {
        chip.at("name"),
        named(chip, "arch", kArchNames),
        count(chip, "cube_cores", 0),
        count(chip, "vector_cores", 1),
        whole(chip, "l2_bytes", 0, kMostBufferBytes),
        conditions_in(options),
        {count(options, "warmups", 0), count(options, "repeats", 1), options.at("kernel_timeout_s"),
         tolerance.is_null() ? std::nullopt : std::optional(tolerance.get<double>())}};
    if (chip.contains("clock_mhz")) search_.plan.clock_mhz = chip["clock_mhz"].get<double>();
    require_valid(search_.plan.options);
  }

  SharedBytes contents_of(const PlanBuffer& buffer, const std::string& name) {
    SharedBytes bytes = file(name);
    if (std::ssize(*bytes) > buffer.bytes)
      fail("{} is larger than the {} bytes of {}", name, buffer.bytes, buffer.name);
    return bytes;
  }

  void read_buffer(const Json& entry) {
    PlanBuffer buffer{entry.at("name"), named(entry, "element", kElementNames),
                      whole(entry, "bytes", 0, kMostBufferBytes)};
    if (!entry.at("initial").is_null()) buffer.initial = contents_of(buffer, entry["initial"]);
    search_.plan.buffers.push_back(std::move(buffer));
  }

  int buffer_in(const Json& entry) const {
    return count(entry, "buffer", 0, std::ssize(search_.plan.buffers) - 1);
  }

  UserSources read_user(const Json& entry) {
    UserSources sources{entry.at("kernels"), {}, {entry.at("include"), entry.at("define")}};
    // They are made again beneath a folder of ours, which they must not leave.
    const auto require_normal = [](const fs::path& path) {
      if (!path.is_absolute() || path != path.lexically_normal())
        fail("'{}' must be an absolute path without . and ..", path.string());
    };
    for (const auto& [path, name] : entry.at("files").items()) {
      require_normal(path);
      sources.files[path] = *file(name);
    }
    for (const std::string& folder : sources.settings.include_folders) require_normal(folder);
    if (sources.kernels.empty() || sources.kernels.size() > 2) fail("a kernel has one file or two");
    for (const std::string& kernel : sources.kernels)
      if (!sources.files.contains(kernel)) fail("{} is not among the files", kernel);
    return sources;
  }

  void read_variant(const Json& entry) {
    PlanVariant& variant = search_.plan.variants.emplace_back();
    for (const Json& launch : entry.at("launches")) {
      variant.launches.push_back(
          {launch.at("symbol"),
           {*file(launch.at("source")), named(launch, "cores", kCoreMixNames), launch.at("vendor_auto")},
           count(launch, "blocks", 1),
           launch.at("needs_sync_address")});
      if (launch.contains("user"))
        variant.launches.back().code.user = std::make_shared<const UserSources>(read_user(launch["user"]));
      for (const Json& word : launch.at("words"))
        variant.launches.back().words.push_back(word.contains("buffer") ? PlanWord{buffer_in(word)}
                                                                        : PlanWord{{}, word.at("bits")});
    }
    variant.needs_restoring = entry.value("needs_restoring", false);
    if (variant.launches.empty()) fail("a variant has no launch");
    for (const Json& expected : entry.at("expected")) {
      const PlanBuffer& buffer = search_.plan.buffers[buffer_in(expected)];
      variant.expected[buffer_in(expected)] = {
          contents_of(buffer, expected.at("file")),
          expected.contains("stale") ? contents_of(buffer, expected["stale"]) : nullptr};
    }
    const auto field = [&](const char* key, int least) {
      return static_cast<uint32_t>(count(entry, key, least));
    };
    search_.tilings.push_back(
        topn_record({field("block_dim", 1), field("corenum", 1), field("ub_size", 0), 0,
                     static_cast<uint64_t>(whole(entry, "workspace", 0, kMostBufferBytes)),
                     static_cast<uint32_t>(search_.tilings.size())},
                    entry.at("choices")));
  }

  fs::path folder_;
  const Json& manifest_;
  ExportedSearch search_;
  std::map<std::string, SharedBytes> files_;
};

}  // namespace

void require_exportable(const std::string& folder) {
  std::error_code ignored;
  fs::path existing = fs::absolute(folder);
  while (!fs::exists(existing, ignored) && existing.has_relative_path()) existing = existing.parent_path();
  if (!fs::is_directory(existing, ignored) || access(existing.c_str(), W_OK) != 0)
    fail("cannot make the folder {}: {} is no folder that can be written", folder, existing.string());
  // Opened and dropped, so that one that is also an input is refused before it is deleted as stale.
  for (const std::string& name : earlier_export(folder))
    if (fs::exists(fs::path(folder) / name, ignored)) const OutputFile trial(fs::path(folder) / name);
  if (fs::exists(fs::path(folder) / kMeasuredName, ignored))
    fail("{} holds the measurements of an earlier search; name another folder, or remove its {}", folder,
         kMeasuredName);
}

void write_search_folder(const std::string& folder, const ExportedSearch& search,
                         const std::map<std::string, std::string>& extras) {
  const std::string library = build_tiling_library(search.tilings);
  make_folder(folder);
  const UpdateLock lock(fs::path(folder) / kManifestName);
  require_exportable(folder);
  const std::set<std::string> earlier = earlier_export(folder);
  FolderWriter writer(folder);
  const LaunchPlan& plan = search.plan;
  Json buffers = Json::array(), variants = Json::array();
  for (const PlanBuffer& buffer : plan.buffers) buffers.push_back(writer.json_of(buffer));
  for (size_t key = 0; key < plan.variants.size(); ++key)
    variants.push_back(writer.json_of(plan.variants[key], search.tilings[key]));
  for (const auto& [name, text] : extras) writer.put("kernels/" + name, text);
  for (const auto& [name, text] : tiling_library_sources(search.tilings)) writer.put("tiling/" + name, text);
  writer.put("libtiling.so", read_file(library, half_of_memory(), "half of the memory"));
  const ResultSet simulated{kSimulatedName, search.simulated};
  writer.put(kSimulatedName, to_csv(simulated));

  const MeasureOptions& options = plan.options;
  const Json manifest{{"format", kSearchFormat},
                      {"version", kSearchVersion},
                      {"name", search.name},
                      {"options",
                       {{"launch", kLaunchModeNames[plan.conditions.launch]},
                        {"l2", kL2StateNames[plan.conditions.l2]},
                        {"warmups", options.warmups},
                        {"repeats", options.repeats},
                        {"kernel_timeout_s", options.timeout_s},
                        {"tolerance", or_null(options.tolerance)}}},
                      {"chip",
                       {{"name", plan.chip},
                        {"arch", kArchNames[plan.arch]},
                        {"cube_cores", plan.cube_cores},
                        {"vector_cores", plan.vector_cores},
                        {"clock_mhz", plan.clock_mhz.value()},
                        {"l2_bytes", plan.l2_bytes},
                        {"ub_bytes", search.ub_bytes}}},
                      {"buffers", buffers},
                      {"variants", variants},
                      {"simulated", to_json(simulated)},
                      {"hashes", writer.hashes}};
  writer.put(kManifestName, json_text_of(manifest, 1) + '\n');
  for (const std::string& name : earlier)
    if (std::error_code ignored; !writer.written.contains(name)) fs::remove(fs::path(folder) / name, ignored);
}

ExportedSearch read_search(const std::string& manifest_path) {
  const Json manifest = parse_json<Json>(read_text_file(manifest_path), manifest_path);
  try {
    return FolderReader(manifest_path, manifest).read();
  } catch (const Json::exception& error) {
    fail("{} is not the manifest of a search: {}", manifest_path, error.what());
  } catch (const InputError& error) {
    fail("{}: {}", manifest_path, error.what());
  }
}

}  // namespace ptolab
