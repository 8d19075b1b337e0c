#include "support/csv_table.h"

#include <csv.h>

#include <algorithm>
#include <cmath>
#include <locale>
#include <memory>

#include "support/written_number.h"

namespace ptolab {
namespace {

constexpr std::string_view kFormulaStarts = "=+-@\t\r";
constexpr int kMostLinesAboveHeader = 200;

/// Of the first line, with its ending.
size_t line_length(std::string_view text) {
  const size_t end = std::ranges::find_if(text, [](char c) { return c == '\r' || c == '\n'; }) - text.begin();
  return std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
}

/// Only collects, so that no exception passes through the C library.
struct FieldCollector {
  std::vector<std::string> fields;
  bool complete = false;

  static void end_field(void* text, size_t size, void* self) {
    std::string field(static_cast<const char*>(text), size);
    for (size_t at = 0; (at = field.find("\u00a0", at)) != std::string::npos;) field.erase(at, 1)[at] = ' ';
    field.erase(field.find_last_not_of(" \t") + 1);
    field.erase(0, field.find_first_not_of(" \t"));
    static_cast<FieldCollector*>(self)->fields.push_back(std::move(field));
  }
  static void end_record(int, void* self) { static_cast<FieldCollector*>(self)->complete = true; }
};

bool is_total_label(std::string_view text) {
  const std::string key = column_key(text);
  return key == "total" || key == "totals" || key == "grandtotal" || text == "\u5408\u8ba1" ||
         text == "\u603b\u8ba1";
}

}  // namespace

void for_each_csv_record(std::string_view text, char delimiter,
                         const std::function<void(int, std::span<const std::string>)>& visit,
                         int first_line) {
  csv_parser parser;
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_APPEND_NULL);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> release(&parser, csv_free);
  csv_set_delim(&parser, delimiter);
  csv_set_space_func(&parser, [](unsigned char c) { return c == ' ' ? 1 : 0; });

  // Line by line, since the library counts none.
  FieldCollector record;
  for (int line = first_line; !text.empty(); ++line) {
    const size_t length = line_length(text);
    if (csv_parse(&parser, text.data(), length, FieldCollector::end_field, FieldCollector::end_record,
                  &record) != length)
      fail_at({line, 1},
              "a quotation mark is out of place; quote the whole field and double those inside it");
    text.remove_prefix(length);
    if (text.empty() &&
        csv_fini(&parser, FieldCollector::end_field, FieldCollector::end_record, &record) != 0)
      fail_at({line, 1}, "the file ends inside a quoted field");
    if (!std::exchange(record.complete, false)) continue;
    if (!std::ranges::all_of(record.fields, &std::string::empty)) visit(line, record.fields);
    record.fields.clear();
  }
}

void require_utf8(const std::string& path, std::string_view text) {
  const auto& utf8 = std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const auto* bytes = reinterpret_cast<const char8_t*>(text.data());
  int line = 1;
  // Line by line, since the library counts in an int.
  for (size_t at = 0, length = 0; at < text.size(); at += length, ++line) {
    length = line_length(text.substr(at));
    std::mbstate_t state{};
    if (std::cmp_equal(utf8.length(state, bytes + at, bytes + at + length, length), length)) continue;
    InputError error(
        "this file is not UTF-8; save it as \"CSV UTF-8\", or convert it with iconv -f ENCODING -t UTF-8",
        {line, 1});
    error.file = path;
    throw error;
  }
}

std::string column_key(std::string_view heading) {
  std::string key;
  for (size_t i = 0; i < heading.size(); ++i) {
    const char c = heading[i];
    if (c >= 'A' && c <= 'Z')
      key += static_cast<char>(c - 'A' + 'a');
    else if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'))
      key += c;
    else if (heading.substr(i).starts_with("\u00b5") || heading.substr(i).starts_with("\u03bc"))
      key += 'u';
  }
  return key;
}

