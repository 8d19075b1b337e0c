// Writes the .pto text of one task, without addresses or flags.
#pragma once

#include <functional>
#include <set>

#include "compiler/graph/dispatch_ir.h"
#include "compiler/tiling/expression.h"

namespace ptolab::graphs {

struct TaskText {
  std::string name;
  std::string text;
  std::vector<int> parameters;  ///< The graph's that the function takes, in their order.
  std::vector<int> reads;
  std::vector<int> writes;
  int blocks = 1;
  std::optional<int> buffers;  ///< As CompileOptions has it.
};

/// Letters, digits and underscores, and no digit first.
std::string identifier_of(std::string_view name);

/// The signed type of the same width, which is what arith computes in.
constexpr Element signless(Element element) {
  constexpr int kDistance = static_cast<int>(Element::U8) - static_cast<int>(Element::I8);
  return is_unsigned(element) ? static_cast<Element>(static_cast<int>(element) - kDistance) : element;
}

struct Typed {
  Expression value;
  std::string type = "index";
};

/// One side of a window on GM: `size` elements from `origin` on, of `length` that lie `stride` apart.
struct WindowSide {
  Expression length = 1;
  Expression stride = 1;
  Expression origin = 0;
  Expression size = 1;
};

/// One dimension, cut into pieces of one size but for the last.
struct TiledAxis {
  Expression length;
  int64_t piece = 1;

  Expression count() const { return ceil_div(length, piece); }
  /// A constant wherever it can be.
  Expression size_at(const Expression& origin) const;
};

class TaskWriter {
 public:
  explicit TaskWriter(const std::vector<GraphParameter>& parameters) : parameters_(parameters), blocks_(1) {}

  Element element_of(int parameter) const { return parameters_[parameter].type.element; }
  Typed pointer(int parameter, bool writes, const Expression& offset = 0);
  Expression extent(const Extent& value);
  static Typed number(Element element, Word value);
  /// One of pto.get_block_idx and its kin, as an index.
  static Expression core_number(std::string_view op);
  /// `transposed` marks a matrix whose columns are contiguous.
  Typed window(const Typed& pointer, Element element, const WindowSide& rows, const WindowSide& cols,
               bool transposed = false);
  Expression load_scalar(int parameter, const Expression& offset);

  /// Writes an op here, with $0 to $9 for `operands`.
  void write(std::string_view pattern, const std::vector<Expression>& operands = {});
  Expression define(std::string_view hint, std::string_view pattern,
                    const std::vector<Expression>& operands = {});
  /// `type` is what stands between the brackets of a tile type; its valid shape is added.
  Typed allocate(std::string_view hint, std::string_view type, int64_t rows, int64_t cols,
                 const Expression& valid_rows, const Expression& valid_cols);
  void tile_op(std::string_view op, const std::vector<Typed>& inputs, const Typed& output,
               std::string_view attributes = {});

  /// A loop that is known to run once is written as its body.
  void loop(std::string_view hint, const Expression& from, const Expression& to, const Expression& step,
            const std::function<void(const Expression&)>& body);
  void branch(const Expression& condition, const std::function<void()>& then,
              const std::function<void()>& otherwise = {});
  void section(CoreKind core, const std::function<void()>& body);

  /// Of a mixed task, which has sections, `core` is empty.
  TaskText finish(std::string name, std::optional<CoreKind> core, std::string_view other_functions = {});

 private:
  struct Block {
    std::string text;
    std::map<std::string, std::string> names;  ///< Of the pure ops in it, by their text.
  };

  Expression parameter(int index);
  std::string fresh_name(std::string_view hint);
  std::string name_of(const Expression& value);
  std::string filled(std::string_view pattern, const std::vector<Expression>& operands);
  void append(size_t depth, std::string_view line);
  void nested(std::string_view opening, const std::function<void()>& body);

  const std::vector<GraphParameter>& parameters_;
  std::map<int, std::string> used_;
  std::set<std::string> taken_;
  std::set<int> reads_;
  std::set<int> writes_;
  std::vector<Block> blocks_;
  int names_ = 0;
};

}  // namespace ptolab::graphs
