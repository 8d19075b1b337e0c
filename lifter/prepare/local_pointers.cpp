#include "lifter/prepare/local_pointers.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Module.h>

#include <numeric>

namespace ptolab::lifter {
namespace {

struct Offset {
  int64_t bytes = 0;
  std::vector<std::pair<llvm::Value*, int64_t>> steps;  ///< Computed indices, and their bytes.
};

Offset offset_of(const llvm::GetElementPtrInst& element, const llvm::DataLayout& layout) {
  llvm::MapVector<llvm::Value*, llvm::APInt> computed;
  llvm::APInt bytes(64, 0);
  element.collectOffset(layout, 64, computed, bytes);
  Offset offset{bytes.getSExtValue()};
  for (const auto& [index, size] : computed) offset.steps.emplace_back(index, size.getSExtValue());
  return offset;
}

/// Whether the number is sure to lie from 0 up to `length`. A toggled flag is, through any number of phis.
bool stays_below(llvm::Value* index, int64_t length, const llvm::DataLayout& layout,
                 std::set<llvm::Value*>& seen) {
  if (!seen.insert(index).second) return true;
  const auto stays = [&](llvm::Value* other) { return stays_below(other, length, layout, seen); };
  if (llvm::computeConstantRangeIncludingKnownBits(index, false, layout).getUnsignedMax().ult(length))
    return true;
  if (auto* merged = llvm::dyn_cast<llvm::PHINode>(index))
    return llvm::all_of(merged->incoming_values(), stays);
  if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(index))
    return stays(choice->getTrueValue()) && stays(choice->getFalseValue());
  if (auto* cast = llvm::dyn_cast<llvm::CastInst>(index); cast != nullptr && cast->isIntegerCast())
    return length <= INT8_MAX && !cast->getSrcTy()->isIntegerTy(1) && stays(cast->getOperand(0));
  auto* flip = llvm::dyn_cast<llvm::BinaryOperator>(index);
  if (flip == nullptr || length != 2) return false;
  const auto* minuend = llvm::dyn_cast<llvm::ConstantInt>(flip->getOperand(0));
  const bool flips = flip->getOpcode() == llvm::Instruction::Xor ||
                     (flip->getOpcode() == llvm::Instruction::Sub && minuend != nullptr && minuend->isOne());
  return flips && llvm::all_of(flip->operands(), stays);
}

}  // namespace

std::vector<llvm::AllocaInst*> LocalPointers::variables_of(llvm::Value* pointer) {
  llvm::SmallVector<const llvm::Value*> objects;
  llvm::getUnderlyingObjects(pointer, objects, nullptr, 0);
  std::vector<llvm::AllocaInst*> variables;
  for (const llvm::Value* object : objects) {
    if (llvm::isa<llvm::UndefValue, llvm::ConstantPointerNull>(object)) continue;
    const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(object);
    if (variable == nullptr || !variable->isStaticAlloca()) return {};
    variables.push_back(const_cast<llvm::AllocaInst*>(variable));
  }
  return variables;
}

int64_t LocalPointers::bytes_of(const llvm::AllocaInst& variable) const {
  return static_cast<int64_t>(variable.getAllocationSize(layout_)->getFixedValue());
}

int64_t LocalPointers::base_of(llvm::AllocaInst* variable) {
  return bases_.try_emplace(variable, (std::ssize(bases_) + 1) << 32).first->second;
}

void LocalPointers::check(llvm::Value* index, int64_t length) {
  if (std::set<llvm::Value*> seen; stays_below(index, length, layout_, seen)) return;
  const llvm::FunctionCallee within = builder_.GetInsertBlock()->getModule()->getOrInsertFunction(
      "ptolab_within", builder_.getVoidTy(), builder_.getInt64Ty(), builder_.getInt64Ty());
  builder_.CreateCall(within,
                      {builder_.CreateSExtOrTrunc(index, builder_.getInt64Ty()), builder_.getInt64(length)});
}

std::vector<Field> LocalPointers::step(llvm::GetElementPtrInst& element) {
  std::vector<Field> fields = fields_of(element.getPointerOperand());
  const Offset offset = offset_of(element, layout_);
  for (Field& field : fields) field.offset += offset.bytes;
  const auto* array = llvm::dyn_cast<llvm::ArrayType>(element.getSourceElementType());
  for (const auto& [index, bytes] : offset.steps) {
    const bool has_length =
        array != nullptr && element.getNumIndices() == 2 && element.getOperand(2) == index;
    std::vector<Field> further;
    for (const Field& field : fields) {
      const int64_t first = has_length ? 0 : -(field.offset / bytes);
      const int64_t end = has_length ? static_cast<int64_t>(array->getNumElements())
                                     : (bytes_of(*field.variable) - field.offset + bytes - 1) / bytes;
      if (&field == fields.data() && (has_length || (fields.size() == 1 && first == 0))) check(index, end);
      for (int64_t i = first; i < end; ++i) {
        llvm::Value* here = builder_.CreateICmpEQ(index, llvm::ConstantInt::getSigned(index->getType(), i));
        further.push_back({field.variable, field.offset + i * bytes, builder_.CreateAnd(here, field.chosen)});
      }
    }
    fields = std::move(further);
  }
  return fields;
}

