#include "experiments/tuning/table_editor.h"

#include <fmt/format.h>

#include <algorithm>

namespace ptolab {
namespace {

std::vector<std::string> fields_of(std::string_view record, char delimiter) {
  std::vector<std::string> fields;
  try {
    for_each_csv_record(record, delimiter, [&](int, auto all) { fields.assign(all.begin(), all.end()); });
  } catch (const InputError&) {
    return {};  // A title, a header under another delimiter, or the end of a longer record.
  }
  return fields;
}

/// Unlike csv_quoted, this leaves the user's own formulas as they are.
std::string requoted(const std::string& cell, char delimiter) {
  if (cell.find_first_of({'"', '\r', '\n', delimiter}) == std::string::npos) return cell;
  std::string field = "\"";
  for (const char c : cell) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

}  // namespace

TableEditor::TableEditor(const CsvTable& table, std::string_view text) : table_(table) {
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines_.emplace_back(text.substr(0, end));
    endings_.emplace_back(text.substr(end, text.substr(end).starts_with("\r\n") ? 2 : 1));
    text.remove_prefix(end + endings_.back().size());
  }
  if (endings_.back().empty()) endings_.back() = lines_.size() > 1 ? endings_[0] : "\n";
  for (const std::string& heading : table.headings()) keys_.push_back(column_key(heading));
  for (;; ++header_) {
    for (const char delimiter : {',', ';', '\t', '|'}) {
      delimiter_ = delimiter;
      if (fields_of(lines_.at(header_), delimiter) == table.headings()) return;
    }
  }
}

std::string TableEditor::line_with(std::vector<std::string> cells, const Fields& fields) {
  for (const auto& [heading, field] : fields) {
    const size_t column = std::ranges::find(keys_, column_key(heading)) - keys_.begin();
    if (column == keys_.size()) {
      keys_.push_back(column_key(heading));
      lines_[header_] += delimiter_ + heading;
    }
    cells.resize(keys_.size());
    cells[column] = field;
  }
  return fmt::format("{}", fmt::join(cells, std::string(1, delimiter_)));
}

void TableEditor::change_row(size_t row, const Fields& fields) {
  // A row ends on its line, and starts as much earlier as its cells have line breaks.
  const size_t last = table_.line(row) - 1;
  size_t first = last;
  for (size_t column = 0; column < table_.headings().size(); ++column) {
    const std::string_view cell = table_.text(row, column);
    for (size_t at = 0; at < cell.size(); ++at)
      first -= cell[at] == '\n' || (cell[at] == '\r' && !cell.substr(at).starts_with("\r\n")) ? 1 : 0;
  }
  std::string record;
  for (size_t i = first; i < last; ++i)
    record += std::exchange(lines_[i], {}) + std::exchange(endings_[i], {});
  std::vector<std::string> cells = fields_of(record + lines_[last], delimiter_);
  for (std::string& cell : cells) cell = requoted(cell, delimiter_);
  lines_[last] = line_with(std::move(cells), fields);
}

void TableEditor::add_row(const Fields& fields) { added_.push_back(line_with({}, fields)); }

std::string TableEditor::text() const {
  // A closing row of totals is none of the table's, and stays last.
  const size_t last_row = table_.size() == 0 ? header_ : table_.line(table_.size() - 1) - 1;
  std::string text;
  for (size_t i = 0; i < lines_.size(); ++i) {
    text += lines_[i] + endings_[i];
    if (i != last_row) continue;
    for (const std::string& line : added_) text += line + endings_[header_];
  }
  return text;
}

}  // namespace ptolab
