#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ptolab::validation {

struct CsvRecord {
  int line = 0;  ///< On which it ends.
  std::vector<std::string> fields;
};

/// The records of `text` that have a field with something in it, with fields trimmed.
std::vector<CsvRecord> parse_csv(std::string_view text, char delimiter);

}  // namespace ptolab::validation
