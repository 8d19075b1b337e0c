// The definition of an op: all that the parser, printer, verifier, passes, interpreter and emitter know of
// it. Each other file of this folder defines one family of ops.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/ir/ops/attribute_def.h"
#include "compiler/ir/type.h"
#include "models/work.h"

namespace ptolab {

class Call;
class RunningCall;
class TileOp;
struct Function;
struct Op;

// clang-format off
enum class OpCode : uint8_t {
  // Scalars. The integer binary ops come first, up to ShrUI.
  AddI, SubI, MulI, DivSI, DivUI, CeilDivSI, FloorDivSI, RemSI, RemUI, MinSI, MaxSI, MinUI, MaxUI,
  AndI, OrI, XorI, ShlI, ShrSI, ShrUI,
  AddF, SubF, MulF, DivF, MinF, MaxF, MinNumF, MaxNumF, NegF, CmpI, CmpF, Cast, CastUnsigned, CastBits,
  Select, Constant,
  BlockIndex, BlockCount, SubblockIndex, SubblockCount, DeclareArray, ArrayGet, ArraySet,
  // Structure. The parser rewrites each Dissolved op in terms of the others.
  For, If, Yield, Return, Call, CubeSection, VectorSection, While, Dissolved,
  // Views and handles
  AddPointer, CastPointer,
  MakeView, ViewDimension, Partition, AllocTile, DeclareTile, Assign, AllocMultiTile, Slot,
  Subview, Reinterpret, SetValidShape, GetValidShape,
  // Synchronisation. ptoas accepts an Unrunnable op, but no core that we know can run it.
  SetFlag, WaitFlag, GetBuffer, ReleaseBuffer, Unrunnable, Barrier, CrossSet, CrossWait, GridBarrier,
  NoEffect, Trap,
  // FIFO set-up
  ReserveBuffer, ImportBuffer, InitializeFifo, LoweredFifo, SetQuantisation, DeclareView,
  // Everything from here on runs on a pipe.
  Push, Claim, Pop, Free, LoadScalar, StoreScalar, Tile,
};
// clang-format on

enum class OperandRole : uint8_t {
  Source,
  Accumulator,  ///< A source that the op adds to. A2/A3 wants it to be the destination's own storage.
  Destination,
  Window,   ///< In GM. The op's `global_use` says whether it is read or written.
  Scratch,  ///< Optional. It stands in `ins`, but is overwritten.
  Scalar,   ///< Data.
  Offset,   ///< A row and a column, or alone the number of an element in the storage.
};

/// Whether a destination may overlap a source. The passes overlap only `Allowed` ones.
enum class InPlace : uint8_t {
  Never,
  OntoItself,  ///< If each element is copied to its own bytes.
  InStep,      ///< If both start together and have equal rows.
  Allowed,     ///< Likewise, unless the destination's elements are wider.
  Tolerated,   ///< It is unwise, but no source says that it fails.
};

struct OperandDef {
  std::string_view name;
  OperandRole role = OperandRole::Source;
  InPlace in_place = InPlace::Never;
  bool at_offset = false;     ///< The op's offsets lead into this tile.
  bool may_be_empty = false;  ///< The op runs even if this source has no valid element.
  bool is_table = false;      ///< The op may read any of this source, but need not read all of it.
  bool is_updated = false;    ///< The op reads this destination too, or writes this further window.
  bool in_outs = false;       ///< This scalar stands in `outs(...)`.
  /// This destination, the last operand, is not written out: it is the first source, which the op spoils.
  bool repeats_first = false;
};

struct ElementSet {
  std::string_view description = "any type";
  uint64_t bits = ~uint64_t{0};

  constexpr bool contains(Element element) const { return (bits >> static_cast<int>(element) & 1) != 0; }
};

/// One way in which a tile op can run. The first that fits its operands gives the pipe.
struct OpVariant {
  /// Of its sources and destinations, in the order of the syntax. The last stands for all further ones.
  std::vector<Space> spaces;
  Pipe pipe = Pipe::V;
  std::optional<Arch> only_on;
  bool needs_scratch = false;
};

/// How much of its scratch tile a call overwrites.
struct ScratchUse {
  int64_t bytes = 0;
  /// If not 0, it takes `bytes` of each of so many rows. Otherwise they are one run from the tile's start.
  int64_t rows = 0;
  /// Where the library writes them, spelt as a Rule's source.
  std::string_view source = "npu/a2a3";
};

/// The flags that a call itself sets and awaits: those between S and V, perhaps that from MTE2 to S, or any.
enum class LibraryFlags : uint8_t { None, WithV, WithVAndMte2, WithAll };

/// What the PTO library takes and does on one architecture, from include/pto/npu of pto-isa at 3186c381.
struct BackEnd {
  /// The rules on what the operands' types and the attributes say, which hold whether or not the op runs.
  void (*type_rules)(Call&) = nullptr;
  /// Those on valid shapes, addresses, strides and scalars, for each execution.
  void (*value_rules)(RunningCall&) = nullptr;
  ElementSet elements;  ///< Of the first destination: those for which the op has a meaning at all.
  /// `source` and `destination` are what the op touches of the first of each.
  ScratchUse (*scratch)(const TileOp&, const TileRef& source, const TileRef& destination) = nullptr;
  /// Whether a call without a scratch operand overwrites the library's own bytes at the top of UB.
  bool (*hidden_scratch)(const TileOp&) = nullptr;
  LibraryFlags (*flags)(const TileOp&) = nullptr;

