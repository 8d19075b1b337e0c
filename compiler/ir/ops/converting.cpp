// Conversions to another element type.
#include "compiler/ir/ops/families.h"

namespace ptolab::ops {
namespace {

using enum Element;

constexpr EnumNames<Rounding, 6> kRoundings{{{"RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", "ODD"}}};

// TCvt.hpp: these wrap by way of i32. Whole repeats go row by row, and the ends of the rows together.
ScratchUse conversion_scratch(const TileOp& op, const TileRef& source, const TileRef& destination) {
  constexpr int64_t kLanes = kRepeatBytes / 4;
  constexpr int64_t kMostRepeats = 255;
  if (saturates(*op.op)) return {};
  const int64_t cols = destination.cols;
  const int64_t first_lanes = std::min(cols, kLanes);
  if (source.element == F16 && destination.element == I16) return {round_up(4 * first_lanes, kBlockBytes)};
  if (source.element == F16 && destination.element == I8)
    return {kRepeatBytes / 2 + round_up(2 * first_lanes, kBlockBytes)};
  if (source.element != F32 || destination.element != I16) return {};
  const int64_t ends = (std::min<int64_t>(destination.rows, kMostRepeats) - 1) * 4 * source.leading +
                       round_up(cols % kLanes * 4, kBlockBytes);
  return {std::max(std::min(cols / kLanes, kMostRepeats) * kRepeatBytes, cols % kLanes == 0 ? 0 : ends)};
}

bool narrows_to_integers(const TileOp& op) {
  return is_float(op["a"].element()) && !is_float(op["d"].element()) && size_of(op["d"].element()) <= 2;
}

/// For any other pair the A2/A3 library compiles, and does nothing (TCvt.hpp, GenCastCall).
bool a2_converts(Element from, Element to) {
  switch (from) {
    case F32: return is_float(to) || to == I16 || to == I32 || to == I64;
    case F16: return to == F32 || to == I32 || to == I16 || to == I8 || to == U8;
    case BF16:
    case I64: return to == F32 || to == I32;
    case I32: return to == F32 || to == F16 || to == I16 || to == I64;
    case I16: return to == F32 || to == F16;
    default: return size_of(from) == 1 && to == F16;
  }
}

void check_conversion(const TileOp& op) {
  const Element from = op["a"].element();
  const Element to = op["d"].element();
  const Rounding rounding = rounding_of(op);
  if (op.arch == Arch::A2A3 && !a2_converts(from, to))
    fail_at(op.op->location, "A2/A3 has no conversion from {} to {}; go through f16 or f32",
            kElementNames[from], kElementNames[to]);
  if ((rounding == Rounding::Odd && (from != F32 || to != F16)) ||
      (rounding != Rounding::NearestEven && op.arch == Arch::A2A3 && from == I32 && to == F16))
    fail_at(op.op->location, "the library ignores the rmode {} from {} to {}", kRoundings[rounding],
            kElementNames[from], kElementNames[to]);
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
       .touch = like_destination,
       .cost = CostClass::Convert,
       .a2a3 = {.scratch = conversion_scratch,
                .hidden_scratch = narrows_to_integers,
                .check_call = check_conversion},
       .a5 = {.check_call = check_conversion},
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

Rounding rounding_of(const TileOp& conversion) {
  std::string_view mode = conversion.op->attributes.word("rmode");
  if (mode.starts_with("CAST_")) mode.remove_prefix(5);  // As C++ spells it.
  // The library's own choice (TCvt.hpp), which cuts a float off on its way to an integer.
  if (mode == "NONE" && is_float(conversion["a"].element()) && !is_float(conversion["d"].element()))
    return Rounding::Truncate;
  return ops::kRoundings.find(mode).value_or(Rounding::NearestEven);
}

bool saturates(const Op& conversion) {
  return conversion.attributes.word("satmode") == "ON" || conversion.attributes.word("sat_mode") == "ON";
}

}  // namespace ptolab
