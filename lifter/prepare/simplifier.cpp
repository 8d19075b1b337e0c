#include "lifter/prepare/simplifier.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Scalar/LoopUnrollPass.h>
#include <llvm/Transforms/Scalar/Scalarizer.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "lifter/markers.h"

namespace ptolab::lifter {
namespace {

bool sets_up_locals(const llvm::Loop& loop) {
  bool touches_local = false;
  for (const llvm::BasicBlock* block : loop.blocks()) {
    for (const llvm::Instruction& instruction : *block) {
      const std::string_view marker = marker_of(&instruction);
      if (marker == "own_address" || marker == "assigns" || marker == "if_unset" ||
          !instruction.mayWriteToMemory())
        continue;
      if (!llvm::isa<llvm::StoreInst, llvm::MemIntrinsic>(instruction)) return false;
      llvm::SmallVector<const llvm::Value*> objects;
      llvm::getUnderlyingObjects(instruction.getOperand(llvm::isa<llvm::StoreInst>(instruction) ? 1 : 0),
                                 objects);
      if (!llvm::all_of(objects, llvm::IsaPred<llvm::AllocaInst>)) return false;
      touches_local = true;
    }
  }
  return touches_local;
}

/// A bound such as `n / 2` is computed in the header, which always runs.
void hoist_bound_and_step(llvm::Loop& loop) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(*loop.getHeader()))
    if (!llvm::isa<llvm::PHINode>(instruction) && !instruction.isTerminator() &&
        !instruction.mayReadOrWriteMemory() && loop.hasLoopInvariantOperands(&instruction))
      instruction.moveBefore(loop.getLoopPreheader()->getTerminator());
  for (llvm::PHINode& counter : loop.getHeader()->phis()) {
    bool changed = false;
    if (auto* next =
            llvm::dyn_cast<llvm::BinaryOperator>(counter.getIncomingValueForBlock(loop.getLoopLatch())))
      if (next->getOperand(0) == &counter) loop.makeLoopInvariant(next->getOperand(1), changed);
  }
}

}  // namespace

struct Simplifier::Passes {
  Passes() {
    builder.registerModuleAnalyses(modules);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, graphs, modules);
    llvm::cantFail(builder.parsePassPipeline(tidy, "sroa,instsimplify,simplifycfg"));
    // The host's calling convention passes a struct of two floats as a vector.
    llvm::ScalarizerPass scalarise;
    scalarise.setScalarizeLoadStore(true);
    simplify.addPass(llvm::ScalarizerPass(scalarise));
    llvm::cantFail(builder.parsePassPipeline(
        simplify, "sroa,early-cse,sccp,instsimplify,simplifycfg,sroa,early-cse,adce,simplifycfg"));
    llvm::cantFail(builder.parsePassPipeline(normalise, "lower-switch,fix-irreducible,loop-simplify,lcssa"));
    unroll.addPass(
        llvm::createFunctionToLoopPassAdaptor(llvm::LoopFullUnrollPass(2, /*OnlyWhenForced=*/true)));
  }

  void run(llvm::FunctionPassManager& passes, llvm::Function& function) {
    passes.run(function, functions);
    functions.clear();
  }

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder;
  llvm::FunctionPassManager tidy, simplify, unroll, normalise;
};

Simplifier::Simplifier() : passes_(std::make_unique<Passes>()) {}
Simplifier::~Simplifier() = default;

void Simplifier::tidy(llvm::Function& function) { passes_->run(passes_->tidy, function); }
void Simplifier::simplify(llvm::Function& function) { passes_->run(passes_->simplify, function); }

bool Simplifier::unroll_set_up(llvm::Function& function) {
  const auto loops_of = [&] { return llvm::LoopInfo(llvm::DominatorTree(function)); };
  size_t before = 0;
  bool any = false;
  for (const llvm::LoopInfo loops = loops_of(); llvm::Loop * loop : loops.getLoopsInPreorder()) {
    ++before;
    // The user's own pragmas go too: a loop of instructions stays a loop.
    loop->setLoopID(nullptr);
    if (!sets_up_locals(*loop)) continue;
    llvm::addStringMetadataToLoop(loop, "llvm.loop.unroll.full", 1);
    llvm::addStringMetadataToLoop(loop, "llvm.loop.unroll.enable", 1);
    any = true;
  }
  if (!any) return false;
  passes_->run(passes_->unroll, function);
  return loops_of().getLoopsInPreorder().size() < before;
}

void Simplifier::normalise(llvm::Function& function) {
  passes_->run(passes_->normalise, function);
  const llvm::DominatorTree tree(function);
  const llvm::LoopInfo loops(tree);
  for (llvm::Loop* loop : loops.getLoopsInPreorder())
    if (loop->isLoopSimplifyForm()) hoist_bound_and_step(*loop);
}

}  // namespace ptolab::lifter
