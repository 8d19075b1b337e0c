#include "experiments/validate/csv_records.h"

#include "support/csv_table.h"

namespace ptolab::validation {

std::vector<CsvRecord> parse_csv(std::string_view text, char delimiter) {
  std::vector<CsvRecord> records;
  for_each_csv_record(text, delimiter, [&](int line, std::span<const std::string> fields) {
    records.push_back({line, {fields.begin(), fields.end()}});
  });
  return records;
}

}  // namespace ptolab::validation
