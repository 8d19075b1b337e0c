#include "lifter/prepare/launch_size.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include <set>

namespace ptolab::lifter {
namespace {

/// How many launchers a number may be passed through.
constexpr int kMostCallers = 4;

std::vector<llvm::CallInst*> tidied_calls_of(llvm::Function& function, Simplifier& simplifier) {
  const auto calls = [&] {
    std::vector<llvm::CallInst*> found;
    for (llvm::User* user : function.users())
      if (auto* call = llvm::dyn_cast<llvm::CallInst>(user);
          call != nullptr && call->getCalledFunction() == &function)
        found.push_back(call);
    return found;
  };
  std::set<llvm::Function*> callers;
  for (llvm::CallInst* call : calls()) callers.insert(call->getFunction());
  for (llvm::Function* caller : callers) simplifier.tidy(*caller);
  return calls();
}

/// Adds the values that `blocks` can have, or 0 for one that is unknown.
void collect(llvm::Value* blocks, Simplifier& simplifier, int callers_left, std::set<int64_t>& values) {
  if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(blocks)) {
    values.insert(number->getSExtValue());
  } else if (llvm::isa<llvm::ZExtInst, llvm::SExtInst>(blocks)) {
    collect(llvm::cast<llvm::CastInst>(blocks)->getOperand(0), simplifier, callers_left, values);
  } else if (auto* argument = llvm::dyn_cast<llvm::Argument>(blocks);
             argument != nullptr && callers_left > 0) {
    const std::vector<llvm::CallInst*> calls = tidied_calls_of(*argument->getParent(), simplifier);
    if (calls.empty()) values.insert(0);
    for (llvm::CallInst* call : calls)
      collect(call->getArgOperand(argument->getArgNo()), simplifier, callers_left - 1, values);
  } else {
    values.insert(0);
  }
}

}  // namespace

std::optional<int64_t> launch_size(llvm::Function& kernel, Simplifier& simplifier) {
  std::set<int64_t> values;
  for (llvm::CallInst* call : tidied_calls_of(kernel, simplifier)) {
    llvm::Value* blocks = nullptr;
    for (llvm::Instruction* next = call; next != nullptr && blocks == nullptr; next = next->getNextNode())
      if (const auto* launch = llvm::dyn_cast<llvm::CallInst>(next);
          launch != nullptr && launch->getCalledOperand()->getName().starts_with("_ZN6ptolab8launched"))
        blocks = launch->getArgOperand(0);
    if (blocks == nullptr) return std::nullopt;
    collect(blocks, simplifier, kMostCallers, values);
  }
  if (values.size() != 1 || *values.begin() < 1) return std::nullopt;
  return *values.begin();
}

}  // namespace ptolab::lifter
