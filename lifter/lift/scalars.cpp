#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/KnownBits.h>

#include "compiler/ir/scalar_op.h"
#include "lifter/lift/values.h"
#include "lifter/prepare/locals.h"
#include "lifter/prepare/parameters.h"

namespace ptolab::lifter {
namespace {

using llvm::Instruction;

constexpr std::pair<unsigned, std::string_view> kBinaryOps[]{
    {Instruction::Add, "arith.addi"},   {Instruction::Sub, "arith.subi"},
    {Instruction::Mul, "arith.muli"},   {Instruction::SDiv, "arith.divsi"},
    {Instruction::UDiv, "arith.divui"}, {Instruction::SRem, "arith.remsi"},
    {Instruction::URem, "arith.remui"}, {Instruction::And, "arith.andi"},
    {Instruction::Or, "arith.ori"},     {Instruction::Xor, "arith.xori"},
    {Instruction::Shl, "arith.shli"},   {Instruction::AShr, "arith.shrsi"},
    {Instruction::LShr, "arith.shrui"}, {Instruction::FAdd, "arith.addf"},
    {Instruction::FSub, "arith.subf"},  {Instruction::FMul, "arith.mulf"},
    {Instruction::FDiv, "arith.divf"}};

constexpr std::pair<llvm::Intrinsic::ID, std::string_view> kBinaryIntrinsics[]{
    {llvm::Intrinsic::smin, "arith.minsi"},     {llvm::Intrinsic::smax, "arith.maxsi"},
    {llvm::Intrinsic::umin, "arith.minui"},     {llvm::Intrinsic::umax, "arith.maxui"},
    {llvm::Intrinsic::minnum, "arith.minnumf"}, {llvm::Intrinsic::maxnum, "arith.maxnumf"}};

constexpr std::pair<llvm::SelectPatternFlavor, std::string_view> kExtremes[]{{llvm::SPF_SMIN, "arith.minsi"},
                                                                             {llvm::SPF_SMAX, "arith.maxsi"},
                                                                             {llvm::SPF_UMIN, "arith.minui"},
                                                                             {llvm::SPF_UMAX, "arith.maxui"}};

constexpr std::array<unsigned, 5> kSignedOps{Instruction::SDiv, Instruction::SRem, Instruction::AShr,
                                             Instruction::SExt, Instruction::SIToFP};

/// In the order of LLVM's, from ICMP_EQ on.
constexpr std::array kPredicates{Predicate::Eq,  Predicate::Ne,  Predicate::Ugt, Predicate::Uge,
                                 Predicate::Ult, Predicate::Ule, Predicate::Sgt, Predicate::Sge,
                                 Predicate::Slt, Predicate::Sle};

/// As MLIR wants it spelt.
std::string_view cast_name(Element from, Element to, bool is_unsigned_cast) {
  if (is_float(from) && is_float(to)) return size_of(to) > size_of(from) ? "arith.extf" : "arith.truncf";
  if (is_float(from)) return is_unsigned_cast ? "arith.fptoui" : "arith.fptosi";
  if (is_float(to)) return is_unsigned_cast ? "arith.uitofp" : "arith.sitofp";
  if (is_unsigned(from) || is_unsigned(to)) return "builtin.unrealized_conversion_cast";
  if (from == Element::Index || to == Element::Index)
    return is_unsigned_cast && size_of(from) < 8 ? "arith.index_castui" : "arith.index_cast";
  if (to < from) return "arith.trunci";
  return is_unsigned_cast ? "arith.extui" : "arith.extsi";
}

}  // namespace

Values::Scope::~Scope() {
  for (; values_.remembered_.size() > first_; values_.remembered_.pop_back())
    values_.computed_.erase(values_.remembered_.back());
}

void Values::stand_at(const llvm::Instruction& instruction) {
  if (const Location where = places.of(instruction); where.line > 0) where_ = where;
  if (where_.line == 0) where_ = places.of(*instruction.getFunction());
  builder.locate(where_);
}

Element Values::element_of(const llvm::Type* type) const {
  using enum Element;
  if (type->isHalfTy()) return F16;
  if (type->isBFloatTy()) return BF16;
  if (type->isFloatTy()) return F32;
  if (type->isPointerTy()) return Index;
  for (const auto& [bits, element] : {std::pair{1U, I1}, {8, I8}, {16, I16}, {32, I32}, {64, Index}})
    if (type->isIntegerTy() && type->getIntegerBitWidth() <= bits) return element;
  if (type->isDoubleTy())
    refuse("arithmetic in double at run time; use floats, as in 0.5f, and no function that gives a double");
  std::string name;
  llvm::raw_string_ostream(name) << *type;
  refuse("a value that LLVM holds as {}", name);
}

Operand Values::number(Element element, Word value) {
  const Operand made = builder.constant(element, value);
  constants_[made] = is_float(element) ? as_word(round_to(element, as_real(value))) : wrap_to(element, value);
  return made;
}

std::optional<Word> Values::constant_of(const Operand& operand) const {
  const auto found = constants_.find(operand);
  return found == constants_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> Values::known(llvm::Value* value) const {
  if (llvm::isa<llvm::UndefValue>(value)) return std::nullopt;
  const llvm::KnownBits bits = llvm::computeKnownBits(value, layout_);
  return bits.isConstant() ? std::optional(bits.getConstant().getSExtValue()) : std::nullopt;
}

bool Values::is_natural(llvm::Value* value) const { return llvm::isKnownNonNegative(value, layout_); }

Operand Values::of(llvm::Value* value) {
  if (const auto found = lifted_.find(value); found != lifted_.end()) return found->second;
  if (const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(value)) {
    const Element element = element_of(value->getType());
    return number(element, has_odd_width(value->getType()) ? static_cast<Word>(integer->getZExtValue())
                                                           : integer->getSExtValue());
  }
  if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(value)) {
    const Element element = element_of(value->getType());
    return number(element, as_word(real->getValueAPF().convertToDouble()));
  }
  if (llvm::isa<llvm::ConstantPointerNull>(value)) return number(Element::Index, 0);
  if (llvm::isa<llvm::UndefValue>(value))
    refuse(
        "a value that C++ leaves undefined: a variable that was never set, a division by 0, or a shift that "
        "is too far");
  if (auto* expression = llvm::dyn_cast<llvm::ConstantExpr>(value))
    return compute(*llvm::cast<llvm::Operator>(expression));
  if (llvm::isa<llvm::Function>(value)) refuse("a pointer to a function that is chosen at run time");
  if (llvm::isa<llvm::AllocaInst>(value))
    refuse("this use of a variable's address, which keeps the variable in memory");
  refuse("a text, or a value of no simple type, at run time");
}

Operand Values::pure(std::string hint, const Type& result, std::string_view name, const Operands& operands,
                     const NamedAttributes& attributes, int64_t immediate) {
  std::string kind = fmt::format("{} {}", name, to_string(result));
  for (const NamedAttribute& attribute : attributes) kind += attribute.text;
  Computed::key_type key{std::move(kind), operands, immediate};
  if (const auto found = computed_.find(key); found != computed_.end()) return found->second;
  const Operand made = builder.define(std::move(hint), result, name, operands, attributes, {immediate});
  remembered_.push_back(computed_.emplace(std::move(key), made).first);
  return made;
}

Operand Values::convert(const Operand& value, Element to, bool from_unsigned) {
  const Element from = value.type().element;
  if (from == to) return value;
  const std::string_view name = cast_name(from, to, from_unsigned);
  if (const std::optional<Word> word = constant_of(value))
    return number(
        to, evaluate_cast(from_unsigned && !is_float(from) ? OpCode::CastUnsigned : op_named(name).code, from,
                          to, *word));
  if ((from == Element::Index && is_float(to)) || (is_float(from) && to == Element::Index))
    return convert(convert(value, Element::I64, from_unsigned), to, from_unsigned);
  return pure("v", Type::scalar(to), name, {value});
}

Operand Values::binary(std::string_view name, const Operand& a, const Operand& b) {
  const Element element = a.type().element;
  const OpCode code = op_named(name).code;
  const std::optional<Word> left = constant_of(a), right = constant_of(b);
  if (code <= OpCode::ShrUI) {
    if (const auto value = left && right ? evaluate_integer(code, element, *left, *right) : std::nullopt)
      return number(element, *value);
    if (code == OpCode::AddI && left == 0) return b;
    if ((code <= OpCode::SubI && right == 0) ||
        ((code == OpCode::MulI || code == OpCode::DivSI) && right == 1))
      return a;
  }
  return pure("v", a.type(), name, {a, b});
}

Operand Values::parameter(llvm::CallInst& call) {
  const Operand& argument = arguments_.at(parameter_name(&call));
  if (call.getType()->isPointerTy()) return argument;
  // The other side may use as an address what this side only computes with.
  if (argument.type().kind == TypeKind::Pointer)
    return convert(pure("address", Type::scalar(Element::I64), "pto.castptr", {argument}), Element::Index);
  return convert(argument, element_of(call.getType()));
}

Operand Values::compare(llvm::CmpInst& comparison) {
  const auto side = [&](int i) {
    llvm::Value* value = comparison.getOperand(i);
    return value->getType()->isPointerTy() ? as_integer(value) : of(value);
  };
  const Operands sides{side(0), side(1)};
  const llvm::CmpInst::Predicate predicate = comparison.getPredicate();
  if (comparison.isFPPredicate())
    return pure("test", Type::scalar(Element::I1), "arith.cmpf", sides, {}, predicate);
  return pure("test", Type::scalar(Element::I1), "arith.cmpi", sides, {},
              static_cast<int64_t>(kPredicates[predicate - llvm::CmpInst::ICMP_EQ]));
}

Operand Values::select(llvm::SelectInst& choice) {
  llvm::Value* left = nullptr;
  llvm::Value* right = nullptr;
  const llvm::SelectPatternFlavor flavour = llvm::matchSelectPattern(&choice, left, right).Flavor;
  for (const auto& [extreme, name] : kExtremes)
    if (extreme == flavour && choice.getType()->isIntegerTy()) return binary(name, of(left), of(right));
  const Operand condition = of(choice.getCondition());
  const std::array sides{for_merge(choice.getTrueValue(), choice), for_merge(choice.getFalseValue(), choice)};
  if (sides[0].type().kind == TypeKind::Pointer)
    return builder.branch(condition, {}, {}, [&] { return std::vector<std::array<Operand, 2>>{sides}; })[0];
  return pure("pick", sides[0].type(), "arith.select", {condition, sides[0], sides[1]});
}

Operand Values::cast(llvm::Operator& op) {
  llvm::Value* from = op.getOperand(0);
  const Element to = element_of(op.getType());
  switch (op.getOpcode()) {
    case Instruction::IntToPtr: return to_pointer(from);
    case Instruction::PtrToInt: return convert(as_integer(from), to);
    case Instruction::BitCast: return pure("bits", Type::scalar(to), "arith.bitcast", {of(from)});
    case Instruction::ZExt:
    case Instruction::UIToFP:
    case Instruction::FPToUI: return convert(of(from), to, true);
    default: return convert(of(from), to);
  }
}

Operand Values::compute(llvm::Operator& op) {
  const llvm::Type* type = op.getType();
  const unsigned code = op.getOpcode();
  const auto* test = llvm::dyn_cast<llvm::ICmpInst>(&op);
  if (op.getNumOperands() > 0 && has_odd_width(op.getOperand(0)->getType()) &&
      (test != nullptr ? test->isSigned() : llvm::is_contained(kSignedOps, code)))
    refuse("signed arithmetic on {} bits", op.getOperand(0)->getType()->getIntegerBitWidth());
  const Operand result = compute_widened(op);
  if (!has_odd_width(type)) return result;
  return binary("arith.andi", result,
                number(element_of(type), INT64_MAX >> (63 - type->getIntegerBitWidth())));
}

Operand Values::compute_widened(llvm::Operator& op) {
  const unsigned code = op.getOpcode();
  for (const auto& [opcode, name] : kBinaryOps) {
    if (opcode != code) continue;
    const Operand left = of(op.getOperand(0));
    return binary(name, left, of(op.getOperand(1)));
  }
  if (Instruction::isCast(code)) return cast(op);
  if (auto* element = llvm::dyn_cast<llvm::GEPOperator>(&op)) return element_address(*element);
  if (auto* comparison = llvm::dyn_cast<llvm::CmpInst>(&op)) return compare(*comparison);
  if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(&op)) return select(*choice);
  if (code == Instruction::Freeze) return of(op.getOperand(0));
  if (code == Instruction::FNeg)
    return pure("v", Type::scalar(element_of(op.getType())), "arith.negf", {of(op.getOperand(0))});
  if (code == Instruction::AtomicRMW || code == Instruction::AtomicCmpXchg)
    refuse("an atomic operation on a scalar");
  refuse("LLVM's instruction '{}'", Instruction::getOpcodeName(code));
}

