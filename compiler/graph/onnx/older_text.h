#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/error.h"

namespace ptolab::graphs {

/// ONNX text as libonnx 1.12 can parse it, line for line, with what that version cannot express beside it.
struct OlderText {
  /// A literal of a float type is written as one of strings, whose first is kFloatLiteral plus the type's
  /// name. An attribute that is not finite is written as a string: kFloatLiteral plus its value.
  static constexpr std::string_view kFloatLiteral = "literal of ";

  struct Node {
    Location location;
    std::string label;
    std::string overload;
  };

  std::string text;
  std::map<std::string, std::string> names;  ///< What each stand-in for a quoted name stands for.
  std::vector<Node> nodes;                   ///< Of the main graph, then of each function.
};

/// Takes out what later versions of ONNX print: quoted names, node labels and overloads, types of attributes,
/// empty lists, and 16-bit or non-finite floats. Refuses what would crash that parser or make it misread.
OlderText to_older_text(std::string_view text, int nesting_limit);

}  // namespace ptolab::graphs
