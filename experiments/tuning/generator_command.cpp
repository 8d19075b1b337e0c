#include "experiments/tuning/generator_command.h"

#include <algorithm>

#include "support/file_claims.h"

namespace ptolab {
namespace {

/// Of one word. Its further spellings are claimed when their points come up.
constexpr size_t kMostSpellings = 100'000;

/// The parameters that it mentions are taken out of `unmentioned`.
std::string substituted(std::string word, const KnobSettings& settings, KnobSettings& unmentioned) {
  for (size_t open = 0; (open = word.find('{', open)) != std::string::npos;) {
    const size_t close = word.find('}', open);
    const auto found =
        close == std::string::npos ? settings.end() : settings.find(word.substr(open + 1, close - open - 1));
    if (found == settings.end()) {
      ++open;
      continue;
    }
    unmentioned.erase(found->first);
    word.replace(open, close - open + 1, found->second);
    open += found->second.size();
  }
  return word;
}

/// A word may be a path, or hold some, as `--in=a.pto` and a shell's script do.
void claim_files_in(const std::string& word) {
  const auto claim = [](const std::string& path) {
    if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored))
      FileClaims::name_input(path);
  };
  claim(word);
  for (size_t begin = 0, end = 0; begin < word.size(); begin = end + 1) {
    end = std::min(word.find_first_of(" \t\n=,;|&<>()'\"", begin), word.size());
    if (end - begin < word.size()) claim(word.substr(begin, end - begin));
  }
}

void claim_spellings(const std::string& word, const std::vector<Knob>& parameters) {
  std::vector<const Knob*> mentioned;
  size_t spellings = 1;
  for (const Knob& parameter : parameters) {
    if (word.find('{' + parameter.name + '}') == std::string::npos) continue;
    mentioned.push_back(&parameter);
    spellings = std::min(spellings * parameter.values.size(), kMostSpellings);
  }
  for (size_t number = 0; number < spellings; ++number) {
    KnobSettings settings, unmentioned;
    size_t rest = number;
    for (const Knob* parameter : mentioned) {
      settings[parameter->name] = parameter->values[rest % parameter->values.size()];
      rest /= parameter->values.size();
    }
    claim_files_in(substituted(word, settings, unmentioned));
  }
}

}  // namespace

std::vector<std::string> command_for(const std::vector<std::string>& words, const KnobSettings& settings) {
  std::vector<std::string> command;
  KnobSettings unmentioned = settings;
  unmentioned.erase("blocks");
  for (const std::string& word : words) command.push_back(substituted(word, settings, unmentioned));
  for (const auto& [name, value] : unmentioned) command.insert(command.end(), {"--" + name, value});
  std::ranges::for_each(command, claim_files_in);
  return command;
}

void claim_command_files(const std::vector<std::string>& words, const std::vector<Knob>& parameters) {
  for (const std::string& word : words) claim_spellings(word, parameters);
  for (const Knob& parameter : parameters) {
    const auto mentions = [&](const std::string& word) {
      return word.find('{' + parameter.name + '}') != std::string::npos;
    };
    if (std::ranges::none_of(words, mentions)) std::ranges::for_each(parameter.values, claim_files_in);
  }
}

}  // namespace ptolab
