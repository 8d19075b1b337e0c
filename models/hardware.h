// The vocabulary of an AI core: architectures, core types, pipes, memories and element types.
#pragma once

#include <cstdint>

#include "support/enum_array.h"

namespace ptolab {

enum class Arch : uint8_t { A2A3, A5 };
inline constexpr EnumNames<Arch, 2> kArchNames{{{"a2a3", "a5"}}};

enum class CoreKind : uint8_t { Cube, Vector };
inline constexpr EnumNames<CoreKind, 2> kCoreKindNames{{{"cube", "vector"}}};
constexpr CoreKind other_than(CoreKind core) {
  return core == CoreKind::Cube ? CoreKind::Vector : CoreKind::Cube;
}
/// A mixed block is one cube core and this many vector cores.
inline constexpr int kVectorCoresPerBlock = 2;

/// `All` names no queue: it is the operand of a full barrier.
enum class Pipe : uint8_t { S, V, M, MTE1, MTE2, MTE3, FIX, All };
inline constexpr int kPipeCount = 7;
inline constexpr std::array<Pipe, kPipeCount> kPipes{Pipe::S,    Pipe::V,    Pipe::M,  Pipe::MTE1,
                                                     Pipe::MTE2, Pipe::MTE3, Pipe::FIX};
inline constexpr EnumNames<Pipe, 8> kPipeNames{{{"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX", "ALL"}}};
template <class T>
using PerPipe = EnumArray<Pipe, T, kPipeCount>;

/// Flag ids that the instruction set can name for one pair of pipes.
inline constexpr int kEventIds = 8;
/// The buffer tokens of one core of A5.
inline constexpr int kBufferTokens = 32;

constexpr bool has_pipe(CoreKind core, Pipe pipe) {
  if (pipe == Pipe::V) return core == CoreKind::Vector;
  return core == CoreKind::Cube || (pipe != Pipe::M && pipe != Pipe::MTE1 && pipe != Pipe::FIX);
}

/// Whether the core has flags from one pipe to the other, by the vendor's table for A2/A3.
constexpr bool has_flags(CoreKind core, Pipe from, Pipe to) {
  if (from == to || !has_pipe(core, from) || !has_pipe(core, to)) return false;
  if (core == CoreKind::Vector) return true;
  const auto involves = [&](Pipe pipe) { return from == pipe || to == pipe; };
  return !involves(Pipe::S) && !(involves(Pipe::M) && involves(Pipe::MTE3));
}

/// The on-chip memories. A5 has the last two, for the scales of MX products.
enum class Space : uint8_t { UB, L1, L0A, L0B, L0C, Bias, Scaling, LeftScale, RightScale };
inline constexpr int kSpaceCount = 9;
inline constexpr std::array<Space, kSpaceCount> kSpaces{Space::UB,      Space::L1,        Space::L0A,
                                                        Space::L0B,     Space::L0C,       Space::Bias,
                                                        Space::Scaling, Space::LeftScale, Space::RightScale};
inline constexpr EnumNames<Space, kSpaceCount> kSpaceNames{
    {{"UB", "L1", "L0A", "L0B", "L0C", "the bias table", "the fixpipe buffer", "L0A's scales",
      "L0B's scales"}}};
template <class T>
using PerSpace = EnumArray<Space, T, kSpaceCount>;

constexpr bool holds_scales(Space space) { return space >= Space::LeftScale; }
/// The scales of a tile in L0A or L0B lie at its address divided by this.
inline constexpr int kScaleAddressRatio = 16;

constexpr CoreKind owner_of(Space space) { return space == Space::UB ? CoreKind::Vector : CoreKind::Cube; }

// clang-format off
enum class Element : uint8_t {
  I1, I8, I16, I32, I64, U8, U16, U32, U64, Index, F16, BF16, F32,
  // A5's floats of one byte. The last two are pairs of 4-bit numbers.
  F8E4M3, F8E5M2, HiF8, F8E8M0, F4E2M1x2, F4E1M2x2,
};
// clang-format on
inline constexpr int kElementCount = 19;
inline constexpr EnumNames<Element, kElementCount> kElementNames{
    {{"i1", "i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64", "index", "f16", "bf16", "f32",
      "f8E4M3FN", "f8E5M2", "!pto.hif8", "!pto.f8E8M0", "!pto.f4E2M1x2", "!pto.f4E1M2x2"}}};

constexpr int size_of(Element element) {
  constexpr EnumArray<Element, int, kElementCount> kSizes{
      {1, 1, 2, 4, 8, 1, 2, 4, 8, 8, 2, 2, 4, 1, 1, 1, 1, 1, 1}};
  return kSizes[element];
}
constexpr bool is_small_float(Element element) { return element >= Element::F8E4M3; }
constexpr bool is_pair(Element element) { return element >= Element::F4E2M1x2; }
constexpr bool is_float(Element element) { return element >= Element::F16; }
constexpr bool is_unsigned(Element element) { return element >= Element::U8 && element <= Element::U64; }

}  // namespace ptolab
