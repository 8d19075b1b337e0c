// Tells early that an scf.while cannot end in time, so that the limit on steps need not be spent first.
#pragma once

#include "compiler/ir/loops.h"

namespace ptolab {

class EndlessLoopTest {
 public:
  EndlessLoopTest() = default;
  EndlessLoopTest(const Op& loop, const Function& function);

  /// Whether the loop, which is about to repeat, is sure to do so `times` times more.
  bool repeats(std::span<const Word> registers, int64_t times) const;

 private:
  /// The condition compares a counter, which moves by the same amount each time, with a fixed bound.
  struct Count {
    Value counter;
    Value step;
    bool falls;
    const Op* comparison;
    Element element;
  };

  /// The carried scalars that alone decide the condition and each other, if it depends on nothing else.
  std::optional<std::vector<Carried>> deciding_;
  std::optional<Count> count_;
};

}  // namespace ptolab
