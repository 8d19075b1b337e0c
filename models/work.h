#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "models/operand.h"

namespace ptolab {

/// The instruction sequence that a tile op expands to. d is the destination; a, b, v are sources.
enum class CostClass : uint8_t {
  None,          ///< Takes no time on its pipe.
  Move,          ///< A copy: GM to d, a to GM, or a to d. It runs on V if both tiles are in UB.
  Matmul,        ///< d (+)= a x b. The sources are a, b, then the accumulator or bias if there is one.
  Unary,         ///< d = f(a)
  Binary,        ///< d = f(a, b)
  WithScalar,    ///< d = f(a, s)
  Fill,          ///< d = s
  Convert,       ///< d = a, in another element type
  RowBroadcast,  ///< d[i,j] = f(a[i,j], v[i])
  ColBroadcast,  ///< d[i,j] = f(a[i,j], v[j])
  RowExpand,     ///< d[i,j] = v[i]
  ColExpand,     ///< d[i,j] = v[j]
  RowReduce,     ///< d[i] = f over row i of a
  ColReduce,     ///< d[j] = f over column j of a
  Gather,        ///< d = a[b], element by element
  Transpose,
  FillPad,  ///< Copy a, and fill the rest of d.
  Concat,
  Iota,          ///< d[j] = s + j, on S or on V
  Select,        ///< d = mask ? a : b. The sources are mask, a, b.
  ScalarAccess,  ///< S reads or writes one element, in UB or GM.
  ElementLoop,   ///< S goes through the elements of d one by one.
  Sort,          ///< Each run of 32 elements of a is sorted.
  Merge,         ///< Sorted runs are merged into d.
  Scatter,       ///< d[b] = a, element by element
};

/// The f above, as far as its cost goes. `Add` stands for every other one-step operation too.
enum class Arithmetic : uint8_t {
  Add,
  Mul,
  Max,
  Div,
  Exp,
  Log,
  Sqrt,
  Rsqrt,
  ExpOfDifference,
  // The library builds the rest from several instructions, at least on A2/A3.
  Bitwise,  ///< `and` or `or` with a scalar.
  Xor,
  Shift,  ///< By a tile of counts.
  Prelu,
  Fmod,
  Remainder,
  Power,
  Place,  ///< Of the largest or the smallest element.
};

enum class GlobalUse : uint8_t { None, Read, Write, AtomicAdd };

/// On a multiply or a copy out of L0C: unit-flag mode 2 (`Partial`) or 3 (`Final`).
enum class UnitFlag : uint8_t { Off, Partial, Final };

/// An op's part in a vector function that several ops share. It is all zero for an op on its own.
struct FusedPart {
  /// The whole function, for each register of data: its instructions by `Arithmetic`, and its accesses to UB.
  std::array<uint8_t, static_cast<size_t>(Arithmetic::ExpOfDifference)> instructions{};
  uint8_t loads = 0;
  uint8_t stores = 0;
  bool continues = false;  ///< It is not the function's first op.
  bool depends = false;    ///< It lies on the function's longest chain of dependent ops, after the first.
};

/// What the library's templates can see of a call, and choose their instructions by.
struct CallForm {
  bool dynamic_rows = false;  ///< Some tile's type leaves its valid rows to run time.
  bool dynamic_cols = false;
  bool has_offsets = false;  ///< The call names a place within a tile, as `textract` does.
};

/// What one tile instruction does, as far as hardware is concerned. An absent tile is empty().
struct Work {
  CostClass cost_class = CostClass::None;
  Arithmetic arithmetic = Arithmetic::Add;
  GlobalUse global_use = GlobalUse::None;
  UnitFlag unit_flag = UnitFlag::Off;
  bool l2_bypass = false;
  /// For a scalar load from GM: its kind of core, and whether it can start while the one before is under way.
  CoreKind scalar_core = CoreKind::Vector;
  bool overlaps = false;
  uint8_t source_count = 0;
  uint8_t steps = 1;  ///< How many times the sequence runs, each time on the result of the last.
  TileRef destination;
  std::array<TileRef, 3> sources;
  TileRef scratch;
  GlobalRef global;  ///< Meaningful unless `global_use` is None.
  CallForm form;
  FusedPart fused;
};

/// Whether the op touches nothing, as when its valid shape is 0 x 0.
inline bool is_idle(const Work& work) {
  if (work.cost_class == CostClass::None) return true;
  if (work.global_use != GlobalUse::None) return work.global.bytes() <= 0;
  return work.destination.empty() && (work.source_count == 0 || work.sources[0].empty());
}

}  // namespace ptolab
