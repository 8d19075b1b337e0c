#include "experiments/validate/csv_records.h"

#include <csv.h>

#include <algorithm>
#include <memory>

#include "support/error.h"

namespace ptolab::validation {
namespace {

struct Collector {
  std::vector<CsvRecord> records;
  CsvRecord current{1, {}};

  static void end_field(void* text, size_t size, void* self) {
    std::string field(static_cast<const char*>(text), size);
    for (size_t at = 0; (at = field.find("\u00a0", at)) != std::string::npos;) field.erase(at, 1)[at] = ' ';
    field.erase(field.find_last_not_of(" \t") + 1);
    field.erase(0, field.find_first_not_of(" \t"));
    static_cast<Collector*>(self)->current.fields.push_back(std::move(field));
  }

  static void end_record(int, void* self) {
    auto& [records, current] = *static_cast<Collector*>(self);
    if (!std::ranges::all_of(current.fields, &std::string::empty)) records.push_back(current);
    current.fields.clear();
  }
};

}  // namespace

std::vector<CsvRecord> parse_csv(std::string_view text, char delimiter) {
  csv_parser parser;
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_APPEND_NULL);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> release(&parser, csv_free);
  csv_set_delim(&parser, delimiter);
  csv_set_space_func(&parser, [](unsigned char c) { return c == ' ' ? 1 : 0; });

  // Line by line, since the library counts none.
  Collector collector;
  for (int& line = collector.current.line; !text.empty(); ++line) {
    size_t length = std::min(text.find_first_of("\r\n"), text.size() - 1) + 1;
    if (text.substr(length - 1).starts_with("\r\n")) ++length;
    if (csv_parse(&parser, text.data(), length, Collector::end_field, Collector::end_record, &collector) !=
        length)
      fail_at({line, 1},
              "a quotation mark is out of place; quote the whole field and double those inside it");
    text.remove_prefix(length);
    if (text.empty() && csv_fini(&parser, Collector::end_field, Collector::end_record, &collector) != 0)
      fail_at({line, 1}, "the file ends inside a quoted field");
  }
  return std::move(collector.records);
}

}  // namespace ptolab::validation
