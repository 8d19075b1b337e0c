#include "compiler/driver/target_cache.h"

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
                          options.event_ids.value_or(chip_.usable_event_ids), text));
  if (const auto found = entries_.find(key); found != entries_.end()) return found->second;

  const std::string path = fmt::format("{}/{}.pto", folder_, key);
  std::optional<Entry> entry = folder_.empty() ? std::nullopt : read(path, choices);
  if (!entry) {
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
