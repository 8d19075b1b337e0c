#include "lifter/prepare/inliner.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "lifter/markers.h"
#include "lifter/prepare/unset_values.h"

namespace ptolab::lifter {
namespace {

/// Of LLVM's, in one function. A tile instruction takes about twenty until its operands are out of memory.
constexpr size_t kMostInstructions = 500'000;

bool calls_itself(const llvm::Function& function) {
  return llvm::any_of(function.users(), [&](const llvm::User* user) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(user);
    return call != nullptr && call->getFunction() == &function;
  });
}

}  // namespace

// A tile's constructor passes `this`, which keeps the tile in memory until that is known to be a variable.
void Inliner::name_variables(llvm::Function& function) {
  for (llvm::CallInst* call : calls_of("name_of", function)) {
    llvm::SmallVector<const llvm::Value*> objects;
    llvm::getUnderlyingObjects(call->getArgOperand(0), objects, nullptr, 0);
    if (!llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(objects[0])) continue;
    const llvm::StringRef name = objects[0]->getName();
    const bool is_users = llvm::isa<llvm::AllocaInst>(objects[0]) && !name.empty() && !name.contains(".tmp");
    // The tiles of an array share a number, so that a choice among them has it too.
    if (is_users && names_.back() != name.split('.').first) names_.push_back(name.split('.').first.str());
    replace(call, llvm::ConstantInt::get(call->getType(), is_users ? names_.size() - 1 : 0));
  }
}

bool Inliner::inline_calls(llvm::Function& function, int depth) {
  open_.insert(&function);
  if (!done_.contains(&function)) mark_unset_variables(function);
  const auto close = llvm::make_scope_exit([&] { open_.erase(&function); });
  std::vector<llvm::CallInst*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(function))
    if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction))
      if (const llvm::Function* callee = call->getCalledFunction();
          callee != nullptr && !callee->isDeclaration())
        calls.push_back(call);

  size_t size = function.getInstructionCount();
  bool any = false;
  // From the last, so that the blocks that are split are short.
  for (llvm::CallInst* call : llvm::reverse(calls)) {
    llvm::Function& callee = *call->getCalledFunction();
    if (open_.contains(&callee)) continue;
    if (!done_.contains(&callee)) {
      if (depth >= most_nesting_)
        fail_at(places_.of(*call), "calls are nested more than {} deep (--max-nesting)", most_nesting_);
      inline_calls(callee, depth + 1);
    }
    if (calls_itself(callee)) continue;
    size += callee.getInstructionCount();
    if (size > kMostInstructions)
      fail_at(places_.of(*call),
              "with its calls inlined, this function has more than {} instructions of LLVM",
              kMostInstructions);
    llvm::InlineFunctionInfo unused;
    any = llvm::InlineFunction(*call, unused, false, nullptr, false).isSuccess() || any;
  }
  name_variables(function);
  simplifier_.tidy(function);
  name_variables(function);
  done_.insert(&function);
  return any;
}

}  // namespace ptolab::lifter
