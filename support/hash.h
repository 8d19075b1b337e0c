#pragma once

#include <string>
#include <string_view>

namespace ptolab {

/// XXH3's 128 bits, as 32 hexadecimal digits. It tells contents apart, and does not resist forgery.
std::string hash_of(std::string_view bytes);

}  // namespace ptolab
