#include "compiler/cpp/lifted_pointers.h"

#include <algorithm>

#include "compiler/ir/own_attributes.h"

namespace ptolab {
namespace {

struct PointerUses {
  bool as_bytes = false;
  bool otherwise = false;
};

void note_uses(const Function& function, Value argument, PointerUses& uses) {
  std::set<Value> derived{argument};
  walk(function.body, [&](const Op& op) {
    if (op.info->name == "pto.set_ffts") return;
    if (std::ranges::none_of(op.operands, [&](Value operand) { return derived.contains(operand); })) return;
    const bool derives = op.results.size() == 1 && op.regions.empty() &&
                         function.type_of(op.results[0]) == function.type_of(argument);
    const bool accesses =
        op.code() == OpCode::MakeView || op.code() == OpCode::LoadScalar || op.code() == OpCode::StoreScalar;
    if (derives)
      derived.insert(op.results[0]);
    else
      (accesses ? uses.as_bytes : uses.otherwise) = true;
  });
}

}  // namespace

bool is_lifted(const Kernel& kernel) { return kernel.attributes.find(kModeAttribute) != nullptr; }

std::set<std::string> untyped_pointers(const Kernel& kernel) {
  std::set<std::string> names;
  for (int place = 0; is_lifted(kernel) && place < std::ssize(kernel.parameters); ++place) {
    const auto& [name, type] = kernel.parameters[place];
    if (type.kind != TypeKind::Pointer || (type.element != Element::U8 && type.element != Element::I8))
      continue;
    PointerUses uses;
    for (const Program& program : kernel.programs)
      for (size_t i = 0; i < program.parameters.size(); ++i)
        if (program.parameters[i] == place)
          note_uses(program.function, program.function.body.arguments[i], uses);
    if (uses.otherwise || !uses.as_bytes) names.insert(name);
  }
  return names;
}

}  // namespace ptolab
