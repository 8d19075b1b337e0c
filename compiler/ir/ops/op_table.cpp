#include <unordered_map>

#include "compiler/ir/ops/families.h"

namespace ptolab {
namespace {

/// No measured kernel has these sequences in it.
bool is_unmeasured(CostClass cost) {
  using enum CostClass;
  return cost == Gather || cost == Transpose || cost == FillPad || cost == Concat || cost == Iota ||
         cost == Select;
}

/// On A5 it is one step on each register, which can share a loop with others.
bool can_fuse(const OpDef& def) {
  using enum CostClass;
  constexpr std::array kClasses{Unary, Binary, WithScalar, Convert, RowBroadcast, ColBroadcast};
  return std::ranges::count(kClasses, def.cost) > 0 && def.steps == 1 && !def.cost_is_assumed &&
         def.arithmetic < Arithmetic::ExpOfDifference;
}

}  // namespace

int OpDef::count(OperandRole role) const {
  return static_cast<int>(std::ranges::count(operands, role, &OperandDef::role));
}

int OpDef::outs() const {
  return count(OperandRole::Destination) + (global_use == GlobalUse::Write ? 1 : 0) - unwritten() +
         static_cast<int>(std::ranges::count_if(operands, &OperandDef::in_outs));
}

std::span<const OpDef> op_table() {
  static const std::vector<OpDef> table = [] {
    using namespace ops;
    std::vector<OpDef> all;
    for (const auto family :
         {scalar_ops, handle_ops, argument_ops, synchronising_ops, transferring_ops, copying_ops, matmul_ops,
          elementwise_ops, broadcasting_ops, partial_ops, comparing_ops, reducing_ops, converting_ops,
          quantising_ops, rearranging_ops, gathering_ops, sorting_ops, indexing_ops})
      for (OpDef& def : family()) {
        def.cost_is_assumed = def.cost_is_assumed || is_unmeasured(def.cost);
        if (can_fuse(def)) def.attributes.push_back(flag(kFusedAttribute));
        def.index = static_cast<int>(all.size());
        all.push_back(std::move(def));
      }
    return all;
  }();
  return table;
}

const OpDef* find_op(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const OpDef*> rows;
    for (const OpDef& row : op_table())
      rows[row.form.empty() ? row.name : lasting_name(fmt::format("{}/{}", row.name, row.form))] = &row;
    rows["return"] = rows["func.return"];
    rows["call"] = rows["func.call"];
    rows["pto.tmov.fp"] = rows["pto.tmov"];
    rows["pto.tstore_fp"] = rows["pto.tstore"];
    rows["pto.textract_fp"] = rows["pto.textract"];
    rows["pto.tinsert_fp"] = rows["pto.tinsert"];
    rows["pto.load"] = rows["pto.load_scalar"];
    rows["pto.store"] = rows["pto.store_scalar"];
    rows["pto.subset"] = rows["pto.subview"];
    return rows;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const OpDef& op_named(std::string_view name) {
  const OpDef* info = find_op(name);
  if (info == nullptr) throw InternalError(fmt::format("{} is not in the op table", name));
  return *info;
}

const OpDef& form_of(const Op& op, const Function& function) {
  const OpDef* chosen = op.info;
  for (const OpDef& next : op_table().subspan(op.info->index + 1)) {
    if (next.name != op.info->name) break;
    if (next.is_form(op, function)) chosen = &next;
  }
  return *chosen;
}

}  // namespace ptolab
