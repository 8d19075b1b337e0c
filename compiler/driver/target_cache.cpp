#include "compiler/driver/target_cache.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "compiler/passes/compile.h"
#include "compiler/text/parser.h"
#include "compiler/text/printer.h"
#include "support/build_stamp.h"
#include "support/files.h"
#include "support/hash.h"

namespace ptolab {
namespace {

/// Of printed text in memory. A search then starts afresh, and soon has the kernels that it keeps fixed
/// again.
constexpr size_t kMostBytes = size_t{32} << 20;

std::string heading_of(std::string_view printed) {
  return fmt::format("// ptolab stage cache {}\n", hash_of(printed));
}

/// The kernel's text with numbers for its own name and its parameters', so that like layers have one text. If
/// it has further functions, whose names could not be exchanged so simply, all names stay.
std::string without_names(const Kernel& kernel, std::string_view text) {
  if (std::ranges::count(text, '@') != 1) return std::string(text);
  std::map<std::string, size_t, std::less<>> names{{"@" + kernel.name, kernel.parameters.size()}};
  for (size_t i = 0; i < kernel.parameters.size(); ++i) names.emplace("%" + kernel.parameters[i].name, i);
  const auto is_in_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  std::string plain;
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    end = at + 1;
    while ((text[at] == '%' || text[at] == '@') && end < text.size() && is_in_name(text[end])) ++end;
    const std::string_view word = text.substr(at, end - at);
    const auto found = word.size() > 1 ? names.find(word) : names.end();
    if (found == names.end())
      plain += word;
    else
      plain += fmt::format("%<{}>", found->second);
  }
  return plain;
}

/// Gives an entry that was made for another kernel with the same code the names of `kernel`.
void take_names(const Kernel& kernel, TargetCache::Entry& entry) {
  Kernel& made = entry.compiled.kernel;
  if (made.name == kernel.name && std::ranges::equal(made.parameters, kernel.parameters, {},
                                                     &KernelParameter::name, &KernelParameter::name))
    return;
  made.name = kernel.name;
  for (size_t i = 0; i < kernel.parameters.size(); ++i)
    made.parameters.at(i).name = kernel.parameters[i].name;
  for (size_t i = 0; i < kernel.programs.size(); ++i) {
    Program& program = made.programs.at(i);
    program.function.name = kernel.programs[i].function.name;
    for (size_t k = 0; k < program.parameters.size(); ++k)
      program.function.values[program.function.body.arguments[k]].name =
          made.parameters[program.parameters[k]].name;
  }
  entry.printed = print_module(to_module(made));
}

}  // namespace

std::optional<TargetCache::Entry> TargetCache::read(const std::string& path, const Choices& choices) const {
  try {
    const std::string text = read_text_file(path);
    std::string printed = text.substr(text.find('\n') + 1);
    if (!text.starts_with(heading_of(printed))) return std::nullopt;
    return Entry{{extract_kernel(parse_module(printed), chip_.arch), choices}, std::move(printed), true};
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void TargetCache::store(const std::string& path, const std::string& printed) {
  try {
    std::error_code error;
    std::filesystem::create_directories(folder_, error);
    if (error) fail("cannot make {}: {}", folder_, error.message());
    write_file(path, heading_of(printed) + printed);
  } catch (const InputError& error) {
    stores_ = false;
    if (warn_) warn_(fmt::format("nothing more is kept in the cache: {}", error.what()));
  }
}

const TargetCache::Entry& TargetCache::compiled(Kernel kernel, std::string_view text,
                                                const CompileOptions& options) {
  const Choices choices = resolve_choices(kernel, options);
  const std::string key =
      hash_of(fmt::format("{} {} {} {}\n{}", kBuildStamp, chip_profile_, to_string(choices),
                          options.event_ids.value_or(chip_.usable_event_ids), without_names(kernel, text)));
  if (const auto found = entries_.find(key); found != entries_.end()) {
    take_names(kernel, found->second);
    return found->second;
  }

  const std::string path = fmt::format("{}/{}.pto", folder_, key);
  std::optional<Entry> entry = folder_.empty() ? std::nullopt : read(path, choices);
  if (entry) {
    take_names(kernel, *entry);
  } else {
    ++misses_;
    entry = {ptolab::compile(std::move(kernel), chip_, options, work_factor_)};
    entry->printed = print_module(to_module(entry->compiled.kernel));
    if (stores_) store(path, entry->printed);
  }
  if ((bytes_ += entry->printed.size()) > kMostBytes) {
    entries_.clear();
    bytes_ = entry->printed.size();
  }
  return entries_[key] = std::move(*entry);
}

}  // namespace ptolab
