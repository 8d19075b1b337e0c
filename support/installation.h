// Finding ptolab's other parts: in a build folder, under an installation prefix, or in the Python package.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ptolab {

/// The absolute path of a program or library that was built with this code, such as "ptolab-pgo-runner".
/// Build it into the top of the build folder, and install it to bin/ or lib/. Throws MissingError.
std::string installed_file(std::string_view name);

/// The argument vector that runs the module `name` of our Python package, such as "ptolab.report", as a
/// program. The interpreter is PTOLAB_PYTHON, else that of the .venv beside the build folder, else python3.
std::vector<std::string> python_module_command(std::string_view name);

}  // namespace ptolab
