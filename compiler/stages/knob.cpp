#include "compiler/stages/knob.h"

namespace ptolab {

std::string to_string(const KnobSettings& settings) {
  std::string text;
  for (const auto& [knob, value] : settings)
    text.append(text.empty() ? "" : " ").append(knob).append("=").append(value);
  return text;
}

}  // namespace ptolab