// Every offset that differs from the first by a multiple of all the steps on the way.
std::vector<LocalPointers::Spot> LocalPointers::spots_of(llvm::PHINode& merged) {
  std::map<llvm::Value*, int64_t> shifts;
  std::vector<Spot> starts;
  int64_t period = 0;
  const std::function<void(llvm::Value*, int64_t)> follow = [&](llvm::Value* pointer, int64_t shift) {
    const auto [known, is_new] = shifts.try_emplace(pointer, shift);
    period = std::gcd(period, shift - known->second);
    if (!is_new) return;
    if (auto* variable = llvm::dyn_cast<llvm::AllocaInst>(pointer)) {
      starts.emplace_back(variable, shift);
    } else if (auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(pointer)) {
      const Offset offset = offset_of(*element, layout_);
      for (const auto& [index, bytes] : offset.steps) period = std::gcd(period, bytes);
      follow(element->getPointerOperand(), shift + offset.bytes);
    } else if (auto* choice = llvm::dyn_cast<llvm::Instruction>(pointer)) {
      for (llvm::Value* operand : choice->operands())
        if (operand->getType()->isPointerTy()) follow(operand, shift);
    }
  };
  follow(&merged, 0);
  if (period == 0) return starts;
  std::vector<Spot> spots;
  for (const auto& [variable, start] : starts)
    for (int64_t offset = (start % period + period) % period; offset <= bytes_of(*variable); offset += period)
      spots.emplace_back(variable, offset);
  return spots;
}

std::vector<Field> LocalPointers::fields_of(llvm::Value* pointer) {
  if (auto* variable = llvm::dyn_cast<llvm::AllocaInst>(pointer)) return {{variable, 0, builder_.getTrue()}};
  if (auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(pointer)) return step(*element);
  std::vector<Field> fields;
  if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(pointer)) {
    for (const bool side : {true, false}) {
      llvm::Value* taken = side ? choice->getCondition() : builder_.CreateNot(choice->getCondition());
      for (const Field& field : fields_of(side ? choice->getTrueValue() : choice->getFalseValue()))
        fields.push_back({field.variable, field.offset, builder_.CreateAnd(taken, field.chosen)});
    }
  } else if (auto* merged = llvm::dyn_cast<llvm::PHINode>(pointer)) {
    for (const auto& [variable, offset] : spots_of(*merged))
      fields.push_back(
          {variable, offset,
           builder_.CreateICmpEQ(address_of(merged), builder_.getInt64(base_of(variable) + offset))});
  }
  return fields;
}

llvm::Value* LocalPointers::address_of(llvm::Value* pointer) {
  if (auto* variable = llvm::dyn_cast<llvm::AllocaInst>(pointer)) return builder_.getInt64(base_of(variable));
  auto* instruction = llvm::dyn_cast<llvm::Instruction>(pointer);
  if (instruction == nullptr) return builder_.getInt64(0);
  if (const auto found = addresses_.find(pointer); found != addresses_.end()) return found->second;
  const llvm::IRBuilderBase::InsertPointGuard outer(builder_);
  builder_.SetInsertPoint(instruction);
  if (auto* merged = llvm::dyn_cast<llvm::PHINode>(pointer)) {
    llvm::PHINode* address = builder_.CreatePHI(builder_.getInt64Ty(), merged->getNumIncomingValues());
    addresses_[pointer] = address;
    for (const llvm::Use& incoming : merged->incoming_values())
      address->addIncoming(address_of(incoming), merged->getIncomingBlock(incoming));
    return address;
  }
  if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(pointer)) {
    llvm::Value* first = address_of(choice->getTrueValue());
    return addresses_[pointer] =
               builder_.CreateSelect(choice->getCondition(), first, address_of(choice->getFalseValue()));
  }
  auto& element = llvm::cast<llvm::GetElementPtrInst>(*instruction);
  const Offset offset = offset_of(element, layout_);
  llvm::Value* address =
      builder_.CreateAdd(address_of(element.getPointerOperand()), builder_.getInt64(offset.bytes));
  for (const auto& [index, bytes] : offset.steps)
    address = builder_.CreateAdd(address,
                                 builder_.CreateMul(builder_.CreateSExtOrTrunc(index, builder_.getInt64Ty()),
                                                    builder_.getInt64(bytes)));
  return addresses_[pointer] = address;
}

}  // namespace ptolab::lifter
