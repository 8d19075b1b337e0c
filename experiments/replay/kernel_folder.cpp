#include "experiments/replay/kernel_folder.h"

#include <filesystem>
#include <set>

#include "compiler/text/parser.h"
#include "support/files.h"

namespace ptolab {
namespace {

/// Without parsing, so that a file which no task needs costs little and cannot fail the replay.
std::set<std::string> functions_in(std::string_view text) {
  std::set<std::string> names;
  for (size_t at = text.find("func.func"); at != std::string_view::npos;
       at = text.find("func.func", at + 1)) {
    const size_t line = text.rfind('\n', at) + 1;
    const size_t sign = text.find('@', at);
    if (sign == std::string_view::npos) break;
    if (text.substr(line, at - line).find("//") != std::string_view::npos) continue;
    std::string name(text.substr(sign + 1, text.find_first_of("( \t\r\n", sign) - sign - 1));
    std::erase(name, '"');
    names.insert(std::move(name));
  }
  return names;
}

std::string cores_text(bool cube, int vectors) {
  return fmt::format("{} cube and {} vector cores", int{cube}, vectors);
}

}  // namespace

FolderKernel::FolderKernel(KernelSource read, const CompileOptions& options)
    : source(std::move(read)),
      compiled(source.locating_errors([&] {
        Compiled result = compile(source.kernel, source.chip, options);
        require_valid_addresses(result.kernel, source.chip);
        return result;
      })),
      executable(compiled.kernel, source.chip) {}

KernelFolder::KernelFolder(const std::string& path, const Limits& limits) : path_(path), limits_(limits) {
  namespace fs = std::filesystem;
  std::error_code error;
  std::set<std::string> paths;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied, error))
    if (entry.path().extension() == ".pto" && entry.is_regular_file()) paths.insert(entry.path());
  if (error) fail("cannot read the folder {}: {}", path, error.message());
  if (paths.empty()) fail("the folder {} has no .pto file", path);
  for (const std::string& file : paths) {
    files_.push_back({file, read_text_file(file, limits.text_bytes, "--max-text-bytes")});
    for (const std::string& name : functions_in(files_.back().text))
      functions_.emplace(name, files_.size() - 1);
  }
}

bool KernelFolder::is_for_a5() const {
  try {
    return architecture_of(parse_module(files_.front().text, limits_)) == Arch::A5;
  } catch (const InputError&) {
    return false;  // It is reported if a task needs that file.
  }
}

std::unique_ptr<FolderKernel> KernelFolder::load(const RuntimeGraph& graph, const RuntimeTask& task,
                                                 const Chip& chip, const CompileOptions& options) const {
  const int id = *std::ranges::find_if(task.kernels, [](int kernel) { return kernel >= 0; });
  if (!graph.kernel_names.contains(id))
    fail("kernel {} has no name; a name_map*.json beside deps.json must give it one", id);
  std::string entry = graph.kernel_name(id);
  // The halves of a mixed kernel may be sections of one function.
  if (!functions_.contains(entry) && (entry.ends_with("_aic") || entry.ends_with("_aiv")))
    entry.resize(entry.size() - 4);
  const auto [first, last] = functions_.equal_range(entry);
  if (first == last) fail("no .pto file in {} defines @{}", path_, graph.kernel_name(id));
  const File& file = files_[first->second];
  for (auto other = first; other != last; ++other)
    if (files_[other->second].text != file.text)
      fail("both {} and {} define @{}", file.path, files_[other->second].path, entry);

  const bool cube = task.kernels[0] >= 0;
  const int vectors = task.cores_per_block() - int{cube};
  KernelSource source = parse_kernel_for(chip, file.path, file.text, {.entry = entry, .limits = limits_});
  // Halves that share no FIFO do not name each other.
  if (cube && vectors > 0 && source.kernel.programs.size() == 1)
    source = parse_kernel_for(chip, file.path, file.text, {.limits = limits_});
  auto loaded = std::make_unique<FolderKernel>(std::move(source), options);
  const LaunchShape shape = loaded->executable.shape(1);
  if (shape.cube != cube || shape.vector_cores != vectors)
    fail("a block of @{} in {} takes {}, but its task names {}", entry, file.path,
         cores_text(shape.cube, shape.vector_cores), cores_text(cube, vectors));
  return loaded;
}

}  // namespace ptolab
