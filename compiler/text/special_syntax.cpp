// The ops whose syntax a definition cannot express.
#include "compiler/ir/strings.h"
#include "compiler/text/body_parser.h"
#include "compiler/text/literal.h"
#include "compiler/text/syntax.h"

namespace ptolab {

void BodyParser::parse_special(Op& op, std::vector<Type>& results) {
  switch (op.code()) {
    case OpCode::Constant: return parse_constant(op, results);
    case OpCode::For: return parse_for(op, results);
    case OpCode::If: return parse_if(op, results);
    case OpCode::While: return parse_while(op, results);
    case OpCode::Dissolved: return parse_dissolved(op, results);
    case OpCode::GetBuffer:
    case OpCode::ReleaseBuffer: return parse_token(op);
    case OpCode::Unrunnable:
      in_.expect("ins");
      in_.expect("(");
      typed_operands(op);
      in_.expect(")");
      return attributes(op);
    case OpCode::Call: return parse_call(op, results);
    case OpCode::Subview: return parse_subview(op, results);
    case OpCode::Tile: return parse_tile_op(op, results);
    case OpCode::InitializeFifo: return parse_fifo_setup(op);
    case OpCode::GridBarrier: return parse_grid_barrier(op);
    case OpCode::NoEffect: return parse_cache_op(op);
    case OpCode::CubeSection:
    case OpCode::VectorSection: parse_block(op.regions.emplace_back(), {}); return attributes(op);
    case OpCode::AllocTile:
    case OpCode::AllocMultiTile:
      for (const std::string_view keyword : kAllocKeywords) {
        const bool present = in_.accept(keyword);
        if (present) in_.expect("=");
        op.operands.push_back(present ? operand() : kNoValue);
      }
      attributes(op);
      in_.expect(":");
      return results.push_back(type());
    case OpCode::CrossSet:
    case OpCode::CrossWait:
      op.immediates[0] = immediate("pipe");
      in_.expect(",");
      if (in_.peek() == '%')
        op.operands.push_back(operand());
      else
        op.immediates[2] = in_.decimal();
      return attributes(op);
    default: return typed_operands(op);
  }
}

void BodyParser::parse_constant(Op& op, std::vector<Type>& results) {
  attributes(op);
  if (const bool truth = in_.accept("true"); truth || in_.accept("false")) {
    op.immediates[0] = truth ? 1 : 0;
    if (in_.accept(":")) in_.expect("i1");
    return results.push_back(Type::scalar(Element::I1));
  }
  if (in_.accept("dense")) return parse_list_counts(op, results);
  const Location where = in_.location();
  const std::string_view text = in_.number();
  in_.expect(":");
  const Type& result = results.emplace_back(type());
  const auto value = result.kind == TypeKind::Scalar && !result.is_list_counts()
                         ? parse_literal(text, result.element)
                         : std::nullopt;
  if (!value) fail_at(where, "{} is not a value of type {}", text, to_string(result));
  op.immediates[0] = *value;
}

void BodyParser::parse_for(Op& op, std::vector<Type>& results) {
  std::vector<NewName> names{new_name()};
  for (const std::string_view keyword : {"=", "to", "step"}) {
    in_.expect(keyword);
    op.operands.push_back(operand());
  }
  if (in_.accept("iter_args")) {
    in_.expect("(");
    in_.list(")", [&] {
      names.push_back(new_name());
      in_.expect("=");
      op.operands.push_back(operand());
    });
    in_.expect("->");
    results = type_list();
    if (results.size() + 1 != names.size())
      fail_at(op.location, "the loop carries {} value(s), but names {} type(s)", names.size() - 1,
              results.size());
  }
  if (in_.accept(":")) annotation(op.operands[0]);
  std::vector<Type> types{function_.type_of(op.operands[0])};
  types.insert(types.end(), results.begin(), results.end());
  parse_block(op.regions.emplace_back(), names, types);
  attributes(op);
}

void BodyParser::parse_if(Op& op, std::vector<Type>& results) {
  op.operands.push_back(operand());
  if (in_.accept("->")) results = type_list();
  op.regions.resize(2);
  parse_block(op.regions[0], {});
  if (in_.accept("else")) parse_block(op.regions[1], {});
  attributes(op);
}

void BodyParser::parse_call(Op& op, std::vector<Type>& results) {
  op.attributes.set("callee", symbol_attribute(in_.symbol()));
  in_.expect("(");
  operand_list(op);
  in_.expect(")");
  attributes(op);
  results = function_type(op);
}

void BodyParser::parse_subview(Op& op, std::vector<Type>& results) {
  const auto pair = [&](auto&& item) {
    in_.expect("[");
    item();
    in_.expect(",");
    item();
    in_.expect("]");
  };
  const auto add_operand = [&] { op.operands.push_back(operand()); };
  add_operand();
  pair(add_operand);
  in_.expect("sizes");
  std::vector<int64_t> sizes;
  pair([&] { sizes.push_back(in_.decimal()); });
  if (in_.accept("valid")) pair(add_operand);
  op.operands.resize(5, kNoValue);
  attributes(op);
  in_.expect(":");
  annotation(op.operands[0]);

  Type& result = results.emplace_back(function_.type_of(op.operands[0]));
  TileType& tile = result.tile;
  if (sizes[0] < 1 || sizes[0] > tile.rows || sizes[1] < 1 || sizes[1] > tile.cols)
    fail_at(op.location, "a subview of {} x {} does not fit in its parent of {} x {}", sizes[0], sizes[1],
            tile.rows, tile.cols);
  tile.rows = tile.valid_rows = static_cast<int>(sizes[0]);
  tile.cols = tile.valid_cols = static_cast<int>(sizes[1]);
  if (in_.accept("->")) result = type();
  if (tile.rows != sizes[0] || tile.cols != sizes[1])
    fail_at(op.location, "the subview's sizes are {} x {}, but its type says {} x {}", sizes[0], sizes[1],
            tile.rows, tile.cols);
}

void BodyParser::parse_fifo_setup(Op& op) {
  attributes(op);
  op.operands.resize(kFifoKeywords.size(), kNoValue);
  in_.expect("(");
  in_.list(")", [&] {
    const Location where = in_.location();
    const std::string_view key = in_.identifier("an operand's name");
    const auto* found = std::ranges::find(kFifoKeywords, key == kSlotViewKeyword ? kFifoKeywords[0] : key);
    if (found == kFifoKeywords.end()) fail_at(where, "unsupported operand '{}' of {}", key, op.info->name);
    if (op.operands[found - kFifoKeywords.begin()] != kNoValue)
      fail_at(where, "{} has its {} already", op.info->name, *found);
    in_.expect("=");
    const Value value = op.operands[found - kFifoKeywords.begin()] = operand();
    in_.expect(":");
    annotation(value);
  });
}

void BodyParser::parse_grid_barrier(Op& op) {
  in_.expect("(");
  typed_operands(op);
  in_.expect(")");
  do {
    const std::string_view key = in_.identifier("mode or core_type");
    in_.expect("=");
    op.attributes.set(key, std::string(aliases_.resolve(in_.attribute_value())));
  } while (in_.accept(","));
}

void BodyParser::parse_cache_op(Op& op) {
  if (in_.peek() == '%') {
    op.operands.push_back(operand());
    in_.expect("single_cache_line");
    in_.expect(":");
    return annotation(op.operands[0]);
  }
  const std::string_view prefix = in_.accept("all") ? "all " : "";
  op.attributes.set("scope", fmt::format("{}{}", prefix, in_.attribute_value()));
}

Type BodyParser::window_type(const Op& op) {
  Type window{TypeKind::Window, function_.type_of(op.operands[0]).element};
  for (size_t i = 1 + op.operands.size() / 2; i < op.operands.size(); ++i) {
    const auto constant = constants_.find(op.operands[i]);
    window.shape.push_back(constant == constants_.end() || constant->second < 0 ? kDynamic
                                                                                : constant->second);
  }
  return window;
}

}  // namespace ptolab
