// A table of several problems or chips, read back for its page.
#pragma once

#include <optional>
#include <string>

namespace ptolab {

/// As JSON with `columns` and `table`, a list of rows of numbers, text and nulls. Nothing if the file is not
/// a sweep's, and has no `time_us` for several chips or files either.
std::optional<std::string> sweep_table_json(const std::string& path, const std::string& text);

}  // namespace ptolab
