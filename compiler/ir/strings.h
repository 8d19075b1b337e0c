// Strings and symbols as `.pto` spells them.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ptolab {

/// A string literal that holds any bytes, on one line.
std::string string_literal(std::string_view bytes);
/// The bytes of a string literal. Throws InputError if `literal` is none.
std::string bytes_of_literal(std::string_view literal);

/// The name of a function whose symbol has these bytes. What a string must escape stays escaped, so a name is
/// safe to print.
std::string symbol_name(std::string_view bytes);
/// `@name`, or `@"name"` if it is no identifier.
std::string symbol_text(std::string_view name);
/// The text of an attribute that refers to the function, from which Attributes::word takes `name`.
std::string symbol_attribute(std::string_view name);

/// "a, b or c", for a message.
std::string alternatives(std::span<const std::string_view> words);

}  // namespace ptolab
