// The syntax of tile ops: `ins(...)`, `outs(...)` and attributes.
#include "compiler/text/body_parser.h"

namespace ptolab {

void BodyParser::parse_tile_op(Op& op, std::vector<Type>& results) {
  const auto group = [&](std::string_view keyword) {
    in_.expect(keyword);
    in_.expect("(");
    typed_operands(op);
    attributes(op);
    in_.expect(")");
  };
  group("ins");
  const size_t inputs = op.operands.size();
  if (op.info->outs() > 0) group("outs");
  if (op.info->has_result) {
    in_.expect("outs");
    in_.expect(":");
    results.push_back(type());
  }
  attributes(op);
  op.info = &form_of(op, function_);
  if (const size_t outs = op.info->outs(); op.operands.size() != inputs + outs)
    fail_at(op.location, "{} takes {} value(s) in outs(...), but has {}", op.info->name, outs,
            op.operands.size() - inputs);
}

}  // namespace ptolab