  // What fits in the fields of its instructions, in elements.
  int64_t most_side = INT64_MAX;  ///< Of a product.
  int64_t most_offset = INT64_MAX;
};

/// How the emitter writes the call. A `Plain` one has destinations, sources, scalars, scratch and then modes.
enum class CallStyle : uint8_t {
  Plain,
  Transfer,
  Prefetch,
  Copy,
  Matmul,
  Element,
  Iota,
  FillPad,
  Quantise,
  Rectified,
  Debug,
  Indexed,
  Pattern,
  Matches,
  Sort,
  Merge,
  Histogram,
  Random,
  Triangle
};

struct OpDef {
  std::string_view name;
  /// In C++: the library function of a tile op, or the expression of a scalar op, in which {a}, {b} and {c}
  /// are the operands and {ua} and {ub} the same as unsigned numbers. Empty if the emitter has its own code.
  std::string_view cpp;
  OpCode code = OpCode::Tile;
  /// What follows the name, as words that the parser and the printer both walk:
  ///   %  an operand       %*  a list of them     tN  the type of operand N     r  a result's type
  ///   =N a result of operand N's type            =TYPE  a result of a fixed type
  ///   pipe, event, predicate, class  an immediate            {}  the attributes
  ///   typed*  a list of `% : type`     shape?  an optional `(%, %)`     window  `-> r`, or an inferred type
  ///   indices  an operand for each dimension of the first     tlast  the type of the last operand
  ///   order  a float predicate     format  a string, which becomes the attribute of that name
  ///   entry?  an optional `(% : type)`     half?  an optional last operand `aiv_subblockid(%)`
  /// Anything else stands for itself, and a trailing ? makes it optional. Empty if the op has its own code.
  std::string_view syntax;
  /// The operands' kinds, for the verifier: integer, float, scalar, pointer, view, window, tile,
  /// multi-tile, array, queue (a FIFO), global (a view or a window), by first letter. A trailing * repeats
  /// the last. Empty for none or for own code.
  std::string_view kinds;
  /// A tile op's, in the order of the syntax.
  std::vector<OperandDef> operands;
  std::vector<AttributeDef> attributes;
  GlobalUse global_use = GlobalUse::None;

  // The rest is for tile ops.
  std::vector<OpVariant> legal{{{Space::UB}, Pipe::V}};
  /// Throws InputError unless the operands' types suit each other.
  void (*verify)(const TileOp&) = nullptr;
  /// Narrows each operand's `touched` shape, which starts as its valid one.
  void (*touch)(TileOp&) = nullptr;
  CostClass cost = CostClass::None;
  Arithmetic arithmetic = Arithmetic::Add;
  bool has_result = false;       ///< It gives a scalar.
  bool scalar_may_lead = false;  ///< As in s / a.
  bool skips_self_copy = false;  ///< It does nothing if its destination is its source.
  BackEnd a2a3;
  BackEnd a5;
  CallStyle call = CallStyle::Plain;
  std::vector<std::string> (*modes)(const TileOp&) = nullptr;
  /// The names of the operands in the order of the call, if that is not the plain one.
  std::vector<std::string_view> call_order;
  /// The library's enumeration for `precisionType`.
  std::string_view algorithm;
  /// The scratch tile that the emitter adds where the op has none. `result` is as C++ declares it.
  std::optional<Type> (*default_scratch)(const TileOp&, const TileType& result, ScratchUse) = nullptr;

  /// An op with several lists of operands has a definition for each. All but the first name their form, and
  /// the last whose test holds is chosen. The test sees operands and attributes that are not yet verified.
  std::string_view form;
  bool (*is_form)(const Op&, const Function&) = nullptr;
  /// How many times the library runs the sequence of `cost`, each time on the result of the last.
  uint8_t steps = 1;
  /// No measurement stands behind its cost.
  bool cost_is_assumed = false;

  int index = 0;  ///< In op_table().

  const BackEnd& on(Arch arch) const { return arch == Arch::A5 ? a5 : a2a3; }
  /// How many of a tile op's operands have this role.
  int count(OperandRole role) const;
  int source_count() const { return count(OperandRole::Source) + count(OperandRole::Accumulator); }
  /// How many operands, the last ones, stand in `outs(...)`.
  int outs() const;
  /// Whether data decides which bytes of its window it touches.
  bool indexes_global() const { return call == CallStyle::Indexed; }
  /// How many operands the syntax leaves out.
  int unwritten() const { return !operands.empty() && operands.back().repeats_first ? 1 : 0; }
};

std::span<const OpDef> op_table();
/// Null if the op is unsupported. "pto.name/form" gives a further form.
const OpDef* find_op(std::string_view name);
/// The definition of an op that is known to exist.
const OpDef& op_named(std::string_view name);
/// The form that suits the op, whose `info` is its first.
const OpDef& form_of(const Op& op, const Function& function);

}  // namespace ptolab
