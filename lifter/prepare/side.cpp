#include "lifter/prepare/side.h"

#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "lifter/markers.h"
#include "lifter/prepare/locals.h"
#include "lifter/prepare/parameters.h"
#include "lifter/prepare/unset_values.h"
#include "support/arithmetic.h"

namespace ptolab::lifter {
namespace {

/// Each round undoes one level of pointers to pointers, or of calls through them.
constexpr int kMostRounds = 16;
/// Coarser than any memory's alignment.
constexpr int64_t kOwnAddressUnit = 1024;
constexpr int64_t kSyncAllOfBothKinds = 2;

/// The variables `block_idx` and `block_num` are the functions of like names.
void read_launch_variables(llvm::Function& function) {
  llvm::Module& module = *function.getParent();
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    const auto* variable =
        load == nullptr ? nullptr : llvm::dyn_cast<llvm::GlobalVariable>(load->getPointerOperand());
    if (variable == nullptr || (variable->getName() != "block_idx" && variable->getName() != "block_num"))
      continue;
    llvm::IRBuilder<> builder(load);
    const llvm::FunctionCallee number =
        module.getOrInsertFunction("ptolab_number", builder.getInt64Ty(), builder.getPtrTy());
    replace(load,
            builder.CreateCall(number, builder.CreateGlobalString(
                                           fmt::format("pto.get_{}", variable->getName().str()), ".str")));
  }
  llvm::Function* number = module.getFunction("ptolab_number");
  if (number == nullptr) return;
  number->setDoesNotAccessMemory();
  number->setDoesNotThrow();
  number->setWillReturn();
  number->setSpeculatable();
  number->addRetAttr(
      llvm::Attribute::get(module.getContext(), llvm::Attribute::Range,
                           llvm::ConstantRange(llvm::APInt(64, 0), llvm::APInt(64, INT32_MAX))));
}

/// A failed `assert`, or `abort`, is a trap.
void read_assertions(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    const llvm::Function* callee = call == nullptr ? nullptr : call->getCalledFunction();
    if (callee == nullptr || (callee->getName() != "__assert_fail" && callee->getName() != "abort")) continue;
    llvm::IRBuilder<>(&instruction).CreateIntrinsic(llvm::Intrinsic::trap, {}, {});
    instruction.eraseFromParent();
  }
}

/// A word that is stored to the address for signals is a signal from the scalar unit, which the IR lacks.
void refuse_stored_signals(llvm::Function& function) {
  std::set<llvm::Value*> sync_addresses;
  for (llvm::CallInst* call : calls_of("sync_address", function))
    for (llvm::Value* root : roots_of(call->getArgOperand(0)).pointers) sync_addresses.insert(root);
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    if (store == nullptr || !store->isVolatile() || !store->getValueOperand()->getType()->isIntegerTy())
      continue;
    const std::vector<llvm::Value*> roots = roots_of(store->getPointerOperand()).pointers;
    if (roots.size() != 1 || !sync_addresses.contains(roots[0])) continue;
    llvm::IRBuilder<> builder(store);
    const llvm::FunctionCallee refuse = function.getParent()->getOrInsertFunction(
        "ptolab_refuse", builder.getVoidTy(), builder.getPtrTy(), builder.getPtrTy());
    builder.CreateCall(refuse, {builder.CreateGlobalString("a store to the address for signals", ".str"),
                                builder.CreateGlobalString("use ffts_cross_core_sync", ".str")});
    store->eraseFromParent();
  }
}

}  // namespace

Side::Side(const Definition& entry, CoreKind kind, const Tools& tools)
    : definition(&entry), core(kind), tools_(&tools) {
  tools.inliner.inline_calls(*entry.function);
  llvm::ValueToValueMapTy unused;
  function = llvm::CloneFunction(entry.function, unused);
  settle();
  survey();
}

void Side::settle() {
  for (int round = 0; round < kMostRounds; ++round) {
    for (llvm::CallInst* call : calls_of("on_cube", *function))
      replace(call, llvm::ConstantInt::getBool(call->getType(), core == CoreKind::Cube));
    read_launch_variables(*function);
    read_assertions(*function);
    tools_->simplifier.simplify(*function);
    const auto is_known_call = [](const llvm::Instruction& instruction) {
      const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      return call != nullptr && call->getCalledFunction() != nullptr &&
             !call->getCalledFunction()->isDeclaration();
    };
    if (llvm::any_of(llvm::instructions(*function), is_known_call) && tools_->inliner.inline_calls(*function))
      continue;
    if (const std::vector<llvm::CallInst*> unnamed = calls_of("name_of", *function); !unnamed.empty()) {
      for (llvm::CallInst* call : unnamed) replace(call, llvm::ConstantInt::get(call->getType(), 0));
      continue;
    }
    if (!localise_globals(*function, tools_->places) && !tools_->simplifier.unroll_set_up(*function) &&
        !expand_computed_accesses(*function, tools_->places))
      return;
  }
}

void Side::survey() {
  for (llvm::Instruction& instruction : llvm::instructions(*function)) {
    const std::string_view marker = marker_of(&instruction);
    stores = stores || llvm::isa<llvm::StoreInst>(instruction);
    assigns = assigns || marker == "assigns";
    is_refused = is_refused || marker == "refuse";
    if (marker.empty()) continue;
    const auto& call = llvm::cast<llvm::CallInst>(instruction);
    signals =
        signals || marker == "signal" || (marker == "sync_all" && stated(call, 0) == kSyncAllOfBothKinds);
    if (marker != "call" && marker != "get_integer" && marker != "get_real") continue;
    // A copy between cores is run by the one that has its source, which is its second tile.
    std::optional<CoreKind> needed;
    for (int tiles = 0; const llvm::Value* operand : call.args())
      if (marker_of(operand) == "tile" && tiles++ < 2)
        needed =
            stated(*llvm::cast<llvm::CallInst>(operand), kTileSpace) == 0 ? CoreKind::Vector : CoreKind::Cube;
    if (needed && first_op[*needed] == nullptr) first_op[*needed] = &instruction;
  }
}

void Side::finish(bool of_runtime, bool automatic) {
  std::map<int64_t, int64_t> next_address;
  for (llvm::CallInst* call : calls_of("own_address", *function)) {
    int64_t& next = next_address[stated(*call, 0)];
    const int64_t address = std::exchange(next, next + round_up(stated(*call, 1), kOwnAddressUnit));
    replace(call, automatic ? llvm::ConstantInt::get(call->getType(), address)
                            : unset_value(call->getType(), "", call));
  }
  for (llvm::CallInst* call : calls_of("no_size", *function))
    replace(call, unset_value(call->getType(), "", call));
  for (llvm::CallInst* call : calls_of("is_automatic", *function))
    replace(call, llvm::ConstantInt::getBool(call->getType(), automatic));
  for (llvm::CallInst* call : calls_of("assigns", *function)) call->eraseFromParent();
  parameters = bind_parameters(*function, *definition, of_runtime, tools_->places);
  refuse_stored_signals(*function);
  tools_->simplifier.simplify(*function);
  check_unset_values(*function);
  tools_->simplifier.simplify(*function);
  tools_->simplifier.normalise(*function);
}

}  // namespace ptolab::lifter
