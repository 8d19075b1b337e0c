#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ptolab {

/// On a store: no other execution of a store so marked touches its bytes, so they need no order among
/// themselves. Likewise on the loads that fill a boxed tile one line at a time.
inline constexpr std::string_view kApartAttribute = "ptolab.apart";
inline constexpr std::string_view kBypassAttribute = "ptolab.l2_bypass";
/// On an elementwise op: it shares one vector function with the op before it.
inline constexpr std::string_view kFusedAttribute = "ptolab.fused";
/// On an `arith.minsi` of an index and the last place of its axis: the index should lie from 0 to that place.
inline constexpr std::string_view kIndexAttribute = "ptolab.index";
/// Beside it: the one index that may lie outside, as a loss's `ignore_index` does.
inline constexpr std::string_view kIgnoredIndexAttribute = "ptolab.ignored";
/// On an allocation: buffers with equal `kRotation` and different `kSlot` must not share bytes.
inline constexpr std::string_view kRotation = "ptolab.rotation";
inline constexpr std::string_view kSlot = "ptolab.slot";

enum class AttributeKind : uint8_t { Choice, Flag, Integer, Text };

struct AttributeDef {
  std::string_view name;
  AttributeKind kind = AttributeKind::Choice;
  std::vector<std::string_view> values;  ///< Of a choice. Without any, the attribute is unsupported.
  /// Values that ptoas knows and that we cannot carry out.
  std::vector<std::string_view> unsupported;
  bool changes_nothing = false;
  bool inside_ins = false;  ///< ptoas wants it within `ins(...)`, after the operands.
  /// And there outside the braces: a flag as a keyword before them, and a choice as a string after the types.
  bool stands_alone = false;
};

}  // namespace ptolab