std::string csv_quoted(std::string_view text) {
  std::string field = text.find_first_of(kFormulaStarts) == 0 ? "\"'" : "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

std::optional<CsvTable> CsvTable::find(std::string path, std::string text, const HeaderTest& is_header) {
  CsvTable table;
  table.path_ = std::move(path);
  table.text_ = std::move(text);
  size_t at = 0;
  for (int line = 1; at < table.text_.size() && line <= kMostLinesAboveHeader; ++line) {
    const std::string_view rest = std::string_view(table.text_).substr(at);
    const std::string_view candidate = rest.substr(0, line_length(rest));
    at += candidate.size();
    table.header_line_ = line;
    for (const char delimiter : {',', ';', '\t', '|'}) {
      table.set_headings({});
      try {
        for_each_csv_record(candidate, delimiter, [&](int, auto fields) { table.set_headings(fields); });
      } catch (const InputError&) {
        continue;  // A title need not be valid CSV, nor a header under another delimiter.
      }
      if (table.headings_.empty() || !is_header(table)) continue;
      table.delimiter_ = delimiter;
      table.read_rows(at, line + 1);
      table.count_votes();
      return table;
    }
  }
  return std::nullopt;
}

void CsvTable::set_headings(std::span<const std::string> fields) {
  headings_.assign(fields.begin(), fields.end());
  keys_.clear();
  for (const std::string& heading : headings_) keys_.push_back(column_key(heading));
}

void CsvTable::read_rows(size_t from, int first_line) try {
  size_t last_width = headings_.size();
  const auto add = [&](int line, std::span<const std::string> fields) {
    if (std::ranges::equal(fields, headings_)) return;
    for (size_t i = headings_.size(); i < fields.size(); ++i)
      if (!fields[i].empty()) fail_at({line, 1}, "field {} ('{}') is under no heading", i + 1, fields[i]);
    lines_.push_back(line);
    for (size_t i = 0; i < headings_.size(); ++i) {
      if (i < fields.size()) cells_ += fields[i];
      cell_starts_.push_back(cells_.size());
    }
    last_width = fields.size();
  };
  for_each_csv_record(std::string_view(text_).substr(from), delimiter_, add, first_line);
  if (lines_.empty()) return;

  const size_t last = lines_.size() - 1;
  size_t first_filled = 0;
  while (first_filled + 1 < headings_.size() && text(last, first_filled).empty()) ++first_filled;
  if (last > 0 && is_total_label(text(last, first_filled))) return lines_.pop_back();
  const bool ends_in_a_row = text_.back() != '\n' && text_.back() != '\r';
  if (ends_in_a_row && last_width < headings_.size() && !headings_[last_width].empty())
    fail_at({line(last), 1}, "the file is cut short: its last row has {} of {} fields", last_width,
            headings_.size());
} catch (InputError& error) {
  error.attach(path_, text_);
  throw;
}

void CsvTable::count_votes() {
  votes_.resize(headings_.size());
  for (size_t row = 0; row < size(); ++row) {
    for (size_t column = 0; column < headings_.size(); ++column) {
      const std::string_view cell = text(row, column);
      if (cell.find('.') == std::string_view::npos && cell.find(',') == std::string_view::npos) continue;
      const bool point = parse_written_number(cell, '.').has_value();
      if (point == parse_written_number(cell, ',').has_value()) continue;
      ++(point ? votes_[column].point : votes_[column].comma);
      ++(point ? table_votes_.point : table_votes_.comma);
    }
  }
}

CsvTable::Column CsvTable::column(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    const std::string key = column_key(name);
    const auto found = std::ranges::find(keys_, key);
    if (key.empty() || found == keys_.end()) continue;
    if (std::find(found + 1, keys_.end(), key) == keys_.end()) return found - keys_.begin();
    InputError error(fmt::format("the column '{}' appears twice", name), {header_line_, 1});
    error.attach(path_, text_);
    throw error;
  }
  return std::nullopt;
}

std::string_view CsvTable::text(size_t row, Column column) const {
  if (!column) return {};
  const size_t* start = &cell_starts_[row * headings_.size() + *column];
  const std::string_view cell = std::string_view(cells_).substr(start[0], start[1] - start[0]);
  const bool marked = cell.size() > 1 && cell[0] == '\'' && kFormulaStarts.find(cell[1]) != std::string::npos;
  return cell.substr(marked ? 1 : 0);
}

bool CsvTable::is_missing(size_t row, Column column) const {
  const std::string_view cell = text(row, column);
  return cell.empty() || cell == "-" || (cell.size() <= 4 && column_key(cell) == "na");
}

// For a cell such as 1,234 or 1.234, which is a number with either mark. Its column is asked before the
// table, because a spreadsheet leaves alone the columns that it took for text.
std::optional<char> CsvTable::decimal_mark(size_t row, size_t column) const {
  const std::string_view cell = text(row, column);
  const char own = cell.find(',') == std::string_view::npos ? '.' : ',';
  const auto only_mark = [](const MarkVotes& votes) {
    return (votes.point > 0) == (votes.comma > 0) ? '\0' : votes.point > 0 ? '.' : ',';
  };
  if (const char mark = only_mark(votes_[column])) return mark;
  const bool column_is_mixed = votes_[column].point > 0;
  if (!column_is_mixed) {
    const auto [point, comma] = table_votes_;
    if (own == '.' && point >= comma) return '.';
    if (own == ',' && (comma > point || (delimiter_ == ';' && point == 0))) return ',';
    if (const char mark = only_mark(table_votes_); mark != '\0' && (mark == ',') == (delimiter_ == ';'))
      return mark;
  }
  return std::nullopt;
}

std::optional<double> CsvTable::number(size_t row, Column column) const {
  if (is_missing(row, column)) return std::nullopt;
  const std::string_view cell = text(row, column);
  const std::optional<double> with_point = parse_written_number(cell, '.');
  const std::optional<double> with_comma = parse_written_number(cell, ',');
  if (!with_point && !with_comma)
    fail_in(row, fmt::format("{} must be a number without a unit, but is '{}'", headings_[*column], cell));
  if (!with_point || !with_comma || with_point == with_comma) return with_point ? with_point : with_comma;
  const std::optional<char> mark = decimal_mark(row, *column);
  if (!mark)
    fail_in(row,
            fmt::format("the '{}' of '{}' in the column '{}' could be a decimal mark or group thousands; "
                        "save the table with decimal points and without grouping",
                        cell[cell.find_first_of(".,")], cell, headings_[*column]));
  return mark == '.' ? with_point : with_comma;
}

std::string CsvTable::plain_text(size_t row, Column column) const {
  const std::string_view cell = text(row, column);
  if (!parse_written_number(cell, ',')) return plain_number(cell, '.');
  if (!parse_written_number(cell, '.')) return plain_number(cell, ',');
  return plain_number(cell, decimal_mark(row, *column).value_or('.'));
}

std::optional<int64_t> CsvTable::whole_number(size_t row, Column column) const {
  const std::optional<double> value = number(row, column);
  if (!value) return std::nullopt;
  if (*value != std::floor(*value) || std::abs(*value) > 0x1p53)
    fail_in(row,
            fmt::format("{} must be a whole number, but is '{}'", headings_[*column], text(row, column)));
  return static_cast<int64_t>(*value);
}

void CsvTable::fail_in(size_t row, const std::string& message) const {
  InputError error(message, {line(row), 1});
  error.attach(path_, text_);
  throw error;
}

}  // namespace ptolab
