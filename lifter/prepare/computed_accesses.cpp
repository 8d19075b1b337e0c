#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "lifter/markers.h"
#include "lifter/prepare/local_pointers.h"
#include "lifter/prepare/locals.h"

namespace ptolab::lifter {
namespace {

/// An array of up to so many numbers becomes choices, which the passes see through.
constexpr int64_t kMostChosenNumbers = 8;
constexpr int64_t kMostChosenBytes = 1 << 14;
constexpr int64_t kMostCopiedBytes = 1 << 16;

llvm::Type* innermost(llvm::Type* type) {
  return type->isArrayTy() ? innermost(type->getArrayElementType()) : type;
}

class Expansion {
 public:
  Expansion(llvm::Function& function, Places& places)
      : function_(function),
        layout_(function.getDataLayout()),
        places_(places),
        builder_(function.getContext()) {}

  bool run() {
    // `volatile` keeps a variable in memory, but nothing else can see it there.
    for (llvm::Instruction& instruction : llvm::instructions(function_)) {
      llvm::Value* pointer = llvm::getLoadStorePointerOperand(&instruction);
      if (pointer == nullptr || !instruction.isVolatile() || LocalPointers::variables_of(pointer).empty())
        continue;
      if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) load->setVolatile(false);
      if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) store->setVolatile(false);
      changed_ = true;
    }
    if (changed_) return true;
    for (llvm::Instruction& instruction : llvm::instructions(function_))
      for (llvm::Value* pointer : pointers_used_by(instruction))
        // SROA also leaves the copies of a struct's padding.
        if (!llvm::isa<llvm::AllocaInst>(pointer->stripInBoundsConstantOffsets()) ||
            llvm::isa<llvm::MemIntrinsic>(instruction))
          for (llvm::AllocaInst* variable : LocalPointers::variables_of(pointer)) computed_.insert(variable);
    if (computed_.empty()) return split_leftovers();
    for (llvm::Instruction* instruction : users())
      if (auto* block = llvm::dyn_cast<llvm::MemIntrinsic>(instruction)) split(*block);
    const std::vector<llvm::Instruction*> accesses = users();
    choose_arrays(accesses);
    for (llvm::Instruction* access : accesses) rewrite(*access);
    return changed_;
  }

 private:
  static std::vector<llvm::Value*> pointers_used_by(llvm::Instruction& instruction) {
    if (llvm::Value* pointer = llvm::getLoadStorePointerOperand(&instruction)) return {pointer};
    if (!llvm::isa<llvm::MemIntrinsic, llvm::ICmpInst, llvm::PtrToIntInst>(instruction)) return {};
    std::vector<llvm::Value*> pointers;
    for (llvm::Value* operand : instruction.operands())
      if (operand->getType()->isPointerTy() && !llvm::isa<llvm::Function>(operand))
        pointers.push_back(operand);
    return pointers;
  }

  /// Of the variables that are reached through a computed pointer.
  std::vector<llvm::Instruction*> users() const {
    std::vector<llvm::Instruction*> found;
    const auto is_computed = [&](llvm::Value* pointer) {
      return llvm::any_of(LocalPointers::variables_of(pointer),
                          [&](auto* each) { return computed_.contains(each); });
    };
    for (llvm::Instruction& instruction : llvm::instructions(function_))
      if (llvm::any_of(pointers_used_by(instruction), is_computed)) found.push_back(&instruction);
    return found;
  }

  int64_t bytes_in(llvm::Type* type) const { return static_cast<int64_t>(layout_.getTypeStoreSize(type)); }

