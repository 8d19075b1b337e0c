// Autofuse's <graph>_search.txt: on each line a tiling as 32-bit words, '#', and nanoseconds.
#include <algorithm>

#include "hw/results/readers.h"
#include "support/number_in.h"
#include "support/written_number.h"

namespace ptolab {
namespace {

/// What a spreadsheet may put between the words and around the line.
constexpr std::string_view kFiller = " \t,;|\"";
/// DBL_MAX, in six digits, marks a candidate that was not measured.
constexpr double kUnmeasuredNs = 1e308;

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kFiller), text.size()));
  return text.substr(0, text.find_last_not_of(kFiller) + 1);
}

struct SearchLine {
  std::string words;
  int word_count = 0;
  double nanoseconds = 0;
  TimeSource source = TimeSource::Measured;
};

std::optional<SearchLine> parse_line(std::string_view line) {
  const size_t mark = line.find('#');
  if (mark == std::string_view::npos) return std::nullopt;
  SearchLine parsed;
  for (std::string_view rest = trimmed(line.substr(0, mark)); !rest.empty(); ++parsed.word_count) {
    const std::string_view word = rest.substr(0, rest.find_first_of(kFiller));
    const std::optional<int32_t> value = number_in<int32_t>(word);
    if (!value) return std::nullopt;
    parsed.words += fmt::format("{}{}", parsed.word_count > 0 ? " " : "", *value);
    rest = trimmed(rest.substr(word.size()));
  }
  std::string_view time = trimmed(line.substr(mark + 1));
  if (const std::string_view label = kTimeSourceNames[TimeSource::StandIn]; time.ends_with(label)) {
    parsed.source = TimeSource::StandIn;
    time = trimmed(time.substr(0, time.size() - label.size()));
  }
  // Digits are never grouped here, so a lone mark of either kind is the decimal one.
  const size_t last_mark = time.find_last_of(".,");
  const std::optional<double> value =
      parse_written_number(time, last_mark == std::string_view::npos ? '.' : time[last_mark]);
  if (parsed.word_count == 0 || !value || *value < 0) return std::nullopt;
  parsed.nanoseconds = *value;
  return parsed;
}

}  // namespace

std::optional<ResultSet> parse_search_file(const std::string& path, const std::string& text) try {
  ResultSet results{path};
  int word_count = 0, unmeasured = 0, number = 0;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_of("\r\n", at), text.size());
    const std::string_view line = trimmed(std::string_view(text).substr(at, end - at));
    at = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
    ++number;
    const std::optional<SearchLine> parsed = parse_line(line);
    const bool has_only_words = line.find_first_not_of("0123456789- \t,;") >= line.find('#') &&
                                line.find('#') != std::string_view::npos && !line.starts_with('#');
    if (!parsed && (line.empty() || (word_count == 0 && !has_only_words))) continue;  // A title.
    if (!parsed) fail_at({number, 1}, "expected 32-bit whole numbers, then '#' and a time in nanoseconds");
    if (word_count > 0 && parsed->word_count != word_count)
      fail_at({number, 1}, "this tiling has {} words, but those above it have {}", parsed->word_count,
              word_count);
    word_count = parsed->word_count;
    if (parsed->nanoseconds >= kUnmeasuredNs)
      ++unmeasured;
    else
      results.records.push_back(
          {.name = parsed->words, .time_us = parsed->nanoseconds / 1e3, .source = parsed->source});
    if (end == text.size())
      results.notes.push_back(
          fmt::format("{}:{}: the last line has no ending, so its time may be cut short", path, number));
  }
  if (word_count == 0) return std::nullopt;
  if (unmeasured > 0)
    results.notes.push_back(fmt::format("{}: {} candidate(s) were not measured", path, unmeasured));
  return results;
} catch (InputError& error) {
  error.attach(path, text);
  throw;
}

}  // namespace ptolab
