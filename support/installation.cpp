#include "support/installation.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "support/error.h"
#include "support/process.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

/// Of the program or shared library that this code was linked into.
fs::path own_folder() {
  static const int anchor = 0;
  Dl_info info{};
  link_map* object = nullptr;
  dladdr1(&anchor, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const bool in_library = object != nullptr && object->l_name[0] != '\0';
  std::error_code ignored;
  return fs::canonical(in_library ? object->l_name : "/proc/self/exe", ignored).parent_path();
}

std::optional<std::string> first_holder(std::initializer_list<const char*> folders, std::string_view name) {
  std::error_code ignored;
  for (const char* folder : folders)
    if (fs::is_regular_file(own_folder() / folder / name, ignored))
      return fs::canonical(own_folder() / folder, ignored);
  return std::nullopt;
}

}  // namespace

std::string installed_file(std::string_view name) {
  // Seen from a build folder, from a prefix's bin/ or lib/, from the package, and from the package as built.
  const std::optional<std::string> folder =
      first_holder({".", "../bin", "../lib", "bin", "lib", "../.."}, name);
  if (!folder)
    throw MissingError(
        fmt::format("{} is not in or near {}; build or install all of ptolab", name, own_folder().string()));
  return fmt::format("{}/{}", *folder, name);
}

std::vector<std::string> python_module_command(std::string_view name) {
  std::optional<std::string> python = environment_variable("PTOLAB_PYTHON");
  if (!python) python = find_program((own_folder().parent_path() / ".venv/bin/python").string());
  // The package of this very build comes first, whichever one the interpreter has.
  const std::optional<std::string> packages =
      first_holder({"python", "..", "../..", "../share/ptolab/python"}, "ptolab/__init__.py");
  constexpr std::string_view kStart =
      "import runpy, sys; sys.path[0] = sys.argv.pop(1); "
      "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)";
  return {python.value_or("python3"), "-c", std::string(kStart), packages.value_or(own_folder()),
          std::string(name)};
}

}  // namespace ptolab
