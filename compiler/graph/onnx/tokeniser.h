// The words of ONNX text.
#pragma once

#include <cstdint>
#include <optional>

#include "support/error.h"
#include "support/number_in.h"

namespace ptolab::graphs {

struct OnnxToken {
  enum Kind : uint8_t { Name, Number, Quoted, Mark, End };
  Kind kind = End;
  std::string text;  ///< Without quotes and escapes.
  Location location;

  /// Whether it is one of these marks.
  bool is(std::string_view marks) const {
    return kind == Mark && marks.find(text[0]) != std::string_view::npos;
  }
  bool is_name() const { return kind == Name || kind == Quoted; }
};

class OnnxTokeniser {
 public:
  explicit OnnxTokeniser(std::string_view text) : text_(text) {}

  /// Skips spaces and comments. The end has the place of the last token.
  OnnxToken next();

 private:
  char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  char take();
  std::string rest_of_string();

  std::string_view text_;
  size_t at_ = 0;
  Location here_{1, 1};
  Location token_start_{1, 1};
};

}  // namespace ptolab::graphs
