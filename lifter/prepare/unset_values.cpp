#include "lifter/prepare/unset_values.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "lifter/markers.h"
#include "lifter/prepare/parameters.h"

namespace ptolab::lifter {
namespace {

/// Whether it only computes, so that LLVM may run it on paths that have no use for its result.
bool only_computes(const llvm::Instruction& instruction) {
  return !instruction.mayReadOrWriteMemory() && !instruction.isTerminator() &&
         !instruction.getType()->isVoidTy();
}

bool merges_null(llvm::Instruction& instruction) {
  return llvm::isa<llvm::PHINode, llvm::SelectInst>(instruction) &&
         llvm::any_of(instruction.operands(), llvm::IsaPred<llvm::ConstantPointerNull>) &&
         !roots_of(&instruction).pointers.empty();
}

class UnsetValues {
 public:
  explicit UnsetValues(llvm::Function& function) : function_(function), builder_(function.getContext()) {}

  void check() {
    for (llvm::Instruction& instruction : llvm::instructions(function_))
      if (marker_of(&instruction) == "unset")
        spread(&instruction, description_of(llvm::cast<llvm::CallInst>(instruction)));
      else if (merges_null(instruction))
        spread(&instruction, "a pointer that is still null");
    if (causes_.empty()) return;
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function_))
      for (llvm::Instruction& instruction : llvm::make_early_inc_range(*block))
        causes_.contains(&instruction) ? follow(instruction) : guard(instruction);
    for (const auto& [merge, flag] : merges_)
      for (llvm::BasicBlock* from : merge->blocks())
        flag->addIncoming(merged_flag(*merge, merge->getIncomingValueForBlock(from)), from);
    for (llvm::CallInst* call : calls_of("unset", function_))
      replace(call, llvm::UndefValue::get(call->getType()));
  }

 private:
  static std::string description_of(const llvm::CallInst& unset) {
    const std::string_view name = text_of(unset.getArgOperand(0));
    if (name == "retval") return "the result of a function that ended without a return";
    return name.empty() ? "a tile's address or size before it is set"
                        : fmt::format("the variable '{}' before it is set", name);
  }

  void spread(llvm::Instruction* source, const std::string& cause) {
    for (std::vector open{source}; !open.empty();) {
      llvm::Instruction* value = open.back();
      open.pop_back();
      if (!causes_.try_emplace(value, cause).second) continue;
      for (llvm::User* user : value->users())
        if (auto* further = llvm::cast<llvm::Instruction>(user); only_computes(*further))
          open.push_back(further);
    }
  }

  llvm::Value* flag_of(llvm::Value* value) {
    llvm::Value* flag = flags_.lookup(value);
    return flag == nullptr ? builder_.getFalse() : flag;
  }

  llvm::Value* merged_flag(llvm::Instruction& merge, llvm::Value* value) {
    return llvm::isa<llvm::ConstantPointerNull>(value) && merges_null(merge) ? builder_.getTrue()
                                                                             : flag_of(value);
  }

  /// Computes beside a value whether it is unset.
  void follow(llvm::Instruction& value) {
    builder_.SetInsertPoint(&value);
    llvm::Value* flag = builder_.getInt1(marker_of(&value) == "unset");
    if (auto* merge = llvm::dyn_cast<llvm::PHINode>(&value)) {
      flag = merges_.emplace_back(merge, builder_.CreatePHI(builder_.getInt1Ty(), 0, "is_unset")).second;
    } else if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(&value)) {
      flag = builder_.CreateLogicalOr(
          flag_of(choice->getCondition()),
          builder_.CreateSelect(choice->getCondition(), merged_flag(value, choice->getTrueValue()),
                                merged_flag(value, choice->getFalseValue())));
    } else {
      for (llvm::Value* operand : value.operands()) flag = builder_.CreateOr(flag, flag_of(operand));
    }
    flags_[&value] = flag;
  }

  void guard(llvm::Instruction& effect) {
    // The assembly that we read only writes, although it is often declared to read too.
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&effect);
    if (llvm::isa<llvm::ReturnInst>(effect) || marker_of(&effect) == "sync_address" ||
        (call != nullptr && call->isInlineAsm()))
      return;
    for (const llvm::Use& operand : effect.operands()) {
      const auto cause = causes_.find(operand);
      if (cause == causes_.end()) continue;
      const bool of_tile = marker_of(&effect) == "tile";
      const std::string what = !of_tile                                 ? cause->second
                               : operand.getOperandNo() == kTileAddress ? "a tile before it has had a TASSIGN"
                                                                        : "a tile before it has a valid size";
      builder_.SetInsertPoint(&effect);
      const llvm::FunctionCallee check = function_.getParent()->getOrInsertFunction(
          "ptolab_if_unset", builder_.getVoidTy(), builder_.getInt1Ty(), builder_.getPtrTy(),
          builder_.getInt1Ty());
      builder_.CreateCall(
          check, {flag_of(operand), builder_.CreateGlobalString(what, ".str"), builder_.getInt1(of_tile)});
    }
  }

  llvm::Function& function_;
  llvm::IRBuilder<> builder_;
  llvm::DenseMap<llvm::Value*, std::string> causes_;  ///< For each value that may be unset.
  llvm::DenseMap<llvm::Value*, llvm::Value*> flags_;
  std::vector<std::pair<llvm::PHINode*, llvm::PHINode*>> merges_;
};

}  // namespace

llvm::Value* unset_value(llvm::Type* type, llvm::StringRef name, llvm::Instruction* before) {
  llvm::IRBuilder<> builder(before);
  std::string symbol = "ptolab_unset.";
  llvm::raw_string_ostream(symbol) << *type;
  auto* callee = llvm::cast<llvm::Function>(
      before->getModule()->getOrInsertFunction(symbol, type, builder.getPtrTy()).getCallee());
  callee->setDoesNotAccessMemory();
  callee->setDoesNotThrow();
  callee->setWillReturn();
  callee->setSpeculatable();
  return builder.CreateCall(callee, builder.CreateGlobalString(name, ".str"));
}

void mark_unset_variables(llvm::Function& function) {
  llvm::BasicBlock& first = function.getEntryBlock();
  llvm::Instruction* start = &*first.getFirstNonPHIOrDbgOrAlloca();
  for (llvm::Instruction& instruction : first) {
    auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (variable == nullptr) break;
    // Those of clang's own have a dot in their names.
    llvm::Type* type = variable->getAllocatedType();
    if (type->isSingleValueType() && !variable->getName().contains('.'))
      llvm::IRBuilder<>(start).CreateStore(unset_value(type, variable->getName(), start), variable);
  }
}

void check_unset_values(llvm::Function& function) { UnsetValues(function).check(); }

}  // namespace ptolab::lifter
