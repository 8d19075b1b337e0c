// A tile op read through its definition: what each operand is for, what it touches, and on which pipe.
#pragma once

#include <bit>

#include "compiler/ir/ir.h"

namespace ptolab {

template <class Number>
struct Shape {
  Number rows{};
  Number cols{};
  bool operator==(const Shape&) const = default;
};

/// How many rows or columns of an operand an op touches: the least of a constant and some valid sides.
struct TouchedSide {
  int most = INT32_MAX;
  uint32_t valid_sides = 0;  ///< Bit 2i stands for the rows of operand i, and bit 2i + 1 for its columns.

  /// `Number` is an integer at run time and a formula in the compiler. `valid` has the side of each bit.
  template <class Number, class Min>
  Number evaluate(const Number* valid, Min&& min) const {
    if (valid_sides == 0) return Number(most);
    Number least = valid[std::countr_zero(valid_sides)];
    for (uint32_t rest = valid_sides; (rest &= rest - 1) != 0;)
      least = min(least, valid[std::countr_zero(rest)]);
    return most == INT32_MAX ? least : min(least, Number(most));
  }
};

struct TileOperand {
  const OperandDef* def = nullptr;
  Value value = kNoValue;
  const Type* type = nullptr;
  Shape<TouchedSide> touched;

  const TileType& tile() const { return type->tile; }
  Element element() const { return type->element; }
};

/// It points into the op and its function, which must not change meanwhile.
class TileOp {
 public:
  TileOp() = default;
  /// Throws InputError unless the operands are of the kinds that the definition asks for.
  TileOp(const Op& tile_op, const Function& owner, Arch target);

  /// The operand that the definition calls so.
  TileOperand& operator[](std::string_view name) { return operands[index_of(name)]; }
  const TileOperand& operator[](std::string_view name) const { return operands[index_of(name)]; }
  /// In the order of Work::sources: an accumulator comes last, although the syntax has it first.
  std::span<const TileOperand> sources() const {
    return between(OperandRole::Source, OperandRole::Accumulator);
  }
  std::span<const TileOperand> destinations() const { return with(OperandRole::Destination); }
  /// The sources and then the destinations. A window follows them directly.
  std::span<const TileOperand> tiles() const {
    return between(OperandRole::Source, OperandRole::Destination);
  }
  std::span<const TileOperand> scalars() const { return with(OperandRole::Scalar); }
  std::span<const TileOperand> offsets() const { return with(OperandRole::Offset); }
  std::span<const TileOperand> windows() const { return with(OperandRole::Window); }
  /// Null if there is none.
  const TileOperand* window() const { return first_with(OperandRole::Window); }
  const TileOperand* scratch() const { return first_with(OperandRole::Scratch); }
  /// The first destination, or else the first source. Nothing at all is touched if its shape is empty.
  const TileOperand& main() const { return destinations().empty() ? operands[0] : destinations()[0]; }

  const BackEnd& back_end() const { return def->on(arch); }
  /// Null if the op cannot run on its operands' memories.
  const OpVariant* variant() const;
  /// Whether the destination may start at the first byte of source `index`, given equal rows.
  bool may_overwrite(int index) const;
  /// A column tile meets a row window, or the reverse, so the window counts as transposed.
  bool window_flipped() const;
  /// Whether it has a scratch tile that the call may touch. A5 takes many only for the sake of A2/A3's calls.
  bool touches_scratch() const {
    return scratch() != nullptr && (back_end().scratch != nullptr || def->a2a3.scratch == nullptr);
  }
  /// Whether the library call overwrites the scratch bytes at the top of UB.
  bool uses_library_scratch() const;
  LibraryFlags library_flags() const;
  ScratchUse scratch_use(const TileRef& source, const TileRef& destination) const;
  /// Says what the op needs and what its scratch tile has, if `room` is too small. Otherwise nothing.
  std::optional<std::string> scratch_shortage(ScratchUse use, const TileRef& room) const;

  const std::string& name_of(const TileOperand& operand) const {
    return function->values[operand.value].name;
  }
  /// Throws an InputError at the op that starts with its name.
  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    fail_at(op->location, "{} {}", def->name, fmt::format(format, std::forward<Args>(args)...));
  }
  void require_same_element(const TileOperand& x, const TileOperand& y) const;
  void require_same_size(const TileOperand& x, const TileOperand& y) const;
  void require_integers(const TileOperand& operand) const;

  const Op* op = nullptr;
  const OpDef* def = nullptr;
  const Function* function = nullptr;
  Arch arch = Arch::A2A3;
  std::vector<TileOperand> operands;  ///< Ordered by role.
  bool scalar_first = false;          ///< As in s / a.

 private:
  size_t index_of(std::string_view name) const;
  std::span<const TileOperand> between(OperandRole first, OperandRole last) const {
    const size_t begin = starts_[static_cast<int>(first)];
    return {operands.data() + begin, starts_[static_cast<int>(last) + 1] - begin};
  }
  std::span<const TileOperand> with(OperandRole role) const { return between(role, role); }
  const TileOperand* first_with(OperandRole role) const {
    return with(role).empty() ? nullptr : with(role).data();
  }

  static constexpr int kRoles = static_cast<int>(OperandRole::Offset) + 1;
  std::array<uint8_t, kRoles + 1> starts_{};
};

/// For any op that runs on a pipe and has been verified.
Pipe pipe_of(const Op& op, const Function& function, Arch arch);

/// The parts of a tile op's Work that its definition gives, and those that its attributes add.
Work work_of(const OpDef& def);
Work work_of(const Op& op);

/// The flags that the library's calls use themselves have this id.
inline constexpr int kLibraryEventId = 0;

/// Whether a flag is one that such a call may use.
inline bool is_library_flag(Pipe from, Pipe to, int id) {
  return id == kLibraryEventId && (from == Pipe::S || to == Pipe::S);
}

// What the families of ops offer to other code.

/// Whether a copy out of an accumulator sets negative values to zero.
bool applies_relu(const Op& copy);
Rounding rounding_of(const TileOp& conversion);
bool saturates(const Op& conversion);
enum class Comparison : uint8_t { Eq, Ne, Lt, Le, Gt, Ge };
Comparison comparison_of(const Op& comparison);

}  // namespace ptolab
