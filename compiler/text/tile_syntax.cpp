// The syntax of tile ops: `ins(...)`, `outs(...)` and attributes.
#include "compiler/ir/fixpipe.h"
#include "compiler/text/body_parser.h"

namespace ptolab {

size_t BodyParser::parse_load_clauses(Op& op, size_t inputs) {
  for (const std::string_view name : {"pad_mode", "init_out_buffer"}) {
    if (in_.accept(name)) {
      in_.expect("=");
      op.attributes.set(name, std::string(aliases_.resolve(in_.attribute_value())));
    }
    for (const std::string_view unread :
         {"pad_value", "left_padding_num", "right_padding_num", "init_condition"})
      if (in_.accept(unread))
        fail_at(
            op.location,
            "unsupported operand '{}' of pto.tload: the library's TLOAD has none, and ptoas drops it; pad "
            "with pto.tfillpad",
            unread);
  }
  if (!in_.accept("offset")) return 0;
  in_.expect("=");
  const Value offset = operand();
  in_.expect(":");
  annotation(offset);
  op.operands.insert(op.operands.begin() + static_cast<int64_t>(inputs), offset);
  return 1;
}

void BodyParser::parse_tile_op(Op& op, std::vector<Type>& results) {
  const auto group = [&](std::string_view keyword) {
    in_.expect(keyword);
    in_.expect("(");
    typed_operands(op);
    if (op.attributes.find("maskPattern") != nullptr && keyword == "ins")
      op.attributes.set("axis", std::string(in_.accept(",") ? in_.attribute_value() : "\"row\""));
    while (in_.accept(",") || in_.accept("fp") || in_.accept("pre_quant")) typed_operands(op);
    attributes(op);
    in_.expect(")");
  };
  group("ins");
  size_t inputs = op.operands.size();
  if (op.info->outs() > 0) group("outs");
  if (op.info->has_result) {
    in_.expect("outs");
    in_.expect(":");
    results.push_back(type());
  }
  attributes(op);
  if (op.info->name == "pto.tload") inputs += parse_load_clauses(op, inputs);
  op.info = &form_of(op, function_);
  if (const size_t outs = op.info->outs(); op.operands.size() != inputs + outs)
    fail_at(op.location, "{} takes {} value(s) in outs(...), but has {}", op.info->name, outs,
            op.operands.size() - inputs);
  // The older textract_fp and tinsert_fp have their parameters before the offsets.
  if (quantisation_of(*op.info) == Quantisation::PerColumn && inputs > 0)
    std::stable_partition(op.operands.begin() + 1, op.operands.end() - 1,
                          [&](Value value) { return function_.type_of(value).kind == TypeKind::Scalar; });
}

void BodyParser::parse_list_counts(Op& op, std::vector<Type>& results) {
  std::vector<int64_t> lanes;
  in_.expect("<");
  if (in_.accept("["))
    in_.list("]", [&] { lanes.push_back(in_.decimal()); });
  else
    lanes.assign(4, in_.decimal());
  in_.expect(">");
  in_.expect(":");
  if (!results.emplace_back(type()).is_list_counts() || lanes.size() != 4 ||
      std::ranges::any_of(lanes, [](int64_t lane) { return lane < INT16_MIN || lane > UINT16_MAX; }))
    fail_at(op.location, "a dense constant must be a vector<4xi16> of one or four 16-bit numbers");
  uint64_t word = 0;
  for (size_t i = 0; i < lanes.size(); ++i) word |= uint64_t{static_cast<uint16_t>(lanes[i])} << 16 * i;
  op.immediates[0] = static_cast<int64_t>(word);
}

}  // namespace ptolab
