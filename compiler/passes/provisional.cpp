#include "compiler/passes/provisional.h"

#include "compiler/analysis/op_timeline.h"
#include "compiler/ir/edit.h"
#include "compiler/ir/own_attributes.h"

namespace ptolab {

bool has_provisional_addresses(const Kernel& kernel) {
  return kernel.attributes.word(kModeAttribute) == "auto";
}

void set_addresses_aside(Function& function) {
  Editor editor(function);
  walk(function.body, [&](Op& op) {
    if (!op.allocates() || op.operands[0] == kNoValue) return;
    Value& address = op.operands[0];
    const Element element = function.type_of(address).element;
    if (size_of(element) < 8)
      fail_at(op.location, "an address in auto mode must be i64 or index, but is {}", kElementNames[element]);
    const Value far = editor.constant(2 * kUnplaced, element);
    address = editor.binary(editor.before(op), "arith.addi", address, far, op.location);
  });
  editor.apply();
}

}  // namespace ptolab
