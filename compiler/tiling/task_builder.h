// Builds one task over a graph's parameters, without addresses or flags.
#pragma once

#include <set>

#include "compiler/graph/dispatch_ir.h"
#include "compiler/ir/builder.h"

namespace ptolab::graphs {

struct TiledTask {
  Kernel kernel;
  std::string text;             ///< To which the lines of its ops refer.
  std::vector<int> parameters;  ///< The graph's that the kernel takes, in their order.
  std::vector<int> reads;
  std::vector<int> writes;
  int blocks = 1;
  std::optional<int> buffers;  ///< As CompileOptions has it.
  std::optional<int> lead;     ///< With which it is to be pipelined, unless the user says otherwise.
};

/// Letters, digits and underscores, and no digit first.
std::string identifier_of(std::string_view name);

/// The signed type of the same width, which is what arith computes in.
constexpr Element signless(Element element) {
  constexpr int kDistance = static_cast<int>(Element::U8) - static_cast<int>(Element::I8);
  return is_unsigned(element) ? static_cast<Element>(static_cast<int>(element) - kDistance) : element;
}

/// One side of a window on GM: `size` elements from `origin` on, of `length` that lie `stride` apart.
struct WindowSide {
  Index length = 1;
  Index stride = 1;
  Index origin = 0;
  Index size = 1;
};

/// One dimension, cut into pieces of one size but for the last.
struct TiledAxis {
  Index length;
  int64_t piece = 1;

  Index count() const { return ceil_div(length, piece); }
  /// A constant wherever it can be.
  Index size_at(const Index& origin) const;
};

/// Scalars, pointers and views may be built anywhere and any number of times: task() hoists them.
class TaskBuilder : public Builder {
 public:
  TaskBuilder(const std::vector<GraphParameter>& parameters, Arch arch)
      : Builder(arch, Author::Compiler), parameters_(parameters) {}

  Element element_of(int parameter) const { return parameters_[parameter].type.element; }
  /// Null unless it is a constant.
  const std::string* contents_of(int parameter) const { return parameters_[parameter].contents.get(); }
  /// Whether it is an input whose elements are checked against an axis of that length before a run.
  bool holds_indices_below(int parameter, int64_t length) const {
    return parameters_[parameter].index_limit == length;
  }
  /// Only such a tensor may be loaded past L2, since what a kernel writes can linger there.
  bool is_never_written(int parameter) const {
    const ParameterRole role = parameters_[parameter].role;
    return role == ParameterRole::Input || role == ParameterRole::Constant;
  }
  Operand pointer(int parameter, bool writes, const Index& offset = 0);
  Index extent(const Extent& value);
  /// Where the matrix starts that holds `origin`, a point of the kernel's domain.
  Index batch_offset(const StridedAccess& access, const std::vector<Index>& origin);
  /// A constant of any type, unsigned ones included.
  Operand number(Element element, Word value);
  /// The same bits as a type that differs at most in its sign.
  Operand resigned(const Operand& value, Element to);
  Operand matrix_window(const Operand& pointer, const WindowSide& rows, const WindowSide& cols,
                        bool transposed = false);
  Operand load_scalar(int parameter, const Index& offset);
  /// A tile of the type `layout` with that capacity. Its type states the valid shape if that is all of it.
  Operand tile(std::string hint, Element element, TileType layout, int64_t rows, int64_t cols,
               const Index& valid_rows, const Index& valid_cols);

  /// Of a mixed task, which has sections, `core` is empty. `module` has the functions that it calls.
  TiledTask task(std::string name, std::optional<CoreKind> core, Module module = {});

  int vector_cores = kVectorCoresPerBlock;  ///< Of a mixed task's block.

 private:
  Operand parameter(int index);

  const std::vector<GraphParameter>& parameters_;
  std::map<int, Operand> used_;
  std::set<int> reads_;
  std::set<int> writes_;
};

}  // namespace ptolab::graphs
