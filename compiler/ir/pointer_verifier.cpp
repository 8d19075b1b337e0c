// What may be done with a pointer that does not come from a tensor in GM.
#include <set>

#include "compiler/ir/verifier.h"

namespace ptolab {
namespace {

void verify_cast(const Op& op, const Function& function) {
  const Type& from = function.type_of(op.operands[0]);
  const Type& to = function.type_of(op.results[0]);
  const auto is_pointer = [](const Type& type) { return type.kind == TypeKind::Pointer; };
  const auto is_address = [](const Type& type) { return type == Type::scalar(Element::I64); };
  const std::string_view name = op.info->name;
  const bool fits = (is_pointer(from) && is_address(to) && name != "pto.inttoptr") ||
                    (is_address(from) && is_pointer(to) && name != "pto.ptrtoint") ||
                    (is_pointer(from) && is_pointer(to) && name == "pto.castptr");
  if (!fits)
    fail_at(op.location, "{} cannot turn {} into {}; an address is an i64", name, to_string(from),
            to_string(to));
  if (is_pointer(to) && to.element == Element::Index)
    fail_at(op.location, "{} cannot make a pointer to index, which has no size in memory", name);
}

}  // namespace

void verify_pointers(const Function& function) {
  std::set<Value> from_integers;
  walk(function.body, [&](const Op& op) {
    if (op.code() == OpCode::CastPointer) verify_cast(op, function);
    if (op.info->name == "pto.inttoptr") from_integers.insert(op.results[0]);
    for (const Value operand : op.operands)
      if (from_integers.contains(operand) && op.code() != OpCode::LoadScalar &&
          op.code() != OpCode::StoreScalar)
        fail_at(op.location,
                "%{} comes from pto.inttoptr, so it may only be loaded or stored through, but {} takes it",
                function.values[operand].name, op.info->name);
    if (op.code() == OpCode::Call) return;
    for (const std::vector<Value>* values : {&op.operands, &op.results})
      for (const Value value : *values)
        if (value != kNoValue && function.type_of(value).points_into)
          fail_at(
              op.location,
              "unsupported: {} needs a pointer to gm, but %{} is {}; on-chip memory is reached through tiles",
              op.info->name, function.values[value].name, to_string(function.type_of(value)));
  });
}

}  // namespace ptolab
