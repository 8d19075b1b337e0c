// A pointer into an argument is a pointer of tile IR. Any other, such as a tile's data(), is just a number.
#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

#include <numeric>

#include "lifter/lift/values.h"
#include "lifter/prepare/parameters.h"

namespace ptolab::lifter {
namespace {

bool is_pointer(const Operand& operand) { return operand.type().kind == TypeKind::Pointer; }

/// Signless, and with its 64 bits as they lie in memory.
Element stored_as(Element element) {
  if (element == Element::Index) return Element::I64;
  return is_unsigned(element) ? static_cast<Element>(static_cast<int>(element) - 4) : element;
}

}  // namespace

Operand Values::retyped(const Operand& pointer, Element element) {
  if (pointer.type().element == element) return pointer;
  return pure("pointer", {TypeKind::Pointer, element}, "pto.castptr", {pointer});
}

Operand Values::spare_pointer(const Type& like) {
  for (const auto& [name, argument] : arguments_)
    if (is_pointer(argument) && argument.type() == like) return argument;
  throw InternalError("a merged pointer has the type of no argument");
}

Operand Values::for_merge(llvm::Value* value, llvm::Value& merged) {
  // A variable may be unset on a path that does not use it.
  const Operand given =
      llvm::isa<llvm::UndefValue>(value) ? number(element_of(value->getType()), 0) : of(value);
  if (!merged.getType()->isPointerTy()) return given;
  const Roots roots = roots_of(&merged);
  if (roots.pointers.empty()) return given;
  const Operand& root = arguments_.at(parameter_name(roots.pointers[0]));
  if (is_pointer(given)) return retyped(given, root.type().element);
  if (!llvm::isa<llvm::UndefValue, llvm::ConstantPointerNull>(value))
    refuse("a pointer that is into an argument on one path, and elsewhere on another");
  return root;
}

Operand Values::as_integer(llvm::Value* pointer) {
  const Operand value = of(pointer);
  if (!is_pointer(value)) return value;
  if (roots_of(pointer).may_be_null)
    refuse("a test of a pointer that is null on some paths; use a flag beside it");
  return convert(pure("address", Type::scalar(Element::I64), "pto.castptr", {value}), Element::Index);
}

Operand Values::advanced(Operand pointer, std::vector<Term> terms) {
  using namespace llvm::PatternMatch;
  int64_t unit = is_pointer(pointer) ? size_of(pointer.type().element) : 1;
  // A count of bytes is mostly a product, whose factor holds the element's size.
  for (Term& term : terms) {
    llvm::Value* count = nullptr;
    if (const llvm::APInt* factor = nullptr; term.count != nullptr && term.bytes % unit != 0 &&
                                             term.count->getType()->isIntegerTy(64) &&
                                             match(term.count, m_c_Mul(m_Value(count), m_APInt(factor))))
      term = {count, term.bytes * factor->getSExtValue()};
  }
  const auto is_whole = [&](const Term& term) {
    const unsigned zeros =
        term.count == nullptr ? 0 : llvm::computeKnownBits(term.count, layout_).countMinTrailingZeros();
    return (term.bytes << std::min(zeros, 3U)) % unit == 0;
  };
  if (!llvm::all_of(terms, is_whole)) {
    pointer = retyped(pointer, Element::U8);
    unit = 1;
  }
  Operand sum = number(Element::Index, 0);
  for (const auto& [count, bytes] : terms) {
    const int64_t common = std::gcd(bytes, unit);
    const Operand units = count == nullptr ? number(Element::Index, 1) : convert(of(count), Element::Index);
    const Operand whole = binary("arith.divsi", units, number(Element::Index, unit / common));
    sum = binary("arith.addi", sum, binary("arith.muli", whole, number(Element::Index, bytes / common)));
  }
  if (!is_pointer(pointer)) return binary("arith.addi", pointer, sum);
  return constant_of(sum) == 0 ? pointer : pure("pointer", pointer.type(), "pto.addptr", {pointer, sum});
}

Operand Values::element_address(llvm::GEPOperator& element) {
  llvm::MapVector<llvm::Value*, llvm::APInt> computed;
  llvm::APInt bytes(64, 0);
  element.collectOffset(layout_, 64, computed, bytes);
  std::vector<Term> terms;
  for (const auto& [count, size] : computed) terms.push_back({count, size.getSExtValue()});
  terms.push_back({nullptr, bytes.getSExtValue()});
  return advanced(of(element.getPointerOperand()), std::move(terms));
}

// An integer that is a pointer plus offsets stays within what the passes know of that pointer.
Operand Values::to_pointer(llvm::Value* address) {
  const Roots roots = roots_of(address);
  if (roots.pointers.empty()) return convert(of(address), Element::Index, true);
  std::vector<Term> terms;
  llvm::Value* rest = address;
  for (llvm::Operator* sum = nullptr; (sum = llvm::dyn_cast<llvm::Operator>(rest)) != nullptr &&
                                      sum->getOpcode() == llvm::Instruction::Add;) {
    const unsigned leading = roots_of(sum->getOperand(0)).pointers.empty() ? 1 : 0;
    terms.push_back({sum->getOperand(1 - leading), 1});
    rest = sum->getOperand(leading);
  }
  if (auto* start = llvm::dyn_cast<llvm::PtrToIntOperator>(rest))
    return advanced(of(start->getPointerOperand()), std::move(terms));
  return pure("pointer", arguments_.at(parameter_name(roots.pointers[0])).type(), "pto.castptr",
              {convert(of(address), Element::I64)});
}

Operand Values::pointer_to(llvm::Value* pointer, Element element) {
  const Operand value = of(pointer);
  if (is_pointer(value)) return retyped(value, element);
  if (llvm::isa<llvm::ConstantPointerNull>(pointer)) refuse("an access through a null pointer");
  refuse(
      "an access through a pointer that comes from no argument, such as one into on-chip memory or one that "
      "was "
      "loaded from GM; for a tile, use GetValue and SetValue");
}

std::pair<Operand, Operand> Values::place_of(llvm::Value* pointer, Element element) {
  const auto suited = [&](llvm::Value* base) {
    const Operand value = of(base);
    const bool suits = is_pointer(value) && stored_as(value.type().element) == stored_as(element);
    return suits ? value : pointer_to(base, stored_as(element));
  };
  if (auto* indexed = llvm::dyn_cast<llvm::GetElementPtrInst>(pointer);
      indexed != nullptr && indexed->getNumIndices() == 1 &&
      static_cast<int64_t>(layout_.getTypeAllocSize(indexed->getSourceElementType())) == size_of(element)) {
    const Operand base = suited(indexed->getPointerOperand());
    return {base, convert(of(indexed->getOperand(1)), Element::Index)};
  }
  return {suited(pointer), number(Element::Index, 0)};
}

Operand Values::load(llvm::LoadInst& load) {
  const Element element = element_of(load.getType());
  const auto [pointer, index] = place_of(load.getPointerOperand(), element);
  return convert(
      builder.define("loaded", Type::scalar(pointer.type().element), "pto.load_scalar", {pointer, index}),
      element);
}

void Values::store(llvm::StoreInst& store) {
  llvm::Value* stored = store.getValueOperand();
  const auto [pointer, index] = place_of(store.getPointerOperand(), element_of(stored->getType()));
  const Operand value = stored->getType()->isPointerTy() ? as_integer(stored) : of(stored);
  builder.op("pto.store_scalar", {convert(value, pointer.type().element), pointer, index});
}

}  // namespace ptolab::lifter
