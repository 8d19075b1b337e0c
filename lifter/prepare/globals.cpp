#include <llvm/ADT/MapVector.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>

#include "lifter/markers.h"
#include "lifter/prepare/locals.h"

namespace ptolab::lifter {
namespace {

constexpr uint64_t kMostGlobalBytes = 1 << 16;

bool is_set_at_start(const llvm::Value& variable) {
  return llvm::any_of(variable.users(), [](const llvm::User* user) {
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(user);
    if (instruction == nullptr) return !llvm::isa<llvm::GlobalValue>(user) && is_set_at_start(*user);
    return instruction->getFunction()->getName().starts_with("__cxx_global_var_init") &&
           !llvm::isa<llvm::LoadInst>(instruction);
  });
}

void store_fields(llvm::IRBuilder<>& builder, llvm::Constant* value, llvm::Value* place) {
  llvm::Type* type = value->getType();
  if (!type->isAggregateType()) {
    builder.CreateStore(value, place);
    return;
  }
  for (unsigned i = 0; llvm::Constant* field = value->getAggregateElement(i); ++i)
    store_fields(builder, field, builder.CreateConstInBoundsGEP2_32(type, place, 0, i));
}

llvm::GlobalVariable* variable_in(llvm::Value* value) {
  if (auto* expression = llvm::dyn_cast<llvm::ConstantExpr>(value))
    return variable_in(expression->getOperand(0));
  return llvm::dyn_cast<llvm::GlobalVariable>(value);
}

bool is_text(const llvm::GlobalVariable& variable) { return variable.getName().starts_with(".str"); }

}  // namespace

bool localise_globals(llvm::Function& function, Places& places) {
  llvm::MapVector<llvm::GlobalVariable*, llvm::Instruction*> used;
  for (llvm::Instruction& instruction : llvm::instructions(function))
    for (llvm::Value* operand : instruction.operands())
      if (llvm::GlobalVariable* variable = variable_in(operand); variable != nullptr && !is_text(*variable))
        used.insert({variable, &instruction});

  for (const auto& entry : used) {
    llvm::GlobalVariable* variable = entry.first;
    const std::string name = llvm::demangle(variable->getName());
    if (!variable->hasInitializer())
      places.refuse(*entry.second, "the variable {} is not defined in this file", name);
    if (!variable->isConstant() && is_set_at_start(*variable))
      places.refuse(*entry.second, "{} gets its value when the host's program starts; make it constexpr",
                    name);
    if (function.getDataLayout().getTypeAllocSize(variable->getValueType()) > kMostGlobalBytes)
      places.refuse(*entry.second, "the variable {} has more than {} bytes", name, kMostGlobalBytes);
    llvm::convertUsersOfConstantsToInstructions({variable}, &function);
    llvm::IRBuilder<> builder(&function.getEntryBlock(), function.getEntryBlock().begin());
    llvm::Value* copy = builder.CreateAlloca(variable->getValueType());
    variable->replaceUsesWithIf(copy, [&](const llvm::Use& use) {
      const auto* user = llvm::dyn_cast<llvm::Instruction>(use.getUser());
      return user != nullptr && user->getFunction() == &function;
    });
    store_fields(builder, variable->getInitializer(), copy);
  }
  return !used.empty();
}

}  // namespace ptolab::lifter
