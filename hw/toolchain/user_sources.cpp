#include "hw/toolchain/user_sources.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>
#include <set>

#include "support/file_claims.h"
#include "support/files.h"
#include "support/hash.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostHeaderBytes = int64_t{64} << 20;
/// Links can give one header endless names.
constexpr size_t kMostHeaders = 20'000;

std::string normal(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

std::string read_header(const std::string& path) {
  return read_file(path, kMostHeaderBytes, "the limit for a header");
}

/// The names in quotes or angle brackets after each `# include`.
std::set<std::string> included_names(std::string_view text) {
  constexpr std::string_view kWord = "include", kBlanks = " \t";
  std::set<std::string> names;
  for (size_t at = 0; (at = text.find('#', at)) != std::string_view::npos;) {
    at = text.find_first_not_of(kBlanks, at + 1);
    if (at == std::string_view::npos || text.compare(at, kWord.size(), kWord) != 0) continue;
    const size_t open = at = text.find_first_of("\"<\n", at);
    if (open == std::string_view::npos || text[open] == '\n') continue;
    at = text.find_first_of(text[open] == '<' ? ">\n" : "\"\n", open + 1);
    if (at != std::string_view::npos) names.emplace(text.substr(open + 1, at - open - 1));
  }
  return names;
}

/// Whether `#include "..."` can name it: that knows no escapes.
bool can_be_included(const std::string& path) {
  return path.find_first_of("\"\\\n\r") == std::string::npos && path.find("??") == std::string::npos;
}

bool is_in_place(const UserSources& sources) {
  return std::ranges::all_of(sources.kernels, can_be_included) &&
         std::ranges::all_of(sources.files, [](const auto& file) {
           std::error_code ignored;
           return fs::file_size(file.first, ignored) == file.second.size() &&
                  read_file(file.first, std::ssize(file.second), "its earlier size") == file.second;
         });
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
}

}  // namespace

std::string UserSources::hash() const {
  std::string all;
  for (const std::vector<std::string>* words : {&kernels, &settings.include_folders, &settings.definitions}) {
    for (const std::string& word : *words) all += hash_of(word);
    all += '\n';
  }
  for (const auto& [path, bytes] : files) all += hash_of(path) + hash_of(bytes);
  return hash_of(all);
}

bool UserSources::mentions(std::string_view text) const {
  return std::ranges::any_of(files,
                             [&](const auto& file) { return file.second.find(text) != std::string::npos; });
}

UserSources gather_sources(const CppSource& cpp) {
  UserSources sources{.settings = {.definitions = cpp.settings.definitions}};
  for (const std::string& folder : cpp.settings.include_folders)
    sources.settings.include_folders.push_back(resolved_path(folder));
  std::vector<std::string> folders = sources.settings.include_folders;
  std::vector<fs::path> unread;
  for (const auto& [name, text] : cpp.files) {
    const fs::path given = fs::absolute(name);
    const fs::path& path = unread.emplace_back(resolved_path(given.parent_path()) / given.filename());
    sources.files[sources.kernels.emplace_back(normal(path))] = text;
    folders.push_back(path.parent_path());
  }
  if (cpp.kernel.entry.cube_file != 0) std::ranges::reverse(sources.kernels);

  const auto add = [&](const fs::path& path) {
    if (sources.files.contains(normal(path)) || !is_file(path)) return;
    if (sources.files.size() > kMostHeaders)
      fail("{} includes more than {} headers", cpp.files[0].path, kMostHeaders);
    sources.files[normal(path)] = read_header(path);
    unread.push_back(path);
  };
  // Only the lifter knows the headers that a macro names.
  for (const auto& [name, hash] : cpp.files_read) {
    const std::string path = resolved_path(name);
    const auto holds_it = [&](const std::string& folder) { return path.starts_with(folder + '/'); };
    if (!hash.empty() && std::ranges::any_of(folders, holds_it)) add(path);
  }
  while (!unread.empty()) {
    const fs::path path = unread.back();
    unread.pop_back();
    for (const std::string& name : included_names(sources.files.at(normal(path)))) {
      add(path.parent_path() / name);
      for (const std::string& folder : folders) add(fs::path(folder) / name);
    }
  }
  return sources;
}

PlacedSources::PlacedSources(const UserSources& sources) : includes_(sources.kernels) {
  std::string root;
  if (!is_in_place(sources)) {
    root = copies_.emplace().path();
    const auto copy = [&](const fs::path& path, std::string_view bytes) {
      make_folder(root + path.parent_path().string());
      copies_->write(path.relative_path().string(), bytes);
    };
    for (const auto& [path, bytes] : sources.files) copy(path, bytes);
    for (const std::string& folder : sources.settings.include_folders) make_folder(root + folder);
    for (size_t i = 0; i < includes_.size(); ++i) {
      includes_[i] = fmt::format("ptolab_source_{}.cpp", i);
      const std::string& path = sources.kernels[i];
      // So that the compiler's messages name the user's file.
      const std::string line = can_be_included(path) ? fmt::format("#line 1 \"{}\"\n", path) : "";
      copy(fs::path(path).replace_filename(includes_[i]), line + sources.files.at(path));
    }
  }
  for (const std::string& kernel : sources.kernels)
    flags_.push_back(fmt::format("-iquote{}{}", root, fs::path(kernel).parent_path().string()));
  for (const std::string& folder : sources.settings.include_folders)
    flags_.push_back(fmt::format("-I{}{}", root, folder));
  for (const std::string& definition : sources.settings.definitions) flags_.push_back("-D" + definition);
}

std::string PlacedSources::included_in(std::string text) const {
  const std::string lines =
      includes_.size() == 1
          ? fmt::format("#include \"{}\"\n", includes_[0])
          : fmt::format("#if defined(__DAV_CUBE__)\n#include \"{}\"\n#else\n#include \"{}\"\n#endif\n",
                        includes_.at(0), includes_.at(1));
  boost::replace_first(text, kSourcesMark, lines);
  return text;
}

}  // namespace ptolab
