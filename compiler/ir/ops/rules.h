// What an op's definition judges a call with: whether the device's library, or the chip, can run it.
#pragma once

#include "compiler/ir/view_layout.h"

namespace ptolab {

struct Rule {
  /// Such as "npu/a2a3/TAdd.hpp:64": a line under include/pto of pto-isa at 3186c381. Any other source
  /// starts with its project's name, and has a space in it.
  std::string_view source;
  std::string_view remedy;  ///< The legal way to write it, in the imperative.
};

/// A call as its types alone describe it. It keeps the first rule that is broken.
class Call {
 public:
  explicit Call(const TileOp& tile_op, WindowForm window_form = {}) : op(tile_op), form(window_form) {}

  /// The text follows the op's name and gives the wanted and the actual value. Returns `holds`.
  template <class... Args>
  bool require(bool holds, const Rule& rule, fmt::format_string<Args...> text, Args&&... args) {
    if (!holds && !breach) breach = describe(rule, fmt::vformat(text, fmt::make_format_args(args...)));
    return holds;
  }
  /// Likewise, for what is unwise but works.
  template <class... Args>
  void advise(bool holds, const Rule& rule, fmt::format_string<Args...> text, Args&&... args) {
    if (!holds && !warning) warning = describe(rule, fmt::vformat(text, fmt::make_format_args(args...)));
  }

  bool require_elements(std::string_view operand, std::span<const Element> allowed, std::string_view source);
  bool require_elements(std::string_view operand, std::initializer_list<Element> allowed,
                        std::string_view source) {
    return require_elements(operand, std::span(allowed.begin(), allowed.size()), source);
  }
  bool require_same_element(std::string_view operand, std::string_view like, std::string_view source);
  /// Only of the tile's `blayout`, which is what the library calls isRowMajor.
  bool require_row_major(std::string_view operand, std::string_view source);
  bool require_layout(std::string_view operand, Order order, Order box_order, std::string_view source);

  const TileType& tile(std::string_view operand) const { return op[operand].tile(); }
  Element element(std::string_view operand) const { return op[operand].element(); }
  /// As in the kernel, with its %.
  std::string name(std::string_view operand) const { return "%" + op.name_of(op[operand]); }
  bool on_a5() const { return op.arch == Arch::A5; }

  const TileOp& op;
  WindowForm form;
  std::optional<std::string> breach;
  std::optional<std::string> warning;

 private:
  std::string describe(const Rule& rule, const std::string& text) const;
};

/// A tile operand at the moment of a call.
struct HeldTile {
  TileRef valid;           ///< Its valid region, at its place in `storage`.
  Shape<int32_t> storage;  ///< The capacity of the tile that it is a subview of, or its own.
};

/// A call with the values that it runs with. It has something to do, and stays within its tiles.
class RunningCall : public Call {
 public:
  static constexpr size_t kMostOperands = 16;
  /// No rule may tell two places in GM apart that are a multiple of this apart.
  static constexpr int64_t kGlobalPeriod = 512;

  using Call::Call;

  const HeldTile& held(std::string_view operand) const { return *tiles[place_of(operand)]; }
  const TileRef& valid(std::string_view operand) const { return held(operand).valid; }
  /// Of an offset or an integer scalar.
  int64_t integer(std::string_view operand) const { return integers[place_of(operand)]; }

  bool require_same_valid_rows(std::string_view operand, std::string_view like, std::string_view source);
  bool require_same_valid_cols(std::string_view operand, std::string_view like, std::string_view source);
  bool require_same_valid_shape(std::string_view operand, std::string_view like, std::string_view source) {
    return require_same_valid_rows(operand, like, source) && require_same_valid_cols(operand, like, source);
  }

  // In the order of TileOp::operands.
  std::array<const HeldTile*, kMostOperands> tiles;
  std::array<int64_t, kMostOperands> integers;
  /// All of the op's window, if it has one. A tensor starts on a multiple of kGlobalPeriod.
  const GlobalRef* window = nullptr;
  const FiveSides<GlobalRef::Dimension>* sides = nullptr;  ///< Of the window, before they are folded.
  bool window_is_written = false;  ///< Whether any op of the kernel may write its tensor.

 private:
  size_t place_of(std::string_view operand) const { return &op[operand] - op.operands.data(); }
};

/// Applies the rules that hold for every op, and then those of the op's definition.
void judge_types(Call& call);
void judge_values(RunningCall& call);

/// "pto.tadd on A2/A3 needs ..., but ...; remedy (source)", for any op.
std::string breach_message(std::string_view op, Arch arch, const Rule& rule, std::string_view text);

}  // namespace ptolab
