#include "hw/pgo/own_files.h"

#include <algorithm>
#include <regex>

#include "hw/pgo/search_folder.h"
#include "support/file_claims.h"
#include "support/files.h"
#include "support/json_input.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

/// What every export has besides the files that its manifest lists.
constexpr std::array<std::string_view, 7> kFixedFiles{
    kManifestName,         kSimulatedName,           "libtiling.so",           "tiling/tiling_data.h",
    "tiling/tiling_abi.h", "tiling/host_tiling.cpp", "tiling/tiling_table.cpp"};

constexpr std::array kParts{"", "kernels", "data", "tiling"};

[[noreturn]] void refuse(const fs::path& path) {
  fail(
      "{} is not a file of a search that ptolab exported, so it is left alone; move it, or name another "
      "place",
      path.string());
}

bool is_export_name(const std::string& name) {
  static const std::regex kNumbered(R"(data/\d+\.bin|kernels/key\d+(\.pto|_task\d+\.cpp))");
  return std::ranges::count(kFixedFiles, name) > 0 || std::regex_match(name, kNumbered);
}

std::set<std::string> named_by_manifest(const fs::path& path) try {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return {};
  const nlohmann::json manifest = parse_json(read_text_file(path), path.native());
  const auto has = [&](const char* key, const nlohmann::json& value) {
    return manifest.contains(key) && manifest[key] == value;
  };
  if (!has("format", kSearchFormat) || !has("version", kSearchVersion) || !manifest.contains("hashes"))
    return {};
  std::set<std::string> names(kFixedFiles.begin(), kFixedFiles.end());
  for (const auto& entry : manifest["hashes"].items()) names.insert(entry.key());
  for (size_t key = 0; names.contains(fmt::format("kernels/key{}_task0.cpp", key)); ++key)
    names.insert(fmt::format("kernels/key{}.pto", key));
  return names;
} catch (const InputError&) {
  return {};
}

/// `is_ours` may throw InputError for no. An empty file holds nothing to lose.
void require_own(const fs::path& path, bool (*is_ours)(const std::string& path)) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return;
  bool ours = false;
  try {
    ours = fs::is_regular_file(path, ignored) && (fs::is_empty(path, ignored) || is_ours(path));
  } catch (const InputError&) {
    refuse(path);
  }
  if (!ours) refuse(path);
}

}  // namespace

std::set<std::string> earlier_export(const fs::path& folder) {
  const std::set<std::string> named = named_by_manifest(folder / kManifestName);
  std::set<std::string> found;
  for (const fs::path part : kParts) {
    std::error_code error;
    if (fs::exists(folder / part, error) && !fs::is_directory(folder / part, error)) refuse(folder / part);
    for (const fs::directory_entry& entry : fs::directory_iterator(folder / part, error)) {
      const std::string name = part / entry.path().filename();
      if (!is_export_name(name)) continue;
      if (!named.contains(name) || entry.is_symlink(error)) refuse(entry.path());
      found.insert(name);
    }
  }
  return found;
}

bool is_search_file(const fs::path& folder, const std::string& path) {
  const fs::path file = resolved_path(path);
  const std::string name = file.filename();
  const auto is_in = [&](const fs::path& part) { return resolved_path(folder / part / name) == file; };
  if ((name == kMeasuredName || name == kTopnName || name.ends_with(kSearchFileEnding)) && is_in(""))
    return true;
  return std::ranges::any_of(
      kParts, [&](const fs::path& part) { return is_export_name(part / name) && is_in(part); });
}

void require_own_measurements(const fs::path& folder, const std::string& name) {
  require_own(folder / kMeasuredName, [](const std::string& path) {
    return std::ranges::all_of(read_results(path).records, [](const ResultRecord& record) {
      return record.details.contains("tiling") && record.details.contains("card");
    });
  });
  require_own(folder / (name + kSearchFileEnding), [](const std::string& path) {
    const std::vector<ResultRecord> records = read_profile(path).records;
    return !records.empty() && std::ranges::all_of(records, [](const ResultRecord& record) {
      return std::ranges::count(record.name, ' ') + 1 ==
             sizeof(autofuse::AutofuseTilingData) / sizeof(int32_t);
    });
  });
}

void require_own_topn(const fs::path& path) {
  require_own(path,
              [](const std::string& file) { return choices_of(read_topn(file).records.at(0)).has_value(); });
}

}  // namespace ptolab
