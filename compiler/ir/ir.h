// The tile IR: functions of structured blocks, with values numbered per function.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/number.h"
#include "compiler/ir/ops/op_def.h"
#include "compiler/ir/type.h"
#include "support/error.h"

namespace ptolab {

using Value = int32_t;
/// An optional operand that is absent.
inline constexpr Value kNoValue = -1;

/// Attributes keep their text, so that other tools' annotations pass through unchanged.
class Attributes {
 public:
  struct Entry {
    std::string name;
    std::string text;  ///< Empty for a bare flag.
    bool operator==(const Entry&) const = default;
  };

  const std::string* find(std::string_view name) const;
  /// Whether the attribute is there and not `false`.
  bool flag(std::string_view name) const;
  /// The payload of an enum, string or symbol: `RINT` for `#pto<round_mode RINT>`. Empty if absent.
  std::string_view word(std::string_view name) const;
  /// Throws InputError at `where` if the attribute is there and is no integer.
  std::optional<int64_t> integer(std::string_view name, Location where) const;

  void set(std::string_view name, std::string text = {});
  void erase(std::string_view name);
  bool operator==(const Attributes&) const = default;

  std::vector<Entry> entries;
};

/// The payload of an enum in any of its spellings, or of a string or symbol.
std::string_view payload_of(std::string_view text);

enum class Predicate : uint8_t { Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge };
inline constexpr EnumNames<Predicate, 10> kPredicateNames{
    {{"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"}}};

/// A float predicate's number has a bit for each outcome that makes it true: equal, greater, less, unordered.
inline constexpr EnumNames<int, 16> kFloatPredicateNames{
    {{"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule",
      "une", "true"}}};

struct Op;

struct Block {
  std::vector<Value> arguments;
  std::vector<Op> ops;
};

/// Operands stand in the order of the syntax. Where the syntax has optional ones:
///   alloc_tile, alloc_multi_tile: address, valid rows, valid columns
///   subview: tile, row, column, valid rows, valid columns (the sizes are the result's capacity)
///   initialize_pipe: GM slots (a pointer, or a view of the first), ring in UB, ring in L1
struct Op {
  const OpDef* info = nullptr;
  std::vector<Value> operands;
  std::vector<Value> results;
  /// A constant's Word, a predicate, or the pipes and id of a flag, barrier or signal.
  std::array<int64_t, 3> immediates{};
  Attributes attributes;
  /// A loop's body, or both sides of a branch. A yield without operands is left out.
  std::vector<Block> regions;
  Location location;
  /// The flags and barriers that the synchroniser inserted for one dependence share a number above 0.
  int inserted_for = 0;

  OpCode code() const { return info->code; }
  Pipe pipe_immediate(int index) const { return static_cast<Pipe>(immediates[index]); }
  bool runs_on_pipe() const { return code() >= OpCode::Push; }
  /// Whether it is a flag or a barrier within one core.
  bool synchronises() const { return code() >= OpCode::SetFlag && code() <= OpCode::Barrier; }
  bool allocates() const { return code() == OpCode::AllocTile || code() == OpCode::AllocMultiTile; }
};

struct Function {
  struct ValueInfo {
    std::string name;  ///< A hint: the printer makes names unique.
    Type type;
  };

  std::string name;
  bool is_private = false;
  Attributes attributes;
  std::vector<Type> result_types;
  std::vector<ValueInfo> values;
  Block body;
  Location location;
  bool is_declaration = false;  ///< Its code is in another file.

  const Type& type_of(Value value) const { return values[value].type; }
  Value add_value(std::string value_name, Type type) {
    values.push_back({std::move(value_name), std::move(type)});
    return static_cast<Value>(values.size() - 1);
  }
};

struct Module {
  Attributes attributes;
  std::vector<Function> functions;
};

/// Calls `visit` on every op, each before those nested in it.
template <class BlockType, class Visit>
void walk(BlockType& block, Visit&& visit) {
  for (auto& op : block.ops) {
    visit(op);
    for (auto& region : op.regions) walk(region, visit);
  }
}

template <class Predicate>
bool any_op(const Block& block, Predicate&& matches) {
  bool found = false;
  walk(block, [&](const Op& op) { found = found || matches(op); });
  return found;
}

template <class Predicate>
void erase_ops(Block& block, Predicate&& matches) {
  std::erase_if(block.ops, matches);
  for (Op& op : block.ops)
    for (Block& region : op.regions) erase_ops(region, matches);
}

}  // namespace ptolab
