#include "experiments/sweep/inputs.h"

#include <sys/stat.h>

#include <filesystem>

#include "compiler/cpp/cpp_files.h"
#include "experiments/sweep/cpp_inputs.h"
#include "hw/workload/workload.h"
#include "models/chip/chip_file.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/read_log.h"
#include "support/toml_text.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

/// The time of the last change of status, which no program can set back. Links on the way count too, since
/// one may have led elsewhere meanwhile.
std::string stamp_now(const std::string& path) {
  std::string stamp = "stamp";
  const auto add = [&](const struct stat& status) {
    stamp += fmt::format(" {} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                         status.st_ctim.tv_nsec);
  };
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) add(status);
  for (fs::path part = path; part.has_relative_path(); part = part.parent_path())
    if (lstat(part.c_str(), &status) == 0 && S_ISLNK(status.st_mode)) add(status);
  return stamp;
}

std::string hash_now(const std::string& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return "absent";
  return hash_of(read_file(path, half_of_memory(), "half of the memory"));
}

}  // namespace

SweepInputs::SweepInputs(const Experiment& experiment, std::string program)
    : experiment_(experiment), program_(std::move(program)) {
  add_file(program_);
  for (const SweepPoint& point : experiment.points) {
    add_input("file", point.file);
    for (const auto& [column, value] : point.values) add_input(column, value);
    if (is_cpp_file(point.file)) add_headers(point);
  }
}

void SweepInputs::add_headers(const SweepPoint& point) {
  const auto [entry, added] = headers_.try_emplace(cpp_reading_of(point));
  if (!added) return;
  entry->second = cpp_inputs_of(experiment_, point);
  for (const std::string& path : entry->second) add_file(path);
}

void SweepInputs::add_file(const std::string& path) {
  if (files_.contains(path)) return;
  std::string stamp = stamp_now(path);
  files_[path] = {hash_now(path), std::move(stamp), true};
}

void SweepInputs::add_input(const std::string& column, const std::string& name) {
  const auto [entry, added] = inputs_.try_emplace({column, name});
  if (!added || name.empty()) return;
  if (!names_file(experiment_, column, name)) {
    if (column == "chip") load_chip(name);
    return;
  }
  const std::string path = fs::path(experiment_.folder) / name;
  add_file(path);
  entry->second.insert(path);
  ReadLog log;
  if (column == "chip") load_chip(path);
  try {
    if (column == "file" && is_graph_file(path)) load_workload(path);
  } catch (const InputError&) {
    // Each of its points will say so, unless an option such as --dim mends it.
  }
  for (const std::string& named : std::exchange(log.paths, {})) {
    add_file(named);
    entry->second.insert(named);
  }
}

std::vector<std::string> SweepInputs::ordered_paths(const SweepPoint& point) const {
  std::vector<std::string> paths{program_};
  const auto add = [&](const std::string& column, const std::string& name) {
    const Paths& more = inputs_.at({column, name});
    paths.insert(paths.end(), more.begin(), more.end());
  };
  add("file", point.file);
  for (const auto& [column, value] : point.values) add(column, value);
  if (is_cpp_file(point.file))
    std::ranges::copy(headers_.at(cpp_reading_of(point)), std::back_inserter(paths));
  return paths;
}

SweepInputs::Paths SweepInputs::paths_of(const SweepPoint& point) const {
  const std::vector<std::string> paths = ordered_paths(point);
  return {paths.begin(), paths.end()};
}

std::string SweepInputs::fingerprint(const SweepPoint& point) const {
  std::string all;
  for (const std::string& path : ordered_paths(point)) all += files_.at(path).first_hash;
  return all;
}

SweepInputs::Stamps SweepInputs::stamps_of(const Paths& paths) {
  Stamps stamps;
  for (const std::string& path : paths) {
    File& file = files_.at(path);
    if (std::string stamp = stamp_now(path); stamp != file.stamp) {
      file.stamp = std::move(stamp);
      try {
        file.as_at_first = hash_now(path) == file.first_hash;
      } catch (const InputError&) {
        file.as_at_first = false;
      }
    }
    stamps[path] = file.as_at_first ? file.stamp : "";
  }
  return stamps;
}

std::optional<std::string> SweepInputs::changed_since(const Stamps& before) {
  for (const auto& [path, stamp] : before)
    if (stamp != stamp_now(path)) return path;
  return std::nullopt;
}

void SweepInputs::require_movable() const {
  std::set<Paths> distinct;
  for (const auto& [reading, paths] : headers_)
    if (distinct.insert(paths).second) require_relative_includes(paths);
  for (const auto& [input, paths] : inputs_) {
    if (input.first != "chip") continue;
    for (const std::string& path : paths)
      if (const std::string parent = parse_toml(read_text_file(path))["extends"].value_or(std::string());
          parent.starts_with('/'))
        fail(
            "{} extends {}, which on a worker would be that machine's file; give a path relative to the "
            "chip's",
            path, parent);
  }
}

}  // namespace ptolab