  /// What SROA leaves of a struct's padding: fills and copies of a few bytes, and accesses of odd widths.
  bool split_leftovers() {
    const auto is_local = [](llvm::Value* pointer) { return !LocalPointers::variables_of(pointer).empty(); };
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function_))) {
      if (auto* block = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction)) {
        if (llvm::any_of(pointers_used_by(*block), is_local)) split(*block);
      } else if (llvm::isa<llvm::LoadInst, llvm::StoreInst>(instruction) &&
                 has_odd_width(llvm::getLoadStoreType(&instruction))) {
        split_into_bytes(instruction);
      }
    }
    return changed_;
  }

  void split_into_bytes(llvm::Instruction& access) {
    builder_.SetInsertPoint(&access);
    llvm::Type* type = llvm::getLoadStoreType(&access);
    llvm::Type* byte = builder_.getInt8Ty();
    llvm::Value* loaded = llvm::Constant::getNullValue(type);
    for (int64_t i = 0; i < bytes_in(type); ++i) {
      llvm::Value* place =
          builder_.CreateConstInBoundsGEP1_64(byte, llvm::getLoadStorePointerOperand(&access), i);
      if (llvm::isa<llvm::StoreInst>(access))
        builder_.CreateStore(
            builder_.CreateZExtOrTrunc(builder_.CreateLShr(access.getOperand(0), 8 * i), byte), place);
      else
        loaded = builder_.CreateOr(
            builder_.CreateShl(builder_.CreateZExtOrTrunc(builder_.CreateLoad(byte, place), type), 8 * i),
            loaded);
    }
    if (llvm::isa<llvm::LoadInst>(access)) access.replaceAllUsesWith(loaded);
    access.eraseFromParent();
    changed_ = true;
  }

  void split(llvm::MemIntrinsic& block) {
    const auto* length = llvm::dyn_cast<llvm::ConstantInt>(block.getLength());
    auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&block);
    const auto* fill = llvm::dyn_cast<llvm::ConstantInt>(block.getArgOperand(1));
    if (length == nullptr || length->getValue().ugt(kMostCopiedBytes) || (copy == nullptr && fill == nullptr))
      return;
    const auto bytes = static_cast<int64_t>(length->getZExtValue());
    const llvm::Align word(8);
    const llvm::Align aligned =
        std::min({block.getDestAlign().valueOrOne(),
                  copy == nullptr ? word : copy->getSourceAlign().valueOrOne(), word});
    llvm::Type* unit = builder_.getIntNTy(8 * llvm::commonAlignment(aligned, bytes).value());
    for (llvm::Value* pointer : pointers_used_by(block))
      for (llvm::AllocaInst* variable : LocalPointers::variables_of(pointer))
        if (llvm::Type* number = innermost(variable->getAllocatedType());
            !number->isAggregateType() && bytes % bytes_in(number) == 0)
          unit = number;
    builder_.SetInsertPoint(&block);
    const auto at = [&](llvm::Value* pointer, size_t i) {
      return builder_.CreateConstInBoundsGEP1_64(unit, pointer, i);
    };
    std::vector<llvm::Value*> values(bytes / bytes_in(unit));
    for (size_t i = 0; i < values.size(); ++i)
      values[i] =
          copy != nullptr
              ? builder_.CreateLoad(unit, at(copy->getRawSource(), i))
              : builder_.CreateBitOrPointerCast(
                    builder_.getInt(llvm::APInt::getSplat(8 * bytes_in(unit), fill->getValue())), unit);
    for (size_t i = 0; i < values.size(); ++i) builder_.CreateStore(values[i], at(block.getRawDest(), i));
    block.eraseFromParent();
    changed_ = true;
  }

  void choose_arrays(const std::vector<llvm::Instruction*>& accesses) {
    for (llvm::AllocaInst* variable : computed_)
      if (llvm::Type* number = innermost(variable->getAllocatedType());
          (number->isIntegerTy() || number->isFloatingPointTy()) &&
          pointers_.bytes_of(*variable) > kMostChosenNumbers * bytes_in(number))
        arrays_[variable] = nullptr;
    for (llvm::Instruction* access : accesses) {
      if (llvm::isa<llvm::ICmpInst, llvm::PtrToIntInst>(access)) continue;
      for (llvm::Value* pointer : pointers_used_by(*access)) {
        const std::vector<llvm::AllocaInst*> variables = LocalPointers::variables_of(pointer);
        for (llvm::AllocaInst* variable : variables)
          if (variables.size() > 1 || llvm::isa<llvm::MemIntrinsic>(access) ||
              llvm::getLoadStoreType(access) != innermost(variable->getAllocatedType()))
            arrays_.erase(variable);
      }
    }
  }

  llvm::Value* call(std::string marker, llvm::Type* result, llvm::ArrayRef<llvm::Value*> operands) {
    llvm::raw_string_ostream(marker) << '.' << *result;
    return builder_.CreateCall(
        function_.getParent()->getOrInsertFunction(marker, llvm::FunctionType::get(result, true)), operands);
  }

  void access_array(llvm::Instruction& access, llvm::AllocaInst* variable) {
    llvm::Type* number = llvm::getLoadStoreType(&access);
    llvm::Value*& array = arrays_[variable];
    if (array == nullptr) {
      const llvm::IRBuilderBase::InsertPointGuard outer(builder_);
      builder_.SetInsertPoint(variable);
      array = call("ptolab_array", builder_.getInt32Ty(),
                   {llvm::Constant::getNullValue(number),
                    builder_.getInt64(pointers_.bytes_of(*variable) / bytes_in(number))});
    }
    llvm::Value* pointer = llvm::getLoadStorePointerOperand(&access);
    const auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(pointer);
    const bool is_direct = element != nullptr && element->getPointerOperand() == variable &&
                           element->getNumIndices() == 2 && element->getResultElementType() == number &&
                           element->getSourceElementType() == variable->getAllocatedType();
    llvm::Value* index = is_direct ? builder_.CreateSExtOrTrunc(element->getOperand(2), builder_.getInt64Ty())
                                   : builder_.CreateExactSDiv(
                                         builder_.CreateSub(pointers_.address_of(pointer),
                                                            builder_.getInt64(pointers_.base_of(variable))),
                                         builder_.getInt64(bytes_in(number)));
    if (llvm::isa<llvm::LoadInst>(access))
      return replace(&access, call("ptolab_array_get", number, {array, index}));
    call("ptolab_array_set", builder_.getVoidTy(), {array, index, access.getOperand(0)});
    access.eraseFromParent();
  }

  void choose_field(llvm::Instruction& access, llvm::Value* pointer) {
    llvm::Type* type = llvm::getLoadStoreType(&access);
    std::vector<Field> fields = pointers_.fields_of(pointer);
    if (fields.empty()) places_.refuse(access, "this access lies outside its variable");
    const Field first = fields[0];
    std::erase_if(fields, [&](const Field& field) {
      return field.offset < 0 || field.offset + bytes_in(type) > pointers_.bytes_of(*field.variable);
    });
    llvm::Value* loaded = nullptr;
    // It is a fault only if it is reached, which the last copy of an unrolled loop's body never is.
    if (fields.empty()) {
      const int64_t length = pointers_.bytes_of(*first.variable) / bytes_in(type);
      pointers_.check(builder_.getInt64(first.offset < 0 ? -1 : length), length);
      if (llvm::isa<llvm::LoadInst>(access)) loaded = llvm::Constant::getNullValue(type);
    }
    for (const auto& [variable, offset, chosen] : llvm::reverse(fields)) {
      llvm::Value* place = builder_.CreateConstInBoundsGEP1_64(builder_.getInt8Ty(), variable, offset);
      llvm::Value* old = builder_.CreateAlignedLoad(type, place, llvm::Align(1));
      if (llvm::isa<llvm::StoreInst>(access))
        builder_.CreateAlignedStore(builder_.CreateSelect(chosen, access.getOperand(0), old), place,
                                    llvm::Align(1));
      else
        loaded = loaded == nullptr ? old : builder_.CreateSelect(chosen, old, loaded);
    }
    if (loaded != nullptr) access.replaceAllUsesWith(loaded);
    access.eraseFromParent();
  }

  void rewrite(llvm::Instruction& access) {
    builder_.SetInsertPoint(&access);
    const std::vector<llvm::Value*> pointers = pointers_used_by(access);
    if (llvm::isa<llvm::MemIntrinsic>(access)) return;
    if (const auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(&access)) {
      if (llvm::any_of(pointers, [](llvm::Value* pointer) {
            return !llvm::isa<llvm::ConstantPointerNull>(pointer) &&
                   LocalPointers::variables_of(pointer).empty();
          }))
        return;
      llvm::Value* left = pointers_.address_of(pointers[0]);
      replace(&access,
              builder_.CreateICmp(comparison->getPredicate(), left, pointers_.address_of(pointers[1])));
    } else if (llvm::isa<llvm::PtrToIntInst>(access)) {
      replace(&access, builder_.CreateZExtOrTrunc(pointers_.address_of(pointers[0]), access.getType()));
    } else if (const std::vector<llvm::AllocaInst*> variables = LocalPointers::variables_of(pointers[0]);
               arrays_.contains(variables[0])) {
      access_array(access, variables[0]);
    } else if (llvm::isa<llvm::AllocaInst>(pointers[0]->stripInBoundsConstantOffsets())) {
      return;
    } else {
      if (pointers_.bytes_of(*variables[0]) > kMostChosenBytes)
        places_.refuse(access,
                       "a computed index into a variable of more than {} bytes that is no array of numbers",
                       kMostChosenBytes);
      choose_field(access, pointers[0]);
    }
    changed_ = true;
  }

  llvm::Function& function_;
  const llvm::DataLayout& layout_;
  Places& places_;
  llvm::IRBuilder<> builder_;
  LocalPointers pointers_{builder_, layout_};
  llvm::SetVector<llvm::AllocaInst*> computed_;
  std::map<llvm::AllocaInst*, llvm::Value*> arrays_;  ///< With the call that declares each, once it is made.
  bool changed_ = false;
};

}  // namespace

bool expand_computed_accesses(llvm::Function& function, Places& places) {
  return Expansion(function, places).run();
}

}  // namespace ptolab::lifter
