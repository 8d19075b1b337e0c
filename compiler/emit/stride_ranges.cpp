#include "compiler/emit/stride_ranges.h"

#include <set>

#include "compiler/ir/loops.h"

namespace ptolab {

StrideRanges::StrideRanges(const Function& function, const Scalars& scalars) : scalars_(scalars) {
  walk(function.body, [&](const Op& op) {
    if (op.code() == OpCode::MakeView) made_by_[op.results[0]] = &op;
    if (op.code() == OpCode::Partition) comes_from_.emplace(op.results[0], op.operands[0]);
    for (size_t i = 0; i < op.results.size(); ++i) {
      for (const Block& region : op.regions)
        comes_from_.emplace(op.results[i], region.ops.back().operands[i]);
    }
    for (const Carried& value : carried_by(op)) {
      comes_from_.emplace(value.result, value.initial);
      comes_from_.emplace(value.argument, value.result);
    }
  });
}

Range StrideRanges::of(Value window, size_t dimension) const {
  Range all{INT64_MAX, INT64_MIN};
  std::set<Value> seen{window};
  for (std::vector<Value> open{window}; !open.empty();) {
    const Value value = open.back();
    open.pop_back();
    if (const auto made = made_by_.find(value); made != made_by_.end()) {
      const std::vector<Value>& operands = made->second->operands;
      all = all.hull(scalars_.range(scalars_.of(operands[1 + operands.size() / 2 + dimension])));
    }
    for (auto [from, end] = comes_from_.equal_range(value); from != end; ++from)
      if (seen.insert(from->second).second) open.push_back(from->second);
  }
  return all.low <= all.high ? all : Range{};
}

}  // namespace ptolab
