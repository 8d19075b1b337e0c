#include "lifter/lift/counted_loop.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Module.h>

namespace ptolab::lifter {

std::optional<CountedLoop> CountedLoop::of(const llvm::Loop& loop, const Values& values) {
  llvm::BasicBlock* header = loop.getHeader();
  const auto* jump = llvm::dyn_cast<llvm::BranchInst>(header->getTerminator());
  if (loop.getExitingBlock() != header || jump == nullptr || header == loop.getLoopLatch() ||
      llvm::any_of(*header, [](const llvm::Instruction& each) { return each.mayReadOrWriteMemory(); }))
    return std::nullopt;
  const auto* test = llvm::dyn_cast<llvm::ICmpInst>(jump->getCondition());
  if (test == nullptr || test->isEquality() || !test->getOperand(0)->getType()->isIntegerTy())
    return std::nullopt;
  const unsigned varying = loop.isLoopInvariant(test->getOperand(0)) ? 1 : 0;
  llvm::CmpInst::Predicate holds =
      loop.contains(jump->getSuccessor(0)) ? test->getPredicate() : test->getInversePredicate();
  if (varying == 1) holds = llvm::CmpInst::getSwappedPredicate(holds);

  CountedLoop counted;
  llvm::Value* compared = test->getOperand(varying);
  const bool is_widened = llvm::isa<llvm::SExtInst, llvm::ZExtInst>(compared);
  counted.counter = llvm::dyn_cast<llvm::PHINode>(
      is_widened ? llvm::cast<llvm::CastInst>(compared)->getOperand(0) : compared);
  counted.bound_ = test->getOperand(1 - varying);
  if (counted.counter == nullptr || counted.counter->getParent() != header ||
      !loop.isLoopInvariant(counted.bound_))
    return std::nullopt;
  const auto* next =
      llvm::dyn_cast<llvm::BinaryOperator>(counted.counter->getIncomingValueForBlock(loop.getLoopLatch()));
  if (next == nullptr || next->getOperand(0) != counted.counter || !loop.isLoopInvariant(next->getOperand(1)))
    return std::nullopt;
  counted.subtracts_ = next->getOpcode() == llvm::Instruction::Sub;
  if (!counted.subtracts_ && next->getOpcode() != llvm::Instruction::Add) return std::nullopt;
  counted.start_ = counted.counter->getIncomingValueForBlock(loop.getLoopPreheader());
  counted.step_ = next->getOperand(1);
  counted.descends_ = llvm::ICmpInst::isGT(holds) || llvm::ICmpInst::isGE(holds);
  counted.includes_bound_ = llvm::ICmpInst::isNonStrictPredicate(holds);
  counted.bound_is_signed_ = llvm::ICmpInst::isSigned(holds);
  counted.counter_is_signed_ = is_widened ? llvm::isa<llvm::SExtInst>(compared) : counted.bound_is_signed_;

  // What remains are loops whose counter may wrap round, which only `scf.while` follows.
  const std::optional<int64_t> step = values.known(counted.step_);
  const unsigned bits = counted.counter->getType()->getIntegerBitWidth();
  const bool against_sign = counted.counter_is_signed_ && !counted.bound_is_signed_;
  if (step ? step == 0 || ((*step < 0) != counted.subtracts_) != counted.descends_
           : counted.descends_ || counted.subtracts_)
    return std::nullopt;
  if (against_sign && (counted.descends_ || !values.is_natural(counted.start_))) return std::nullopt;
  if (counted.descends_ && !counted.counter_is_signed_ &&
      (counted.includes_bound_ || std::abs(*step) != 1 || bits == 64))
    return std::nullopt;
  if (bits == 64 && counted.includes_bound_ && !next->hasNoSignedWrap() && !values.is_natural(counted.bound_))
    return std::nullopt;
  // An `scf.for` counts in signed numbers, and downwards in their negatives.
  if (bits == 64 &&
      (counted.descends_ ? values.known(counted.bound_) == INT64_MIN
                         : !counted.counter_is_signed_ && values.known(counted.start_).value_or(0) < 0))
    return std::nullopt;
  if (bits < 32) {
    const std::optional<int64_t> bound = values.known(counted.bound_);
    if (!bound || !step || std::abs(*bound) + std::abs(*step) >= int64_t{1} << (bits - 1) ||
        (*bound < 0 && !counted.counter_is_signed_))
      return std::nullopt;
  }
  return counted;
}

std::array<Operand, 3> CountedLoop::range(Values& values) const {
  const bool start_fits = counter_is_signed_ || values.is_natural(start_);
  const bool bound_fits = bound_is_signed_ || values.is_natural(bound_);
  if (start_fits && bound_fits && !descends_ && !subtracts_ && !includes_bound_ &&
      bound_->getType() == start_->getType())
    return {values.of(start_), values.of(bound_), values.of(step_)};

  const auto index = [&](int64_t number) { return values.number(Element::Index, number); };
  // An unsigned number that has wrapped below 0 must stay a large one.
  const auto wide = [&](llvm::Value* value, bool fits) {
    const Operand given = values.convert(values.of(value), Element::Index, !fits);
    return fits || !value->getType()->isIntegerTy(64) ? given
                                                      : values.binary("arith.minui", given, index(INT64_MAX));
  };
  const auto signed_as = [&](const Operand& value, bool flips) {
    return flips ? values.binary("arith.subi", index(0), value) : value;
  };
  return {signed_as(wide(start_, start_fits), descends_),
          values.binary("arith.addi", signed_as(wide(bound_, bound_fits), descends_),
                        index(includes_bound_ ? 1 : 0)),
          signed_as(wide(step_, true), descends_ != subtracts_)};
}

Operand CountedLoop::counter_at(const Operand& place, Values& values) const {
  return values.convert(
      descends_ ? values.binary("arith.subi", values.number(Element::Index, 0), place) : place,
      values.element_of(counter->getType()));
}

}  // namespace ptolab::lifter
