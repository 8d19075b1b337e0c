// The syntax of scf.while, of regions that run once, of labelled blocks, and of buffer tokens.
#include "compiler/text/body_parser.h"

namespace ptolab {

void BodyParser::parse_while(Op& op, std::vector<Type>& results) {
  std::vector<NewName> names;
  if (in_.accept("("))
    in_.list(")", [&] {
      names.push_back(new_name());
      in_.expect("=");
      op.operands.push_back(operand());
    });
  in_.expect(":");
  const std::vector<Type> types = type_list();
  if (types.size() != names.size())
    fail_at(op.location, "the loop carries {} value(s), but names {} type(s)", names.size(), types.size());
  in_.expect("->");
  results = type_list();
  op.regions.resize(2);
  parse_block(op.regions[0], names, types);
  in_.expect("do");
  parse_block(op.regions[1], {}, {}, true);
  if (in_.accept("attributes")) attributes(op);
}

void BodyParser::parse_dissolved(Op& op, std::vector<Type>& results) {
  const std::string_view name = op.info->name;
  if (name == "scf.execute_region") {
    if (in_.accept("->")) results = type_list();
    in_.accept("no_inline");
    parse_block(op.regions.emplace_back(), {});
    attributes(op);
  } else if (name == "pto.fusion_region") {
    parse_block(op.regions.emplace_back(), {});
    attributes(op);
    in_.expect(":");
    // The list of types may be empty, and an op's name has a dot.
    if (const char next = in_.peek();
        next == '%' || next == '}' || next == '^' || Scanner(in_).accept("return") ||
        (next != '!' && Scanner(in_).identifier("a type").find('.') != std::string_view::npos))
      return;
    do results.push_back(type());
    while (in_.accept(","));
  } else if (name == "pto.yield") {
    in_.expect("(");
    operand_list(op);
    in_.expect(")");
    attributes(op);
    for (const std::string_view word : {":", "("}) in_.expect(word);
    for (size_t i = 0; i < op.operands.size(); ++i) {
      if (i > 0) in_.expect(",");
      annotation(op.operands[i]);
    }
    for (const std::string_view word : {")", "->", "(", ")"}) in_.expect(word);
  } else if (name == "scf.condition") {
    in_.expect("(");
    op.operands.push_back(operand());
    in_.expect(")");
    attributes(op);
    typed_operands(op);
  } else {
    if (name == "cf.cond_br") op.operands.push_back(operand());
    for (size_t side = 0; side <= op.operands.size(); ++side) {
      if (!op.operands.empty()) in_.expect(",");
      parse_jump();
    }
    attributes(op);
  }
}

void BodyParser::parse_jump() {
  Op passed{.info = &op_named("scf.yield"), .location = in_.location()};
  const std::string_view label = in_.name_after('^');
  if (in_.accept("(")) {
    typed_operands(passed);
    in_.expect(")");
  }
  jumps_.push_back({label, {0, std::move(passed.operands), passed.location}});
}

std::string_view BodyParser::parse_label(Block& block, bool takes_arguments) {
  const Location where = in_.location();
  const std::string_view label = in_.name_after('^');
  if (in_.accept("("))
    in_.list(")", [&] {
      if (!takes_arguments)
        fail_at(where, "^{} is the first block of its region, and takes no arguments", label);
      const NewName name = new_name();
      in_.expect(":");
      const Type argument_type = type();
      define(name, {&argument_type, 1}, block.arguments);
      in_.skip_location();
    });
  in_.expect(":");
  return label;
}

void BodyParser::parse_further_blocks(Block& entry) {
  const auto first_value = static_cast<Value>(function_.values.size());
  std::unordered_map<std::string_view, size_t> places;
  std::vector<std::string_view> targets;
  std::vector<LabelledBlock> blocks;
  blocks.push_back({std::move(entry)});
  for (;;) {
    const std::vector<Op>& ops = blocks.back().block.ops;
    const bool leaves =
        !ops.empty() && (ops.back().code() == OpCode::Return || ops.back().code() == OpCode::Yield);
    if (jumps_.empty() && !leaves)
      fail_at(in_.location(), "the block before this point must end in a jump, a return or a yield");
    for (auto& [label, jump] : std::exchange(jumps_, {})) {
      targets.push_back(label);
      blocks.back().jumps.push_back(std::move(jump));
    }
    if (in_.peek() == '}') break;
    const Location where = in_.location();
    Block& block = blocks.emplace_back().block;
    if (const std::string_view label = parse_label(block, true);
        !places.emplace(label, blocks.size() - 1).second)
      fail_at(where, "^{} is defined twice", label);
    parse_ops(block);
  }
  auto label = targets.begin();
  for (LabelledBlock& block : blocks) {
    for (LabelledBlock::Jump& jump : block.jumps) {
      if (!places.contains(*label)) fail_at(jump.location, "there is no block ^{} to jump to", *label);
      jump.target = places.at(*label++);
    }
  }
  entry = join_blocks(std::move(blocks), function_, first_value, max_nesting_ - nesting_);
}

void BodyParser::parse_token(Op& op) {
  const bool bracketed = in_.accept("[");
  const bool names_pipe = payload_of(aliases_.resolve(Scanner(in_).attribute_value())).starts_with("PIPE_");
  op.immediates[0] = immediate(names_pipe ? "pipe" : "class");
  in_.expect(",");
  if (op.info->kinds.empty())
    op.immediates[2] = in_.decimal();
  else
    op.operands.push_back(operand());
  const int64_t mode = in_.accept(",") ? in_.decimal() : 0;
  if (bracketed) in_.expect("]");
  attributes(op);
  const int64_t stated = op.attributes.integer("mode", op.location).value_or(0);
  if (mode != 0 || stated != 0)
    fail_at(op.location, "unsupported mode {} of {}; it must be 0", mode != 0 ? mode : stated, op.info->name);
  op.attributes.erase("mode");
}

}  // namespace ptolab
