#include "compiler/cpp/cpp_files.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <filesystem>

#include "support/files.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

std::string ending_of(const std::string& path) {
  return boost::to_lower_copy(path.substr(std::min(path.rfind('.'), path.size())));
}

bool is_translation_unit(const std::string& path) {
  const std::string ending = ending_of(path);
  return ending == ".cpp" || ending == ".cc" || ending == ".cce";
}

bool is_in_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || static_cast<signed char>(c) < 0;
}

/// Takes a name or one other character off `text`, or nothing at its end. Comments are passed over, and so
/// is what a string holds.
std::string_view take_token(std::string_view& text) {
  const auto drop_through = [&](std::string_view end, size_t from) {
    text.remove_prefix(std::min(text.find(end, from), text.size() - end.size()) + end.size());
  };
  while (text.starts_with("//") || text.starts_with("/*")) drop_through(text[1] == '/' ? "\n" : "*/", 2);
  auto size = static_cast<size_t>(std::ranges::find_if_not(text, is_in_name) - text.begin());
  if (text.starts_with('"'))
    for (size = 1; size < text.size() && text[size] != '"' && text[size] != '\n';)
      size += text[size] == '\\' ? 2 : 1;
  const std::string_view token = text.substr(0, size == 0 || text.starts_with('"') ? size + 1 : size);
  text.remove_prefix(token.size());
  return token;
}

bool defines_pto_kernel(std::string_view text) {
  bool uses_pto = false, in_heading = false, has_kernel = false;
  int open_brackets = 0;
  for (std::string_view token; !(token = take_token(text)).empty();) {
    uses_pto =
        uses_pto || token == "pto" || token == "TLOAD" || token == "TSTORE" || token.starts_with("\"pto/");
    open_brackets += int{token == "("} - int{token == ")"};
    if (token == "__global__" || (token == "kernel_entry" && !in_heading)) {
      in_heading = true;
      open_brackets = 0;
    }
    has_kernel = has_kernel || (in_heading && token == "{");
    in_heading = in_heading && token != ";" && open_brackets >= 0;
  }
  return uses_pto && has_kernel;
}

}  // namespace

bool is_cpp_file(const std::string& path) {
  return is_translation_unit(path) || ending_of(path) == ".hpp" || ending_of(path) == ".h";
}

bool is_cpp_text(std::string_view text) {
  bool follows_hash = false;
  for (std::string_view token; !(token = take_token(text)).empty(); follows_hash = token == "#")
    if ((follows_hash && token == "include") || token == "__global__" || token == "__gm__") return true;
  return false;
}

bool is_cpp_kernel_file(const std::string& path) try {
  std::error_code ignored;
  if (!is_translation_unit(path) || !fs::is_regular_file(path, ignored)) return false;
  const std::string text = read_text_file(path);
  if (text.starts_with("// Written by ptolab"))
    for (const char* ending : {".pto", ".onnx", ".onnxtxt"})
      if (fs::exists(fs::path(path).replace_extension(ending), ignored)) return false;
  return defines_pto_kernel(text);
} catch (const InputError&) {
  return false;
}

void add_half(Input half, Input& kernel) {
  if (kernel.other_half || !is_cpp_file(kernel.path) || !is_cpp_file(half.path))
    fail("{} is one file too many: give one kernel, or the two C++ halves of a mixed one", half.path);
  kernel.other_half = std::make_shared<const Input>(std::move(half));
}

std::vector<Input> with_halves_joined(std::vector<Input> files) {
  // In one folder; then in folders side by side, such as aic/ and aiv/; then anywhere.
  for (const int reach : {1, 2, 0}) {
    std::map<std::pair<std::string, fs::path>, std::array<std::vector<size_t>, 2>> groups;
    for (size_t i = 0; i < files.size(); ++i) {
      fs::path folder = fs::absolute(files[i].path.empty() ? "." : files[i].path).lexically_normal();
      const std::string stem = folder.stem();
      if (files[i].other_half || !is_cpp_file(files[i].path) ||
          !(stem.ends_with("_aic") || stem.ends_with("_aiv")))
        continue;
      for (int up = 0; up < reach; ++up) folder = folder.parent_path();
      groups[{stem.substr(0, stem.size() - 1), reach == 0 ? fs::path() : folder}][stem.back() == 'v' ? 1 : 0]
          .push_back(i);
    }
    std::vector<size_t> joined;
    for (const auto& [name, sides] : groups) {
      if (sides[0].size() != 1 || sides[1].size() != 1) continue;
      const auto [first, second] = std::minmax(sides[0][0], sides[1][0]);
      add_half(files[second], files[first]);
      joined.push_back(second);
    }
    std::ranges::sort(joined, std::greater());
    for (const size_t place : joined) files.erase(files.begin() + static_cast<ptrdiff_t>(place));
  }
  return files;
}

std::string reason_of(const InputError& error) {
  const std::string message = error.what();
  if (!message.ends_with('\n'))
    return error.location.line > 0 ? fmt::format("{}: {}", line_name(error.location), message) : message;
  int line = 1;
  while (!line_of(message, line).empty() && line_of(message, line).find("error: ") == std::string_view::npos)
    ++line;
  return fmt::format("it does not compile: {}", line_of(message, line_of(message, line).empty() ? 1 : line));
}

std::string macro_name(const std::string& definition) {
  return definition.substr(0, definition.find_first_of("(="));
}

void require_definition(const std::string& definition, Location where) {
  const std::string name = macro_name(definition);
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
      !std::ranges::all_of(name, is_in_name))
    fail_at(where, "-D needs NAME or NAME=VALUE, where NAME is an identifier, but has '{}'", definition);
  if (definition.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos)
    fail_at(where, "the value of the macro {} must be one line of text", name);
}

CppSettings laid_over(const CppSettings& upper, const CppSettings& lower) {
  CppSettings all{upper.include_folders, lower.definitions};
  all.include_folders.insert(all.include_folders.end(), lower.include_folders.begin(),
                             lower.include_folders.end());
  std::erase_if(all.definitions, [&](const std::string& definition) {
    return std::ranges::count(upper.definitions, macro_name(definition), macro_name) > 0;
  });
  all.definitions.insert(all.definitions.end(), upper.definitions.begin(), upper.definitions.end());
  return all;
}

}  // namespace ptolab
