// Numbers as people and spreadsheets write them: 1234.5, 1.234,5, 1 234,5, 1,2345E+03.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ptolab {

/// The finite value of `text` if `decimal_mark` ('.' or ',') is its decimal mark. The other mark, a space or
/// an apostrophe may group the digits before it in threes.
std::optional<double> parse_written_number(std::string_view text, char decimal_mark);

/// One spelling for equal numbers: 1024 for 1,024 and 1.024e3. Other text stays as it is.
std::string plain_number(std::string_view text, char decimal_mark = '.');

}  // namespace ptolab
