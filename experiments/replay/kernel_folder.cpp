#include "experiments/replay/kernel_folder.h"

#include <filesystem>
#include <set>

#include "compiler/cpp/cpp_files.h"
#include "compiler/cpp/lifted_pointers.h"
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

/// The halves of a mixed kernel may be sections of one function.
std::string without_core(const std::string& name) {
  return name.ends_with("_aic") || name.ends_with("_aiv") ? name.substr(0, name.size() - 4) : name;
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
      executable(compiled.kernel, source.chip),
      untyped(untyped_pointers(compiled.kernel)) {}

FolderKernel::FolderKernel(KernelSource read, Compiled built)
    : source(std::move(read)),
      compiled(std::move(built)),
      executable(compiled.kernel, source.chip),
      untyped(untyped_pointers(compiled.kernel)) {}

TaskViews FolderKernel::views_in(const RuntimeTask& task) const {
  const std::vector<KernelParameter>& parameters = compiled.kernel.parameters;
  const auto is_pointer = [](const KernelParameter& parameter) {
    return parameter.type.kind == TypeKind::Pointer;
  };
  TaskViews found{std::vector<const TaskArgument*>(parameters.size()), Arguments(parameters.size())};
  if (!source.cpp || source.cpp->kernel.entry.form != EntryForm::Runtime) {
    // The n-th pointer is the n-th tensor, if they are as many.
    found.matched = std::ranges::count_if(parameters, is_pointer) == std::ssize(task.arguments);
    for (size_t i = 0, next = 0; found.matched && i < parameters.size(); ++i)
      if (is_pointer(parameters[i])) found.views[i] = &task.arguments[next++];
    return found;
  }
  // The runtime puts the tensors first.
  const std::vector<RuntimeWord>& words = source.cpp->kernel.entry.words;
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i].word >= std::ssize(task.arguments)) continue;
    const TaskArgument& view = task.arguments[words[i].word];
    if (is_pointer(parameters[i])) found.views[i] = &view;
    if (const std::optional<int> side = words[i].dimension; side && *side < view.rank)
      found.sizes[i] = {.given = true, .scalar = view.shape[*side]};
  }
  return found;
}

KernelFolder::KernelFolder(const std::string& path, const SourceOptions& options)
    : path_(path), options_{.limits = options.limits, .cpp = options.cpp} {
  namespace fs = std::filesystem;
  std::error_code error;
  std::set<std::string> paths;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied, error)) {
    if (entry.path().extension() == ".pto" && entry.is_regular_file()) paths.insert(entry.path());
    if (is_cpp_kernel_file(entry.path())) cpp_files_.emplace(entry.path().stem(), entry.path());
  }
  if (error) fail("cannot read the folder {}: {}", path, error.message());
  if (paths.empty() && cpp_files_.empty())
    fail("the folder {} has no .pto file, and no C++ file that defines a PTO kernel", path);
  if (cpp_files_.empty() && has_options(options.cpp))
    fail("-I and -D are for C++ kernels, but the folder {} has none", path);
  for (const std::string& file : paths) {
    files_.push_back({file, read_text_file(file, options.limits.text_bytes, "--max-text-bytes")});
    for (const std::string& name : functions_in(files_.back().text))
      functions_.emplace(name, files_.size() - 1);
  }
}

bool KernelFolder::is_for_a5() const {
  try {
    return !files_.empty() && architecture_of(parse_module(files_.front().text, options_.limits)) == Arch::A5;
  } catch (const InputError&) {
    return false;  // It is reported if a task needs that file.
  }
}

KernelSource KernelFolder::read_pto(const std::string& entry, bool is_mixed, const Chip& chip) const {
  const auto [first, last] = functions_.equal_range(entry);
  const File& file = files_[first->second];
  for (auto other = first; other != last; ++other)
    if (files_[other->second].text != file.text)
      fail("both {} and {} define @{}", file.path, files_[other->second].path, entry);
  KernelSource source =
      parse_kernel_for(chip, file.path, file.text, {.entry = entry, .limits = options_.limits});
  // Halves that share no FIFO do not name each other.
  if (is_mixed && source.kernel.programs.size() == 1)
    return parse_kernel_for(chip, file.path, file.text, {.limits = options_.limits});
  return source;
}

std::string KernelFolder::cpp_file_named(const std::string& name) const {
  const auto [first, last] = cpp_files_.equal_range(cpp_files_.contains(name) ? name : without_core(name));
  if (first == last)
    fail("no .pto file in {} defines @{}{}", path_, name,
         cpp_files_.empty() ? "" : ", and no C++ kernel's file has that name");
  if (std::next(first) != last)
    fail("both {} and {} have the name of the kernel {}", first->second, std::next(first)->second, name);
  return first->second;
}

KernelSource KernelFolder::read_cpp(const RuntimeGraph& graph, const RuntimeTask& task,
                                    const Chip& chip) const try {
  Input kernel;
  for (const int id : task.kernels) {
    if (id < 0) continue;
    const std::string path = cpp_file_named(graph.kernel_name(id));
    if (kernel.path.empty())
      kernel = path;
    else if (path != kernel.path && (!kernel.other_half || path != kernel.other_half->path))
      add_half(path, kernel);
  }
  return load_kernel_for(chip, kernel, options_);
} catch (const MissingError& error) {
  // The .pto kernels can still be simulated.
  if (files_.empty()) throw;
  fail("{}", error.what());
}

std::unique_ptr<FolderKernel> KernelFolder::load(const RuntimeGraph& graph, const RuntimeTask& task,
                                                 const Chip& chip, const CompileOptions& options) const {
  const int id = *std::ranges::find_if(task.kernels, [](int kernel) { return kernel >= 0; });
  if (!graph.kernel_names.contains(id))
    fail("kernel {} has no name; a name_map*.json beside deps.json must give it one", id);
  const std::string name = graph.kernel_name(id);
  const std::string entry = functions_.contains(name) ? name : without_core(name);
  const bool cube = task.kernels[0] >= 0;
  const int vectors = task.cores_per_block() - int{cube};
  auto loaded = std::make_unique<FolderKernel>(
      functions_.contains(entry) ? read_pto(entry, cube && vectors > 0, chip) : read_cpp(graph, task, chip),
      options);
  const LaunchShape shape = loaded->executable.shape(1);
  if (shape.cube != cube || shape.vector_cores != vectors)
    fail("a block of @{} in {} takes {}, but its task names {}", entry, loaded->source.path,
         cores_text(shape.cube, shape.vector_cores), cores_text(cube, vectors));
  return loaded;
}

}  // namespace ptolab
