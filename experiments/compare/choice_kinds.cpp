#include "experiments/compare/choice_kinds.h"

#include <algorithm>
#include <array>

namespace ptolab {

std::string kind_of_choice(std::string_view name) {
  constexpr std::array<std::string_view, 7> kTileSizes{"rows",   "cols",    "tile_m", "tile_n",
                                                       "tile_k", "panel_k", "split_k"};
  // A size of the problem may be called as a tile's is.
  if (name.starts_with("arg.")) return std::string(name);
  const std::string_view knob = name.substr(name.rfind('.') + 1);
  if (std::ranges::count(kTileSizes, knob) > 0) return "tiling";
  return std::string(knob == "blocks" ? "cores" : name.starts_with("chip_set.") ? name : knob);
}

std::map<std::string, KnobSettings> by_kind(const KnobSettings& choices) {
  std::map<std::string, KnobSettings> kinds;
  for (const auto& [name, value] : choices) kinds[kind_of_choice(name)][name] = value;
  return kinds;
}

}  // namespace ptolab
