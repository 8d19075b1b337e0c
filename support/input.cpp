#include "support/input.h"

#include "support/error.h"
#include "support/files.h"

namespace ptolab {

std::string Input::bytes(int64_t max_bytes, std::string_view limit_name) const {
  if (!contents) return read_file(path, max_bytes, limit_name);
  if (std::ssize(*contents) > max_bytes) fail("{} is larger than {} bytes ({})", path, max_bytes, limit_name);
  return *contents;
}

std::string Input::text(int64_t max_bytes, std::string_view limit_name) const {
  return contents ? bytes(max_bytes, limit_name) : read_text_file(path, max_bytes, limit_name);
}

}  // namespace ptolab
