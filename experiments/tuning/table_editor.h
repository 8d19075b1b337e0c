#pragma once

#include "support/csv_table.h"

namespace ptolab {

/// Changes some cells of a table that people also keep notes in. All other lines stay byte for byte.
class TableEditor {
 public:
  /// By heading, each ready to be written: a number, or from csv_quoted.
  using Fields = std::vector<std::pair<std::string, std::string>>;

  /// `table` was found in `text`, and must outlive this.
  TableEditor(const CsvTable& table, std::string_view text);

  /// A column that the table lacks is added at its right.
  void change_row(size_t row, const Fields& fields);
  void add_row(const Fields& fields);
  std::string text() const;

 private:
  std::string line_with(std::vector<std::string> cells, const Fields& fields);

  const CsvTable& table_;
  std::vector<std::string> lines_;    ///< Without their endings,
  std::vector<std::string> endings_;  ///< which are here.
  size_t header_ = 0;
  char delimiter_ = ',';
  std::vector<std::string> keys_;  ///< The column_key of each heading.
  std::vector<std::string> added_;
};

}  // namespace ptolab
