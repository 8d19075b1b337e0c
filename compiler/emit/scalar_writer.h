#pragma once

#include "compiler/emit/code.h"

namespace ptolab {

/// Writes the part of a function that is plain C++: arithmetic, local arrays, loops and branches.
class ScalarWriter {
 public:
  ScalarWriter(const ScalarWriter&) = delete;
  virtual ~ScalarWriter() = default;

 protected:
  /// `wraps` is for code that was unsigned C++ once, whose sums and products may overflow.
  explicit ScalarWriter(const Function& function, bool wraps = false)
      : function_(function), fields_(function.values.size()), wraps_(wraps) {}

  /// Any op that this class does not know.
  virtual void write_other(const Op& op) = 0;
  /// Called before each op.
  virtual void guard(const Op&) {}
  /// Called before a loop or branch, and after each of its regions.
  virtual void forget_changes_in(const Op&) {}

  /// What a loop or branch assigns to the variables of its `result` to pass `value` on.
  virtual std::vector<Term> fields_to_pass(Value value, Value /*result*/, Location) { return fields_[value]; }
  /// Called where `value` starts to stand for the variables of `result`.
  virtual void receive(Value /*value*/, Value /*result*/) {}

  void write_block(const Block& block, const Op* parent = nullptr);

  const Type& type_of(Value value) const { return function_.type_of(value); }
  /// A scalar, or the address of a pointer, view or window.
  const Term& term(Value value) const { return fields_[value][0]; }
  /// An integer that is safe to compute an offset with.
  Term wide(Value value) const;
  /// Gives a value a C++ name of its own.
  std::string name_value(Value value);
  /// Declares `value` as a constant of its type.
  void define(Value value, std::string_view expression);

  const Function& function_;
  /// A view or window is its address, its sizes and its strides. Anything else has one field.
  std::vector<std::vector<Term>> fields_;
  Identifiers names_;
  Code code_{1};

 private:
  std::string as_unsigned(Value value) const;
  void write_arithmetic(const Op& op);
  void write_comparison(const Op& op);
  void write_float_comparison(const Op& op);
  void write_cast(const Op& op);
  void write_loop(const Op& op);
  void write_branch(const Op& op);
  void declare_variables(Value result, const std::vector<Term>& initial = {});
  void write_yield(const Op& op, const Op& parent);

  std::vector<std::string> repeats_;  ///< For each scf.while around this point, the variable that it tests.
  bool wraps_;
};

/// Defines, with `qualifiers`, those of our small helper functions that `code` calls.
std::string helpers_for(std::string_view code, std::string_view qualifiers);

}  // namespace ptolab
