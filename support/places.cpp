#include "support/places.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace ptolab {
namespace {

std::string_view without_folder(std::string_view file) { return file.substr(file.rfind('/') + 1); }

/// `chain` goes inwards. Lines of `usual_file` are bare numbers.
std::string name_of_chain(std::span<const Location> chain, std::string_view usual_file) {
  std::vector<std::string> names;
  for (auto each = chain.rbegin(); each != chain.rend(); ++each)
    names.push_back(file_of(*each) == usual_file || each->origin == nullptr
                        ? fmt::format("line {}", each->line)
                        : fmt::format("line {} of {}", each->line, without_folder(file_of(*each))));
  if (names.size() == 1) return names[0];
  return fmt::format("{} (from {})", names[0], fmt::join(std::span(names).subspan(1), ", from "));
}

}  // namespace

std::vector<Location> calls_to(Location where) {
  std::vector<Location> chain{where};
  while (chain.back().origin != nullptr && chain.back().origin->caller.line > 0)
    chain.push_back(chain.back().origin->caller);
  std::ranges::reverse(chain);
  return chain;
}

std::string_view file_of(Location where, std::string_view given) {
  return where.origin == nullptr ? given : where.origin->file;
}

std::string file_and_line(Location where, std::string_view given) {
  return fmt::format("{}:{}", file_of(where, given), where.line);
}

std::string callers_of(Location where) {
  const std::vector<Location> chain = calls_to(where);
  std::vector<std::string> names;
  for (auto call = chain.rbegin() + 1; call != chain.rend(); ++call)
    names.push_back(fmt::format("{}:{}", without_folder(file_of(*call)), call->line));
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string line_name_with(Location where, size_t callers) {
  const std::vector<Location> chain = calls_to(where);
  return name_of_chain(std::span(chain).last(std::min(callers, chain.size() - 1) + 1), file_of(chain[0]));
}

std::string line_name(Location where) { return line_name_with(where, SIZE_MAX); }

std::string line_name(Location where, Location reported, Location other) {
  const std::vector<Location> chain = calls_to(where);
  auto first = chain.end() - 1;
  for (const Location party : {reported, other})
    first = std::min(first, std::ranges::mismatch(chain, calls_to(party)).in1);
  return name_of_chain({first, chain.end()}, file_of(reported));
}

}  // namespace ptolab
