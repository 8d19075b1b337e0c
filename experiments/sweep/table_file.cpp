#include "experiments/sweep/table_file.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>

#include "support/csv_table.h"
#include "support/json_input.h"
#include "support/number_in.h"

namespace ptolab {

std::optional<std::string> sweep_table_json(const std::string& path, const std::string& text) {
  const std::optional<CsvTable> table = CsvTable::find(
      path, text, [](const CsvTable& header) { return header.column({"time_us"}).has_value(); });
  if (!table) return std::nullopt;
  const auto varies = [&](CsvTable::Column column) {
    for (size_t row = 1; row < table->size(); ++row)
      if (table->text(row, column) != table->text(0, column)) return true;
    return false;
  };
  // The files of one tuning are its rivals.
  const bool has_problems = !table->column({"rank"}) && varies(table->column({"file"}));
  if (!(table->column({"point"}) && table->column({"status"})) && !varies(table->column({"chip"})) &&
      !has_problems)
    return std::nullopt;

  constexpr std::array kNames{"file", "kernel", "chip", "extends", "record_hash"};
  const CsvTable::Column times = table->column({"time_us"}), version = table->column({"format_version"});
  nlohmann::json rows = nlohmann::json::array();
  std::vector<std::string> headings = table->headings();
  // Headings that were restyled, as in "Time Us", get our spelling back.
  if (headings[times.value()] != "time_us")
    for (std::string& heading : headings)
      heading = boost::replace_all_copy(boost::to_lower_copy(heading), " ", "_");
  headings[times.value()] = "time_us";
  for (size_t row = 0; row < table->size(); ++row) {
    if (const int64_t stated = table->whole_number(row, version).value_or(1); stated != 1)
      table->fail_in(row, fmt::format("this table has version {}, but this ptolab reads version 1", stated));
    nlohmann::json& cells = rows.emplace_back(nlohmann::json::array());
    for (size_t column = 0; column < headings.size(); ++column) {
      const std::optional<double> number = column == times ? table->number(row, column)
                                           : std::ranges::count(kNames, headings[column]) > 0
                                               ? std::nullopt
                                               : number_in<double>(table->plain_text(row, column));
      if (number)
        cells.push_back(*number);
      else
        table->is_missing(row, column) ? cells.push_back(nullptr) : cells.push_back(table->text(row, column));
    }
  }
  return json_text_of({{"columns", headings}, {"table", rows}});
}

}  // namespace ptolab
