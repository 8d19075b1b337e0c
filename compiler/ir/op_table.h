// Everything that the parser, printer, verifier, passes, interpreter and emitter know about an op, one row
// each.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "models/work.h"

namespace ptolab {

// clang-format off
enum class OpCode : uint8_t {
  // Scalars. The integer binary ops come first, up to ShrUI.
  AddI, SubI, MulI, DivSI, DivUI, CeilDivSI, FloorDivSI, RemSI, RemUI, MinSI, MaxSI, MinUI, MaxUI,
  AndI, OrI, XorI, ShlI, ShrSI, ShrUI,
  AddF, SubF, MulF, DivF, MinF, MaxF, NegF, CmpI, Cast, CastUnsigned, Select, Constant,
  BlockIndex, BlockCount, SubblockIndex, SubblockCount, DeclareArray, ArrayGet, ArraySet,
  // Structure
  For, If, Yield, Return, Call, CubeSection, VectorSection,
  // Views and handles
  AddPointer, MakeView, ViewDimension, Partition, AllocTile, DeclareTile, Assign, AllocMultiTile, Slot,
  Subview, Reinterpret, SetValidShape, GetValidShape,
  // Synchronisation
  SetFlag, WaitFlag, Barrier, CrossSet, CrossWait, GridBarrier, NoEffect,
  // FIFO set-up
  ReserveBuffer, ImportBuffer, InitializeFifo, LoweredFifo,
  // Everything from here on runs on a pipe.
  Push, Pop, Free, LoadScalar, StoreScalar, Tile,
};

/// Which elements of each operand a tile op touches, and which value function computes it.
enum class Form : uint8_t {
  None, Load, Store, Move, Extract, Insert, Elementwise, Fill, Convert, RowBroadcast, ColBroadcast,
  RowExpand, ColExpand, RowReduce, ColReduce, Matmul, MatmulAccumulate, MatmulBias, Gather, Transpose,
  FillPad, Concat, Iota, Compare, Select, GetElement, SetElement, Print,
};

/// The function of an elementwise, broadcasting or reducing op.
enum class Formula : uint8_t {
  None, Add, Sub, Mul, Div, Max, Min, ExpOfDifference, And, Or, Axpy, LeakyRelu,
  Abs, Neg, Relu, Exp, Log, Sqrt, Rsqrt, Recip, Not,
};
// clang-format on

/// The element types that an op takes.
enum class Accepts : uint8_t { Any, Numbers, Floats, Integers };

struct TileOpInfo {
  Form form = Form::None;
  Formula formula = Formula::None;
  uint8_t sources = 0;  ///< Tiles that it reads. One more in `ins` is scratch, where that is allowed.
  uint8_t scalars = 0;
  bool scratch = false;
  uint8_t in_place = 0;  ///< Bit i: the destination may be exactly source i.
  Accepts accepts = Accepts::Any;
  CostClass cost_class = CostClass::None;
};

struct OpDef {
  std::string_view name;
  OpCode code;
  /// What follows the name, as words that the parser and the printer both walk:
  ///   %  an operand       %*  a list of them     tN  the type of operand N     r  a result's type
  ///   =N a result of operand N's type            =TYPE  a result of a fixed type
  ///   pipe, event, predicate, class  an immediate            {}  the attributes
  ///   typed*  a list of `% : type`     shape?  an optional `(%, %)`     window  `-> r`, or an inferred type
  /// Anything else stands for itself, and a trailing ? makes it optional. Empty if the op has its own code.
  std::string_view syntax;
  /// The operands' kinds, for the verifier: integer, float, scalar, pointer, view, window, tile,
  /// multi-tile, array, queue (a FIFO), by first letter. A trailing * repeats the last. Empty for none or for
  /// own code.
  std::string_view operands;
  TileOpInfo tile;
  /// In C++: the library function of a tile op, or the expression of a scalar op, in which {a}, {b} and {c}
  /// are the operands and {ua} and {ub} the same as unsigned numbers. Empty if the emitter has its own code.
  std::string_view cpp;
};

std::span<const OpDef> op_table();
/// Null if the op is unsupported.
const OpDef* find_op(std::string_view name);
/// The row of an op that is known to exist.
const OpDef& op_named(std::string_view name);

}  // namespace ptolab
