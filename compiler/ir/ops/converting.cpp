// Conversions to another element type.
#include "compiler/ir/ops/converting.h"

namespace ptolab::ops {
namespace {

using enum Element;

// TCvt.hpp: these wrap by way of i32. Whole repeats go row by row, and the ends of the rows together.
ScratchUse conversion_scratch(const TileOp& op, const TileRef& source, const TileRef& destination) {
  constexpr int64_t kLanes = kRepeatBytes / 4;
  constexpr int64_t kMostRepeats = 255;
  constexpr std::string_view kSource = "npu/a2a3/TCvt.hpp:1164";
  if (saturates(*op.op)) return {};
  const int64_t cols = destination.cols;
  const int64_t first_lanes = std::min(cols, kLanes);
  if (source.element == F16 && destination.element == I16)
    return {round_up(4 * first_lanes, kBlockBytes), 0, kSource};
  if (source.element == F16 && destination.element == I8)
    return {kRepeatBytes / 2 + round_up(2 * first_lanes, kBlockBytes), 0, kSource};
  if (source.element != F32 || destination.element != I16) return {};
  const int64_t ends = (std::min<int64_t>(destination.rows, kMostRepeats) - 1) * 4 * source.leading +
                       round_up(cols % kLanes * 4, kBlockBytes);
  return {std::max(std::min(cols / kLanes, kMostRepeats) * kRepeatBytes, cols % kLanes == 0 ? 0 : ends), 0,
          kSource};
}

bool narrows_to_integers(const TileOp& op) {
  return is_float(op["a"].element()) && !is_float(op["d"].element()) && size_of(op["d"].element()) <= 2;
}

/// The modes are spelled out wherever they matter, since the library's defaults differ from ours, and between
/// its back ends.
std::vector<std::string> conversion_modes(const TileOp& op) {
  const Element from = op["a"].element();
  const Element to = op["d"].element();
  std::vector<std::string> modes{fmt::format("RoundMode::CAST_{}", kRoundings[rounding_of(op)])};
  const bool may_overflow =
      !is_float(to) || (to != F32 && (is_float(from) || size_of(from) > 2 || from == U16));
  if (saturates(*op.op) || (is_float(from) && !is_float(to) && size_of(to) >= 4))
    modes.emplace_back("SaturationMode::ON");
  else if (may_overflow)
    modes.emplace_back("SaturationMode::OFF");
  return modes;
}

}  // namespace

Family converting_ops() {
  return {
      {.name = "pto.tcvt",
       .cpp = "TCVT",
       .operands = {reads("a", InPlace::Allowed), kScratch, writes("d")},
       .attributes = {inside_ins(choice("rmode", {"NONE", "RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", "ODD",
                                                  "CAST_NONE", "CAST_RINT", "CAST_ROUND", "CAST_FLOOR",
                                                  "CAST_CEIL", "CAST_TRUNC", "CAST_ODD"})),
                      inside_ins(choice("satmode", {"ON", "OFF"})),
                      inside_ins(choice("sat_mode", {"ON", "OFF"}))},
       .touch =
           [](TileOp& op) {
             const TouchedSide own = op["a"].touched.cols;
             like_destination(op);
             // A pair holds two of the other tile's columns.
             if (is_pair(op["a"].element()) != is_pair(op["d"].element())) op["a"].touched.cols = own;
           },
       .cost = CostClass::Convert,
       .a2a3 = {.type_rules = conversion_rules,
                .scratch = conversion_scratch,
                .hidden_scratch = narrows_to_integers},
       .a5 = {.type_rules = conversion_rules},
       .modes = conversion_modes,
       // Without scratch, the library would not wrap by way of i32.
       .default_scratch =
           [](const TileOp&, const TileType&, ScratchUse use) {
             return use.bytes == 0 ? std::nullopt : std::optional(plain_tile(I32, 1, use.bytes / 4));
           }},
  };
}

}  // namespace ptolab::ops

namespace ptolab {

Rounding ops::stated_rounding(const TileOp& conversion) {
  std::string_view mode = conversion.op->attributes.word("rmode");
  if (mode.starts_with("CAST_")) mode.remove_prefix(5);  // As C++ spells it.
  // The library's own choice (TCvt.hpp), which cuts a float off on its way to an integer.
  if (mode == "NONE" && is_float(conversion["a"].element()) && !is_float(conversion["d"].element()))
    return Rounding::Truncate;
  return ops::kRoundings.find(mode).value_or(Rounding::NearestEven);
}

Rounding rounding_of(const TileOp& conversion) {
  using enum Element;
  const Element to = conversion["d"].element();
  // These have one instruction each.
  if (to == HiF8) return Rounding::NearestAway;
  if (to == F8E4M3 || to == F8E5M2 ||
      (conversion.arch == Arch::A2A3 && conversion["a"].element() == I32 && to == F16))
    return Rounding::NearestEven;
  return ops::stated_rounding(conversion);
}

bool saturates(const Op& conversion) {
  return conversion.attributes.word("satmode") == "ON" || conversion.attributes.word("sat_mode") == "ON";
}

}  // namespace ptolab
