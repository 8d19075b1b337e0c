#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace ptolab {

/// A file, or contents that the caller holds. Then `path` is only their name, whose ending tells the format.
struct Input {
  Input(std::string name = {}, std::optional<std::string> held = {})
      : path(std::move(name)), contents(std::move(held)) {}

  /// As read_file and read_text_file.
  std::string bytes(int64_t max_bytes, std::string_view limit_name) const;
  std::string text(int64_t max_bytes, std::string_view limit_name) const;

  std::string path;
  std::optional<std::string> contents;
  std::shared_ptr<const Input> other_half;  ///< Of a mixed kernel that is written as two C++ files.
};

}  // namespace ptolab
