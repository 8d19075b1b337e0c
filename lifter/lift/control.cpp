// Each block is lifted where its dominator is: inside that block's branch if only that branch leads to it,
// and otherwise after it. Until then a jump to it is an `Exit`, which is handed outwards with its phis'
// values.
#include "lifter/lift/control.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/Dominators.h>

#include "lifter/lift/counted_loop.h"
#include "lifter/lift/instructions.h"

namespace ptolab::lifter {
namespace {

struct Exit {
  llvm::BasicBlock* target = nullptr;  ///< Null for the function's end.
  Operand taken;
  Operands values;
};
/// Exactly one of them is taken.
using Exits = std::vector<Exit>;

Exits::const_iterator find_exit(const Exits& exits, const llvm::BasicBlock* target) {
  return std::ranges::find(exits, target, &Exit::target);
}

class Control {
 public:
  Control(llvm::Function& function, Values& values, Instructions instructions, int most_nesting)
      : values_(values),
        builder_(values.builder),
        instructions_(std::move(instructions)),
        tree_(function),
        loops_(tree_),
        most_nesting_(most_nesting) {
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
      if (block->isEntryBlock()) continue;
      llvm::BasicBlock* dominator = tree_.getNode(block)->getIDom()->getBlock();
      const llvm::Loop* left = nullptr;
      for (const llvm::Loop* loop = loops_.getLoopFor(dominator); loop != nullptr && !loop->contains(block);
           loop = loop->getParentLoop())
        left = loop;
      if (left != nullptr)
        after_loop_[left].push_back(block);
      else if (block->getSinglePredecessor() == nullptr && !loops_.isLoopHeader(block))
        after_block_[dominator].push_back(block);
      else
        inside_.insert(block);
    }
  }

  /// `values` are those of the block's phis.
  Exits enter(llvm::BasicBlock& block, const Operands& values) {
    if (const llvm::Loop* loop = loops_.isLoopHeader(&block) ? loops_.getLoopFor(&block) : nullptr)
      return go_on(after_loop_[loop], lift_loop(*loop, values));
    bind_phis(block, values);
    return lift_block(block);
  }

 private:
  Operand truth(bool value) { return values_.number(Element::I1, value ? 1 : 0); }

  void bind_phis(llvm::BasicBlock& block, const Operands& values) {
    for (size_t i = 0; llvm::PHINode & phi : block.phis()) values_.bind(&phi, values[i++]);
  }

  Operands passed(llvm::BasicBlock& from, llvm::BasicBlock& to) {
    Operands values;
    for (llvm::PHINode& phi : to.phis())
      values.push_back(values_.for_merge(phi.getIncomingValueForBlock(&from), phi));
    return values;
  }

  Exits jump(llvm::BasicBlock& from, llvm::BasicBlock& to) {
    const Operands values = passed(from, to);
    if (inside_.contains(&to) && !tree_.dominates(&to, &from)) return enter(to, values);
    return {{&to, truth(true), values}};
  }

  Exits lift_block(llvm::BasicBlock& block) {
    instructions_.lift(block);
    auto* branch = llvm::dyn_cast<llvm::BranchInst>(block.getTerminator());
    if (branch == nullptr) {
      if (!llvm::isa<llvm::ReturnInst, llvm::UnreachableInst>(block.getTerminator()))
        values_.refuse("a computed goto");
      return {{nullptr, truth(true)}};
    }
    const auto side = [&](unsigned i) {
      return [this, &block, branch, i] { return jump(block, *branch->getSuccessor(i)); };
    };
    return go_on(after_block_[&block], branch->isConditional()
                                           ? fork(values_.of(branch->getCondition()), side(0), side(1))
                                           : side(0)());
  }

  Exits go_on(const std::vector<llvm::BasicBlock*>& blocks, Exits exits) {
    for (llvm::BasicBlock* block : blocks) {
      const auto found = find_exit(exits, block);
      if (found == exits.end()) continue;
      const Exit here = std::move(exits[found - exits.cbegin()]);
      exits.erase(found);
      if (exits.size() == 1) exits[0].taken = truth(true);
      const auto run = [&] { return enter(*block, here.values); };
      exits = exits.empty() ? run() : fork(here.taken, run, [&] { return exits; });
    }
    return exits;
  }

  template <class Body>
  auto nested(Body&& body) {
    if (++depth_ > most_nesting_)
      values_.refuse("branches and loops that are nested more than {} deep (--max-nesting)", most_nesting_);
    const Values::Scope scope(values_);
    auto result = body();
    --depth_;
    return result;
  }

