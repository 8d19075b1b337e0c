#include "compiler/ir/ops/rules.h"

#include <algorithm>

#include "compiler/ir/strings.h"

namespace ptolab {
namespace {

constexpr int64_t kAlignment = 32;

void require_aligned(RunningCall& call, const TileOperand& operand) {
  const std::string_view name = operand.def->name;
  const TileRef& valid = call.valid(name);
  if (valid.address % kAlignment != 0)
    call.require(false, {"common/tassign_check.hpp:175", "move it, or leave its address to --auto"},
                 "needs {} at a multiple of {} bytes, but its address is {}", call.name(name), kAlignment,
                 valid.address);
  // The scalar unit reaches any element.
  if (valid.space != Space::UB || valid.empty() || call.op.variant()->pipe == Pipe::S) return;
  if (const int64_t start = valid.address_of(0, 0); start % kAlignment != 0)
    call.require(false,
                 {"common/buffer_limits.hpp:28", "start the subview on a whole block, or load it by itself"},
                 "needs {} to start at a multiple of {} bytes, but it starts at byte {} of UB",
                 call.name(name), kAlignment, start);
}

}  // namespace

std::string breach_message(std::string_view op, Arch arch, const Rule& rule, std::string_view text) {
  return fmt::format("{} on {} {}; {} ({}{})", op, arch == Arch::A5 ? "A5" : "A2/A3", text, rule.remedy,
                     rule.source.find(' ') == std::string_view::npos ? "pto-isa include/pto/" : "",
                     rule.source);
}

std::string Call::describe(const Rule& rule, const std::string& text) const {
  return breach_message(op.def->name, op.arch, rule, text);
}

bool Call::require_elements(std::string_view operand, std::span<const Element> allowed,
                            std::string_view source) {
  if (std::ranges::count(allowed, element(operand)) > 0) return true;
  std::vector<std::string_view> names;
  for (const Element each : allowed) names.push_back(kElementNames[each]);
  return require(false, {source, "use one of those types, by way of pto.tcvt or pto.bitcast"},
                 "needs {} of {}, but it is of {}", name(operand), alternatives(names),
                 kElementNames[element(operand)]);
}

bool Call::require_same_element(std::string_view operand, std::string_view like, std::string_view source) {
  return element(operand) == element(like) ||
         require(false, {source, "give both one type"}, "needs {} of {} like {}, but it is of {}",
                 name(operand), kElementNames[element(like)], name(like), kElementNames[element(operand)]);
}

bool Call::require_row_major(std::string_view operand, std::string_view source) {
  return tile(operand).order == Order::RowMajor ||
         require(false, {source, "declare it so, or see a column as a row with pto.treshape"},
                 "needs {} with blayout=row_major, but it has col_major", name(operand));
}

bool Call::require_layout(std::string_view operand, Order order, Order box_order, std::string_view source) {
  const TileType& given = tile(operand);
  return (given.order == order && given.box_order == box_order) ||
         require(false, {source, "declare it so"},
                 "needs {} with blayout={} and slayout={}, but it has {} and {}", name(operand),
                 kOrderSpellings[order], kOrderSpellings[box_order], kOrderSpellings[given.order],
                 kOrderSpellings[given.box_order]);
}

bool RunningCall::require_same_valid_rows(std::string_view operand, std::string_view like,
                                          std::string_view source) {
  return valid(operand).rows == valid(like).rows ||
         require(false, {source, "give both one valid shape"},
                 "needs {} with {} valid row(s) like {}, but it has {}", name(operand), valid(like).rows,
                 name(like), valid(operand).rows);
}

bool RunningCall::require_same_valid_cols(std::string_view operand, std::string_view like,
                                          std::string_view source) {
  return valid(operand).cols == valid(like).cols ||
         require(false, {source, "give both one valid shape"},
                 "needs {} with {} valid column(s) like {}, but it has {}", name(operand), valid(like).cols,
                 name(like), valid(operand).cols);
}

void judge_types(Call& call) {
  for (const TileOperand& operand : call.op.operands)
    if (is_small_float(operand.element()))
      call.require(call.on_a5(), {"common/arch_capability.hpp:73", "use f16 or i8, or an A5 chip"},
                   "needs a type that this chip has, but {} is of {}", call.name(operand.def->name),
                   kElementNames[operand.element()]);
  if (const auto rules = call.op.back_end().type_rules) rules(call);
}

void judge_values(RunningCall& call) {
  for (const TileOperand& operand : call.op.tiles()) require_aligned(call, operand);
  if (const TileOperand* scratch = call.op.scratch()) require_aligned(call, *scratch);
  if (const auto rules = call.op.back_end().value_rules) rules(call);
}

}  // namespace ptolab