std::optional<Operand> Values::compute_intrinsic(llvm::CallInst& call) {
  const llvm::Intrinsic::ID id = call.getIntrinsicID();
  for (const auto& [intrinsic, name] : kBinaryIntrinsics) {
    if (intrinsic != id) continue;
    const Operand left = of(call.getArgOperand(0));
    return binary(name, left, of(call.getArgOperand(1)));
  }
  // LLVM makes this of a switch whose cases are multiples of a power of two.
  if (const auto left = id == llvm::Intrinsic::fshl ? known(call.getArgOperand(2)) : std::nullopt) {
    const Operand high = of(call.getArgOperand(0)), low = of(call.getArgOperand(1));
    const Element element = high.type().element;
    const int64_t bits = call.getType()->getIntegerBitWidth(), shift = *left & (bits - 1);
    const Operand moved = binary("arith.shli", high, number(element, shift));
    return binary("arith.ori", moved, binary("arith.shrui", low, number(element, bits - shift)));
  }
  if (id == llvm::Intrinsic::expect) return of(call.getArgOperand(0));
  if (id != llvm::Intrinsic::abs && id != llvm::Intrinsic::fabs) return std::nullopt;
  const Operand value = of(call.getArgOperand(0));
  const Type type = value.type();
  if (id == llvm::Intrinsic::abs)
    return binary("arith.maxsi", value, binary("arith.subi", number(type.element, 0), value));
  const Element bits = size_of(type.element) == 2 ? Element::I16 : Element::I32;
  const Operand word = pure("bits", Type::scalar(bits), "arith.bitcast", {value});
  return pure("v", type, "arith.bitcast",
              {binary("arith.andi", word, number(bits, bits == Element::I16 ? INT16_MAX : INT32_MAX))});
}

}  // namespace ptolab::lifter
