// Tables as programs write them and as spreadsheets save them: any of four delimiters, titles above the
// header, empty rows, other letter case, decimal commas and grouped digits.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace ptolab {

/// Calls `visit(line, fields)` for each record that has something in it. Fields are trimmed.
void for_each_csv_record(std::string_view text, char delimiter,
                         const std::function<void(int, std::span<const std::string>)>& visit,
                         int first_line = 1);

/// Throws InputError, with the line and how to save the file, unless `text` is UTF-8.
void require_utf8(const std::string& path, std::string_view text);

/// Only the letters and digits of a heading, in lower case, so that "Task Duration(us)" and
/// "task_duration_us" are one column.
std::string column_key(std::string_view heading);

/// A field for writing: quoted, and with a mark ahead of anything that a spreadsheet would run as a formula.
std::string csv_quoted(std::string_view text);

class CsvTable {
 public:
  using Column = std::optional<size_t>;  ///< Empty for a column that the table lacks, whose cells are empty.
  /// Is asked about a table that has only its candidate header so far.
  using HeaderTest = std::function<bool(const CsvTable&)>;

  /// The table below the first line that `is_header` accepts, or nothing if there is no such line. `text` is
  /// from read_text_file. Repeated headers and a closing "Total" row are dropped.
  static std::optional<CsvTable> find(std::string path, std::string text, const HeaderTest& is_header);

  const std::string& path() const { return path_; }
  const std::vector<std::string>& headings() const { return headings_; }
  size_t size() const { return lines_.size(); }
  int line(size_t row) const { return lines_[row]; }

  /// The first of `names` that the table has, by column_key. Throws InputError if it has that one twice.
  Column column(std::initializer_list<std::string_view> names) const;

  /// Without the mark that csv_quoted adds.
  std::string_view text(size_t row, Column column) const;
  /// Whether the cell is empty, or says N/A or the like.
  bool is_missing(size_t row, Column column) const;
  /// Nothing for a missing cell. Throws InputError for other text, and for a number such as 1,234 if nothing
  /// in the table shows what its comma means.
  std::optional<double> number(size_t row, Column column) const;
  std::optional<int64_t> whole_number(size_t row, Column column) const;
  /// The cell's text, or its plain_number. Where nothing shows what the comma of 1,234 means, it groups.
  std::string plain_text(size_t row, Column column) const;

  /// Throws InputError with the file, the line and its text.
  [[noreturn]] void fail_in(size_t row, const std::string& message) const;

 private:
  /// How many cells can only be read with each decimal mark.
  struct MarkVotes {
    size_t point = 0, comma = 0;
  };

  void set_headings(std::span<const std::string> fields);
  void read_rows(size_t from, int first_line);
  void count_votes();
  std::optional<char> decimal_mark(size_t row, size_t column) const;

  std::string path_;
  std::string text_;
  char delimiter_ = ',';
  int header_line_ = 0;
  std::vector<std::string> headings_;
  std::vector<std::string> keys_;
  std::vector<int> lines_;  ///< By row.
  /// All cells back to back: a profile can have a million rows of fifty.
  std::string cells_;
  std::vector<size_t> cell_starts_{0};
  std::vector<MarkVotes> votes_;
  MarkVotes table_votes_;
};

}  // namespace ptolab
