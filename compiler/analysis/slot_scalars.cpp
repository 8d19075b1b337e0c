#include "compiler/analysis/slot_scalars.h"

#include <bit>
#include <numeric>

#include "compiler/ir/loops.h"

namespace ptolab {
namespace {

constexpr int64_t kLongestPeriod = int64_t{1} << 24;

/// Walks from the places of tiles back through all that they are computed from.
class Slicer {
 public:
  explicit Slicer(const Function& function)
      : function_(function), scalars_(function.values.size()), handed_(find_handed_values(function)) {}

  std::vector<SlotScalar> run() {
    std::vector<bool> is_carried(scalars_.size());
    walk(function_.body, [&](const Op& op) {
      const auto from_carried = [&](Value value) { return value != kNoValue && is_carried[value]; };
      for (const Value result : op.results) {
        scalars_[result].definer = &op;
        is_carried[result] = !op.regions.empty() || std::ranges::any_of(op.operands, from_carried);
      }
      for (const Block& region : op.regions)
        for (const Value argument : region.arguments) scalars_[argument].definer = &op;
      for (const Carried& value : carried_by(op)) is_carried[value.argument] = true;
      if (op.allocates()) need(op.operands[0], 1, true);
      if (op.code() == OpCode::Assign) need(op.operands[1], 1, true);
      const size_t picks = op.code() == OpCode::Slot ? 1 : op.code() == OpCode::Subview ? 2 : 0;
      for (size_t i = 1; i <= picks; ++i)
        if (from_carried(op.operands[i])) need(op.operands[i], 1, false);
    });
    while (!open_.empty()) {
      const Value value = open_.back();
      open_.pop_back();
      if (const SlotScalar scalar = scalars_[value]; scalar.definer != nullptr)
        scalar.definer->regions.empty() ? pass_to_operands(scalar) : pass_through_structure(value, scalar);
    }
    return std::move(scalars_);
  }

 private:
  void need(Value value, int64_t modulus, bool whole) {
    if (value == kNoValue || !function_.type_of(value).is_integer()) return;
    SlotScalar& scalar = scalars_[value];
    int64_t both = std::lcm(scalar.modulus, modulus <= kLongestPeriod ? modulus : 1);
    if (both > kLongestPeriod) both = scalar.modulus;
    if (scalar.matters && both == scalar.modulus && (scalar.is_part_of_address || !whole)) return;
    scalar = {true, scalar.is_part_of_address || whole, both, scalar.definer};
    open_.push_back(value);
  }

  /// 0 unless the value is a small positive constant.
  int64_t small_constant(Value value) const {
    const Op* definer = scalars_[value].definer;
    if (definer == nullptr || definer->code() != OpCode::Constant) return 0;
    return definer->immediates[0] > 0 && definer->immediates[0] < kLongestPeriod ? definer->immediates[0] : 0;
  }

  void pass_to_operands(const SlotScalar& scalar) {
    const Op& op = *scalar.definer;
    const OpCode code = op.code();
    if (code > OpCode::Constant) return;
    const int64_t constant = code <= OpCode::ShrUI ? small_constant(op.operands[1]) : 0;
    const bool shifts = (code == OpCode::ShrSI || code == OpCode::ShrUI) && constant < 24;
    const bool divides = code == OpCode::DivSI || code == OpCode::DivUI || code == OpCode::FloorDivSI;
    int64_t modulus = scalar.modulus;
    bool whole = scalar.is_part_of_address;
    if (constant > 0 && (code == OpCode::RemSI || code == OpCode::RemUI || code == OpCode::AndI)) {
      modulus = code == OpCode::AndI
                    ? static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(constant) + 1))
                    : constant;
      whole = false;
    } else if (constant > 0 && modulus > 1 && (divides || shifts)) {
      modulus *= shifts ? int64_t{1} << constant : constant;
    } else if (code != OpCode::CmpI && function_.type_of(op.results[0]).element == Element::I1) {
      modulus = 2;
    } else if (code >= OpCode::DivSI && code <= OpCode::MaxUI) {
      modulus = 1;
    }
    for (size_t i = 0; i < op.operands.size(); ++i) {
      const bool decides = code == OpCode::CmpI || (code == OpCode::Select && i == 0);
      need(op.operands[i], decides ? 1 : modulus, whole);
    }
  }

  void pass_through_structure(Value value, const SlotScalar& scalar) {
    const Op& op = *scalar.definer;
    for (const Value source : handed_[value]) need(source, scalar.modulus, scalar.is_part_of_address);
    if (op.code() == OpCode::If) need(op.operands[0], 1, false);
    if (op.code() == OpCode::While) need(condition_of_while(op), 1, false);
    for (size_t i = 0; op.code() == OpCode::For && i < 3; ++i) need(op.operands[i], 1, false);
    if (op.code() == OpCode::For && value == op.regions[0].arguments[0])
      for (const size_t i : {0, 2}) need(op.operands[i], scalar.modulus, scalar.is_part_of_address);
  }

  const Function& function_;
  std::vector<SlotScalar> scalars_;
  std::vector<std::vector<Value>> handed_;
  std::vector<Value> open_;
};

}  // namespace

std::vector<SlotScalar> find_slot_scalars(const Function& function) { return Slicer(function).run(); }

std::vector<std::vector<Value>> find_handed_values(const Function& function) {
  std::vector<std::vector<Value>> handed(function.values.size());
  walk(function.body, [&](const Op& op) {
    for (const Block& region : op.regions)
      for (size_t i = 0; i < op.results.size(); ++i)
        handed[op.results[i]].push_back(region.ops.back().operands[i]);
    for (const Carried& value : carried_by(op)) {
      handed[value.argument] = {value.initial, value.result};
      handed[value.result].push_back(value.argument);
    }
  });
  return handed;
}

}  // namespace ptolab
