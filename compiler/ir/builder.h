// Builds a function op by op:
//   b.loop("i", 0, n, 64, [&](const Index& i) { b.op("pto.tstore", {tile, b.window(out, {i}, {64})}); });
#pragma once

#include <functional>

#include "compiler/ir/edit.h"
#include "support/arithmetic.h"

namespace ptolab {

class Builder;

/// A value of the function that is being built, or a number that becomes an index constant where it is used.
class Operand {
 public:
  Operand(int64_t number = 0) : number_(number) {}
  /// For an optional operand that an op does not have.
  static Operand absent() { return {nullptr, kNoValue}; }

  std::optional<int64_t> constant() const { return number_; }
  bool is(int64_t number) const { return constant() == number; }
  bool is_absent() const { return value_ == kNoValue && !number_; }
  Type type() const;
  auto operator<=>(const Operand&) const = default;

 private:
  friend class Builder;
  friend Operand arithmetic(std::string_view name, const Operand& a, const Operand& b);
  Operand(Builder* owner, Value value) : owner_(owner), value_(value) {}

  Builder* owner_ = nullptr;
  Value value_ = kNoValue;
  std::optional<int64_t> number_;
};

using Operands = std::vector<Operand>;
/// An operand of the type index.
using Index = Operand;

/// A binary op such as arith.addi, or its result if both operands are numbers. A division of numbers by 0,
/// which only the code for an empty tensor has, gives 0.
Operand arithmetic(std::string_view name, const Operand& a, const Operand& b);
// As above, but with no op to add 0, or to multiply or divide by 1. Quotients and remainders are for what is
// not negative.
Index operator+(const Index& a, const Index& b);
Index operator-(const Index& a, const Index& b);
Index operator*(const Index& a, const Index& b);
Index operator/(const Index& a, const Index& b);
Index operator%(const Index& a, const Index& b);
Index ceil_div(const Index& a, const Index& b);
inline Index smaller(const Index& a, const Index& b) { return arithmetic("arith.minsi", a, b); }
inline Index larger(const Index& a, const Index& b) { return arithmetic("arith.maxsi", a, b); }

struct NamedAttribute {
  std::string_view name;
  std::string text;  ///< Empty for a bare flag.
};
using NamedAttributes = std::vector<NamedAttribute>;

/// Appends each op to the innermost open block, and verifies it at once. Constants go to the top.
class Builder {
 public:
  /// Whose mistake a bad op is. The user's is an InputError, and the compiler's an InternalError.
  enum class Author : uint8_t { User, Compiler };
  using Body = std::function<void()>;
  using Immediates = decltype(Op::immediates);

  Builder(Arch arch, Author author) : arch_(arch), author_(author) {}
  Builder(const Builder&) = delete;

  Arch arch() const { return arch_; }
  /// Where the ops from now on come from. Ops without a source get their lines from print_and_locate().
  void locate(Location where) { location_ = where; }

  /// A new argument, which stands at `place` among those that there are already.
  Operand argument(std::string name, Type type, size_t place = SIZE_MAX);
  /// `operands` are in the order of the op's syntax, so a tile op has its destination last.
  void op(std::string_view name, const Operands& operands = {}, const NamedAttributes& attributes = {},
          const Immediates& immediates = {});
  /// As `op`, for one with a result, whose name will be like `hint`.
  Operand define(std::string hint, Type result, std::string_view name, const Operands& operands = {},
                 const NamedAttributes& attributes = {}, const Immediates& immediates = {});

  Operand constant(Element element, Word value);
  Operand compare(Predicate predicate, const Operand& a, const Operand& b);
  Operand select(const Operand& condition, const Operand& a, const Operand& b);
  Operand cast(std::string_view name, const Operand& value, Element to);
  /// One of pto.get_block_idx and its kin.
  Index core_number(std::string_view name);

  /// `transposed` marks a matrix whose columns are contiguous.
  Operand view(const Operand& pointer, const Operands& shape, const Operands& strides,
               bool transposed = false);
  Operand window(const Operand& view, const Operands& offsets, const Operands& sizes);
  /// A valid size counts where the type leaves it open.
  Operand allocate(std::string hint, Element element, const TileType& tile, const Index& valid_rows,
                   const Index& valid_cols, std::optional<int64_t> address = {});
  /// The part of a tile that has room for `rows` by `cols`, from `offsets` on.
  Operand subview(const Operand& tile, int64_t rows, int64_t cols, const std::array<Index, 2>& offsets,
                  const std::array<Index, 2>& valid);

  void set_flag(Pipe from, Pipe to, int id = 0) {
    append(make_flag(OpCode::SetFlag, from, to, id, location_));
  }
  void wait_flag(Pipe from, Pipe to, int id = 0) {
    append(make_flag(OpCode::WaitFlag, from, to, id, location_));
  }
  void barrier(Pipe pipe) { append(make_barrier(pipe, location_)); }
  /// A signal between cores, such as pto.sync.set.
  void signal(std::string_view name, Pipe pipe, int id);

  /// A loop that is known to run once is built as its body.
  void loop(std::string hint, const Index& from, const Index& to, const Index& step,
            const std::function<void(const Index&)>& body);
  /// A loop that hands values from each iteration to the next, and gives those of the last.
  Operands loop(std::string hint, const Index& from, const Index& to, const Index& step,
                const Operands& first, const std::function<Operands(const Index&, const Operands&)>& body);
  void branch(const Operand& condition, const Body& then, const Body& otherwise = {});
  /// A branch that gives values. `join` is called once both sides are built, and says what each yields. A
  /// scalar that is absent on one side is 0 there.
  Operands branch(const Operand& condition, const Body& then, const Body& otherwise,
                  const std::function<std::vector<std::array<Operand, 2>>()>& join);
  struct Repetition {
    Operands results;
    Operands next;  ///< What the next iteration starts with.
    Operand again;
  };
  /// A loop that runs at least once. It gives the `results` of its last iteration.
  Operands repeat(const Operands& first, const std::function<Repetition(const Operands&)>& body);
  void section(CoreKind core, const Body& body);

  /// Adds the return. Nothing can be built after this.
  Function finish(std::string name, const NamedAttributes& attributes = {});

 private:
  friend class Operand;

  Value value_of(const Operand& operand);
  Op make(std::string_view name, const Operands& operands, const NamedAttributes& attributes = {},
          const Immediates& immediates = {});
  void check(const Op& op) const;
  void append(Op op);
  Operand append(Op op, std::string hint, Type result);
  /// Moves the insertion point to the end of `block` while `body` runs.
  void fill(Block& block, const Body& body);

  Arch arch_;
  Author author_;
  Location location_;
  Function function_;
  Editor editor_{function_};
  Block* block_ = &function_.body;
};

}  // namespace ptolab
