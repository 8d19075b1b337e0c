// MLIR's generic form, `"name"(operands) <{attributes}> : (types) -> types`, for the ops whose operands it
// lists in an order that we know.
#include "compiler/text/body_parser.h"

namespace ptolab {

void BodyParser::parse_generic(Op& op, std::vector<Type>& results) {
  const std::string_view quoted = in_.attribute_value();
  const std::string_view name = payload_of(quoted);
  op.info = name.starts_with("pto.") ? find_op(name) : nullptr;
  const bool sets_up_fifo = name == "pto.initialize_l2l_pipe" || name == "pto.initialize_l2g2l_pipe";
  const auto refuse = [&] {
    fail_at(op.location, "unsupported op {}: the generic form of this op is not read; write its own form",
            quoted);
  };
  if (op.info == nullptr || (!sets_up_fifo && (op.code() != OpCode::Tile || op.info->outs() != 1))) refuse();
  in_.expect("(");
  operand_list(op);
  in_.expect(")");
  if (in_.accept("<")) {
    attributes(op);
    in_.expect(">");
  }
  attributes(op);
  op.attributes.erase("operandSegmentSizes");
  results = function_type(op);
  if (results.size() != (sets_up_fifo ? 1 : 0) || op.operands.empty()) refuse();
  if (sets_up_fifo) return;

  // The fix pipe's operands follow the destination. Any other optional operand has no regular place.
  const size_t required = op.info->operands.size() - op.info->count(OperandRole::Scratch);
  const bool may_quantise =
      name == "pto.tmov" || name == "pto.tinsert" || name == "pto.textract" || name == "pto.tstore";
  if (op.operands.size() < required || (op.operands.size() > required && !may_quantise)) refuse();
  const auto destination = op.operands.begin() + static_cast<ptrdiff_t>(required - 1);
  std::rotate(destination, destination + 1, op.operands.end());
  op.info = &form_of(op, function_);
}

}  // namespace ptolab
