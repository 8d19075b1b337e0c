#include "support/file_claims.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <utility>

namespace ptolab {
namespace {

namespace fs = std::filesystem;

thread_local FileClaims* current_claims = nullptr;

[[noreturn]] void refuse_input(std::string_view output, std::string_view input) {
  throw FileConflict(fmt::format(
      "the output {} would replace the input {}, as they are one file; name another output", output, input));
}

[[noreturn]] void refuse_output(std::string_view first, std::string_view second) {
  throw FileConflict(
      fmt::format("the outputs {} and {} are one file; give each a name of its own", first, second));
}

}  // namespace

fs::path resolved_path(const std::string& path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  fs::path file = fs::absolute(path, error);
  // The library does not follow a link whose file is yet to be made.
  for (int links = 0; links < kMostLinks; ++links) {
    const fs::path folder = fs::weakly_canonical(file.parent_path(), error);
    if (!error) file = folder / file.filename();
    if (!fs::is_symlink(file, error)) break;
    file = file.parent_path() / fs::read_symlink(file, error);
  }
  return file;
}

FileClaims::FileClaims() : outer_(std::exchange(current_claims, this)) {}

FileClaims::~FileClaims() { current_claims = outer_; }

std::pair<const std::string, FileClaims::Claim>* FileClaims::find(const std::string& path) {
  if (current_claims == nullptr) return nullptr;
  std::string key = resolved_path(path);
  if (struct stat status{}; stat(path.c_str(), &status) == 0 || stat(key.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode)) return nullptr;
    // The inode of a removed file may have gone to this one.
    std::string& first = current_claims->names_[{status.st_dev, status.st_ino}];
    if (std::error_code ignored; !fs::equivalent(first, key, ignored)) first = key;
    key = first;
  }
  return &*current_claims->claims_.try_emplace(key).first;
}

FileClaims::Claim* FileClaims::claim_of(const std::string& key) {
  if (current_claims == nullptr) return nullptr;
  const auto found = current_claims->claims_.find(key);
  return found == current_claims->claims_.end() ? nullptr : &found->second;
}

bool FileClaims::owns(const std::string& key) const {
  for (size_t slash = key.find('/'); slash != std::string::npos; slash = key.find('/', slash + 1))
    if (own_folders_.contains(key.substr(0, slash + 1))) return true;
  return false;
}

void FileClaims::name_output(std::string_view option, const std::string& path) {
  auto* found = find(path);
  if (found == nullptr) return;
  Claim& claim = found->second;
  const std::string output = fmt::format("{} ({})", path, option);
  if (!claim.input.empty()) refuse_input(output, claim.input);
  if (!claim.output.empty()) refuse_output(claim.output, output);
  claim.output = output;
  claim.named_output = true;
}

void FileClaims::name_input(const std::string& path) {
  read(path);
  if (auto* found = find(path)) found->second.named_input = true;
}

void FileClaims::own_folder(const std::string& folder) {
  if (current_claims != nullptr) current_claims->own_folders_.insert(resolved_path(folder + "/"));
}

void FileClaims::read(const std::string& path) {
  auto* found = find(path);
  if (found == nullptr) return;
  Claim& claim = found->second;
  if (claim.written && !claim.named_output) return;
  // Noted first, so that the output is refused even if this refusal is caught.
  if (claim.input.empty()) claim.input = path;
  if (claim.named_output || claim.open) refuse_input(claim.output, path);
}

std::string FileClaims::begin_write(const std::string& path) {
  auto* found = find(path);
  if (found == nullptr) return {};
  auto& [key, claim] = *found;
  const bool renews = !claim.named_input && !claim.named_output && current_claims->owns(key);
  if (!claim.input.empty() && !claim.updating && !renews) refuse_input(path, claim.input);
  if (claim.open || (claim.written && claim.named_output)) refuse_output(claim.output, path);
  if (claim.output.empty()) claim.output = path;
  if (renews) claim.input.clear();
  claim.open = true;
  return key;
}

void FileClaims::commit_write(const std::string& key) {
  Claim* claim = claim_of(key);
  if (claim == nullptr) return;
  claim->open = false;
  if (!claim->input.empty() && !claim->updating) refuse_input(claim->output, claim->input);
  claim->written = true;
}

void FileClaims::drop_write(const std::string& key) {
  if (Claim* claim = claim_of(key)) claim->open = false;
}

std::string FileClaims::begin_update(const std::string& path) {
  read(path);
  auto* found = find(path);
  if (found == nullptr) return {};
  found->second.updating = true;
  return found->first;
}

void FileClaims::end_update(const std::string& key) {
  if (Claim* claim = claim_of(key)) claim->updating = false;
}

}  // namespace ptolab