  Exits fork(const Operand& condition, const std::function<Exits()>& then,
             const std::function<Exits()>& otherwise) {
    std::array<Exits, 2> sides;
    Exits merged;
    std::vector<Operand*> results;
    std::vector<Operand*> opposites;
    const auto join = [&] {
      for (const Exit& exit : llvm::concat<Exit>(sides[0], sides[1]))
        if (find_exit(merged, exit.target) == merged.end()) merged.push_back(exit);
      std::vector<std::array<Operand, 2>> yielded;
      const auto merge = [&](Operand& result, std::array<Operand, 2> pair) {
        const size_t present = pair[0].is_absent() ? 1 : 0;
        result = pair[present];
        if (pair[0] == pair[1] || (pair[1 - present].is_absent() && values_.constant_of(result))) return;
        if (pair[1 - present].is_absent() && result.type().kind == TypeKind::Pointer)
          pair[1 - present] = values_.spare_pointer(result.type());
        yielded.push_back(pair);
        results.push_back(&result);
      };
      for (Exit& exit : merged) {
        std::array<Exit, 2> of_side;
        for (size_t side = 0; side < 2; ++side) {
          const auto found = find_exit(sides[side], exit.target);
          of_side[side] = found != sides[side].end() ? *found
                                                     : Exit{exit.target, truth(false),
                                                            Operands(exit.values.size(), Operand::absent())};
        }
        const std::array taken{of_side[0].taken, of_side[1].taken};
        if (merged.size() == 1)
          exit.taken = truth(true);
        else if (taken == std::array{truth(true), truth(false)})
          exit.taken = condition;
        else if (taken == std::array{truth(false), truth(true)})
          opposites.push_back(&exit.taken);
        else
          merge(exit.taken, taken);
        for (size_t i = 0; i < exit.values.size(); ++i)
          merge(exit.values[i], {of_side[0].values[i], of_side[1].values[i]});
      }
      return yielded;
    };
    const Operands chosen = builder_.branch(
        condition, [&] { sides[0] = nested(then); }, [&] { sides[1] = nested(otherwise); }, join);
    for (size_t i = 0; i < results.size(); ++i) *results[i] = chosen[i];
    for (Operand* taken : opposites) *taken = values_.negated(condition);
    return merged;
  }

  Exits lift_loop(const llvm::Loop& loop, const Operands& first) {
    values_.stand_at(*loop.getHeader()->getTerminator());
    if (const std::optional<CountedLoop> counted = CountedLoop::of(loop, values_))
      return lift_counted(loop, *counted, first);
    llvm::BasicBlock& header = *loop.getHeader();
    refuse_polling(loop);
    Exits exits;
    const Operands last = builder_.repeat(first, [&](const Operands& carried) {
      return nested([&] {
        bind_phis(header, carried);
        exits = lift_block(header);
        const auto back = find_exit(exits, &header);
        Builder::Repetition end{{}, back->values, back->taken};
        exits.erase(back);
        for (const Exit& exit : exits) {
          end.results.push_back(exit.taken);
          llvm::append_range(end.results, exit.values);
        }
        return end;
      });
    });
    auto result = last.begin();
    for (Exit& exit : exits) {
      exit.taken = exits.size() == 1 ? truth(true) : *result;
      ++result;
      for (Operand& value : exit.values) value = *result++;
    }
    return exits;
  }

  /// No time passes in such a loop, so the core that it waits for would never run.
  void refuse_polling(const llvm::Loop& loop) {
    llvm::SmallVector<llvm::BasicBlock*> exiting;
    loop.getExitingBlocks(exiting);
    for (llvm::BasicBlock* block : exiting)
      for (const llvm::Instruction& instruction : *block)
        if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
            load != nullptr && load->isVolatile() && loop.isLoopInvariant(load->getPointerOperand()))
          values_.places.refuse(instruction, "polling of volatile memory; use a signal between the cores");
  }

  Exits lift_counted(const llvm::Loop& loop, const CountedLoop& counted, Operands first) {
    llvm::BasicBlock& header = *loop.getHeader();
    llvm::BasicBlock& after = *loop.getExitBlock();
    llvm::BasicBlock& body =
        *header.getTerminator()->getSuccessor(header.getTerminator()->getSuccessor(0) == &after ? 1 : 0);
    // The counter is carried as well only if its last value may be wanted.
    const bool carries_counter = llvm::any_of(after.phis(), [&](llvm::PHINode& phi) {
      llvm::Value* value = phi.getIncomingValueForBlock(&header);
      return value == counted.counter || (!llvm::isa<llvm::PHINode>(value) && !loop.isLoopInvariant(value));
    });
    const ptrdiff_t place = std::distance(header.begin(), counted.counter->getIterator());
    const auto without_counter = [&](Operands values) {
      if (!carries_counter) values.erase(values.begin() + place);
      return values;
    };
    const auto bind = [&](Operands values, const Operand& counter) {
      if (!carries_counter) values.insert(values.begin() + place, counter);
      bind_phis(header, values);
    };
    const auto [from, to, step] = counted.range(values_);
    const std::string name = counted.counter->getName().split('.').first.str();
    const Operands last = builder_.loop(
        name.empty() ? "i" : name, from, to, step, without_counter(first),
        [&](const Operand& index, const Operands& carried) {
          return nested([&] {
            bind(carried, first[place]);
            values_.bind(counted.counter, counted.counter_at(index, values_));
            instructions_.lift(header);
            return without_counter(go_on(after_block_[&header], jump(header, body)).at(0).values);
          });
        });
    bind(last, first[place]);
    instructions_.lift(header);
    return {{&after, truth(true), passed(header, after)}};
  }

  Values& values_;
  Builder& builder_;
  Instructions instructions_;
  llvm::DominatorTree tree_;
  llvm::LoopInfo loops_;
  int most_nesting_;
  int depth_ = 0;
  std::set<const llvm::BasicBlock*> inside_;
  std::map<const llvm::BasicBlock*, std::vector<llvm::BasicBlock*>> after_block_;
  std::map<const llvm::Loop*, std::vector<llvm::BasicBlock*>> after_loop_;
};

}  // namespace

void lift_body(llvm::Function& function, Values& values, const Inliner& names, bool automatic,
               int most_nesting) {
  const Values::Scope scope(values);
  Control(function, values, Instructions(values, names, automatic), most_nesting)
      .enter(function.getEntryBlock(), {});
}

}  // namespace ptolab::lifter
