// The scalars and pointers of one side, as tile IR. Integers of 64 bits become `index`, and all are signless.
#pragma once

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

#include "compiler/ir/builder.h"
#include "lifter/prepare/side.h"

namespace ptolab::lifter {

class Values {
 public:
  /// What is computed while it lives is forgotten afterwards, since it stands in a block that has ended.
  class Scope {
   public:
    explicit Scope(Values& values) : values_(values), first_(values.remembered_.size()) {}
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    Values& values_;
    size_t first_;
  };

  Values(Builder& target, Places& locator, const Side& side, const std::map<std::string, Operand>& arguments)
      : builder(target), places(locator), layout_(side.function->getDataLayout()), arguments_(arguments) {}

  /// Makes this the instruction that ops and refusals come from.
  void stand_at(const llvm::Instruction& instruction);
  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    fail_at(where_, "unsupported: {}", fmt::format(format, std::forward<Args>(args)...));
  }

  /// Of an instruction that has been lifted, or of a constant.
  Operand of(llvm::Value* value);
  /// The same, as the type that `merged`, a phi or a select, has.
  Operand for_merge(llvm::Value* value, llvm::Value& merged);
  void bind(const llvm::Value* value, const Operand& operand) { lifted_.insert_or_assign(value, operand); }
  /// Arithmetic, a comparison, a cast or an address.
  Operand compute(llvm::Operator& op);
  /// Nothing for a call of any other function than LLVM's own arithmetic.
  std::optional<Operand> compute_intrinsic(llvm::CallInst& call);
  Operand parameter(llvm::CallInst& call);

  Element element_of(const llvm::Type* type) const;
  Operand number(Element element, Word value);
  std::optional<Word> constant_of(const Operand& operand) const;
  /// Also if only LLVM's known bits show it.
  std::optional<int64_t> known(llvm::Value* value) const;
  bool is_natural(llvm::Value* value) const;
  Operand convert(const Operand& value, Element to, bool from_unsigned = false);
  Operand binary(std::string_view name, const Operand& a, const Operand& b);
  Operand negated(const Operand& condition) {
    return binary("arith.xori", condition, number(Element::I1, 1));
  }
  /// Adds an op without effects, unless the same one is in scope.
  Operand pure(std::string hint, const Type& result, std::string_view name, const Operands& operands,
               const NamedAttributes& attributes = {}, int64_t immediate = 0);

  /// Refuses a pointer that is not into an argument.
  Operand pointer_to(llvm::Value* pointer, Element element);
  /// Any pointer of the type of `like`, for a path on which it is not used.
  Operand spare_pointer(const Type& like);
  Operand load(llvm::LoadInst& load);
  void store(llvm::StoreInst& store);

  Builder& builder;
  Places& places;

 private:
  /// So many bytes for each unit of `count`, or in all if that is null.
  struct Term {
    llvm::Value* count = nullptr;
    int64_t bytes = 0;
  };

  Operand compute_widened(llvm::Operator& op);
  Operand compare(llvm::CmpInst& comparison);
  Operand select(llvm::SelectInst& choice);
  Operand cast(llvm::Operator& op);
  Operand retyped(const Operand& pointer, Element element);
  Operand as_integer(llvm::Value* pointer);
  Operand to_pointer(llvm::Value* address);
  Operand element_address(llvm::GEPOperator& element);
  Operand advanced(Operand pointer, std::vector<Term> terms);
  std::pair<Operand, Operand> place_of(llvm::Value* pointer, Element element);

  const llvm::DataLayout& layout_;
  const std::map<std::string, Operand>& arguments_;
  Location where_;
  std::map<const llvm::Value*, Operand> lifted_;
  std::map<Operand, Word> constants_;
  using Computed = std::map<std::tuple<std::string, Operands, int64_t>, Operand>;
  Computed computed_;
  std::vector<Computed::iterator> remembered_;
};

}  // namespace ptolab::lifter
