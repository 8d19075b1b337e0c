#include "compiler/text/body_parser.h"

#include "compiler/ir/ops/token_rules.h"
#include "compiler/text/syntax.h"

namespace ptolab {

std::string_view Aliases::resolve(std::string_view text) const {
  const auto found = text.starts_with('#') ? attributes.find(text.substr(1)) : attributes.end();
  return found == attributes.end() ? text : std::string_view(found->second);
}

void Aliases::read_attributes(Scanner& in, Attributes& into) const {
  in.attributes(into);
  if (attributes.empty()) return;
  for (Attributes::Entry& entry : into.entries) entry.text = std::string(resolve(entry.text));
}

BodyParser::NewName BodyParser::new_name() {
  const Location where = in_.location();
  return {in_.name_after('%'), 1, where};
}

void BodyParser::define(const NewName& name, std::span<const Type> types, std::vector<Value>& into) {
  const auto first = static_cast<Value>(function_.values.size());
  if (!visible_.try_emplace(name.name, Binding{first, name.count}).second)
    fail_at(name.where, "%{} is defined twice", name.name);
  defined_.push_back(name.name);
  for (int i = 0; i < name.count; ++i) into.push_back(function_.add_value(std::string(name.name), types[i]));
}

Value BodyParser::operand() {
  const Location where = in_.location();
  const std::string_view name = in_.name_after('%');
  const auto found = visible_.find(name);
  if (found == visible_.end()) fail_at(where, "%{} is not defined here", name);
  if (structs_.contains(found->second.first))
    fail_at(where,
            "%{} is a struct, which cannot leave its scope: only pto.struct_get and pto.struct_set take it",
            name);
  const int64_t index = in_.accept_adjacent('#') ? in_.decimal() : 0;
  if (index < 0 || index >= found->second.count)
    fail_at(where, "%{} has {} result(s), so there is no #{}", name, found->second.count, index);
  return mapped(same_, found->second.first + static_cast<Value>(index));
}

Type BodyParser::type() {
  if (aliases_.struct_follows(in_))
    fail_at(in_.location(),
            "a struct cannot be passed, returned or yielded; only pto.declare_struct makes one");
  return parse_type(in_, aliases_.types);
}

void BodyParser::operand_list(Op& op) {
  if (in_.peek() != '%') return;
  do op.operands.push_back(operand());
  while (in_.accept(",") && in_.peek() == '%');
}

void BodyParser::annotation(Value value) {
  const Location where = in_.location();
  Type written = type();
  const Type& actual = function_.type_of(value);
  // The dimensions of a window whose type was left out are our guess, so they are not held against it.
  if (written.kind == TypeKind::Window && written.shape.size() == actual.shape.size())
    written.shape = actual.shape;
  if (written != actual)
    fail_at(where, "%{} has type {}, but is used as {}", function_.values[value].name, to_string(actual),
            to_string(written));
}

void BodyParser::typed_operands(Op& op) {
  const size_t first = op.operands.size();
  operand_list(op);
  if (op.info != nullptr && op.code() == OpCode::Tile && in_.accept("no_tmp")) op.attributes.set("no_tmp");
  attributes(op);
  if (op.operands.size() == first) return;
  in_.expect(":");
  for (size_t i = first; i < op.operands.size(); ++i) {
    if (i > first) in_.expect(",");
    annotation(op.operands[i]);
  }
}

std::vector<Type> BodyParser::type_list() {
  if (!in_.accept("(")) return {type()};
  std::vector<Type> types;
  in_.list(")", [&] { types.push_back(type()); });
  return types;
}

std::vector<Type> BodyParser::function_type(const Op& op) {
  in_.expect(":");
  in_.expect("(");
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (i > 0) in_.expect(",");
    annotation(op.operands[i]);
  }
  in_.expect(")");
  in_.expect("->");
  return type_list();
}

void BodyParser::parse_argument() {
  const NewName name = new_name();
  in_.expect(":");
  const bool is_memref = Scanner(in_).accept("memref");
  const Type argument_type = type();
  define(name, {&argument_type, 1}, function_.body.arguments);
  if (is_memref) memref_arguments_.push_back(function_.body.arguments.back());
  Attributes ignored;
  in_.attributes(ignored);
  in_.skip_location();
}

void BodyParser::parse_body() {
  parse_block(function_.body, {});
  if (!memref_arguments_.empty()) retype_slot_buffers();
}

void BodyParser::parse_block(Block& block, const std::vector<NewName>& arguments,
                             const std::vector<Type>& types, bool label_has_arguments) {
  if (nesting_++ > max_nesting_)
    fail_at(in_.location(), "blocks are nested more than {} deep (--max-nesting)", max_nesting_);
  const size_t outer_names = defined_.size();
  for (size_t i = 0; i < arguments.size(); ++i) define(arguments[i], {&types[i], 1}, block.arguments);
  in_.expect("{");
  if (in_.peek() == '^') parse_label(block, label_has_arguments);
  parse_ops(block);
  if (!jumps_.empty() || in_.peek() == '^') parse_further_blocks(block);
  in_.expect("}");
  if (!block.ops.empty() && block.ops.back().code() == OpCode::Yield && block.ops.back().operands.empty())
    block.ops.pop_back();
  for (; defined_.size() > outer_names; defined_.pop_back()) visible_.erase(defined_.back());
  --nesting_;
}

void BodyParser::parse_ops(Block& block) {
  while (jumps_.empty() && in_.peek() != '}' && in_.peek() != '^')
    if (!parse_struct_op(block) && !skip_deallocation())
      append_dissolved(parse_op(), function_, block.ops, same_);
}

const OpDef& BodyParser::parse_op_name() {
  const Location where = in_.location();
  const std::string_view name = in_.identifier("an op or '}'");
  if (name == "memref.alloc") {
    in_.expect("(");
    in_.expect(")");
    return op_named("pto.alloc_tile");
  }
  if (const OpDef* info = find_op(name); info != nullptr && !name.starts_with("ptolab.")) return *info;
  if (name.starts_with("pto.comm."))
    fail_at(where, "unsupported op '{}': multi-device kernels are not simulated", name);
  fail_at(where, "unsupported op '{}'", name);
}

Op BodyParser::parse_op() {
  Op op{.location = in_.location()};
  std::vector<NewName> names;
  size_t named = 0;
  if (in_.peek() == '%') {
    do {
      NewName& name = names.emplace_back(new_name());
      if (in_.accept(":")) name.count = static_cast<int>(std::clamp<int64_t>(in_.decimal(), 1, 1 << 20));
      named += name.count;
    } while (in_.accept(","));
    in_.expect("=");
  }
  if (in_.peek() != '"') op.info = &parse_op_name();

  std::vector<Type> results;
  if (op.info == nullptr)
    parse_generic(op, results);
  else if (op.info->syntax.empty())
    parse_special(op, results);
  else
    parse_by_table(op, results);
  if (op.synchronises()) op.info = &form_of(op, function_);
  in_.skip_location();

  if (names.empty())
    for (const Type& result : results) op.results.push_back(function_.add_value("unused", result));
  else if (named != results.size())
    fail_at(op.location, "{} has {} result(s), but {} are named", op.info->name, results.size(), named);
  for (const NewName& name : names) define(name, std::span(results).subspan(op.results.size()), op.results);
  if (op.code() == OpCode::Constant) constants_[op.results[0]] = op.immediates[0];
  return op;
}

int64_t BodyParser::immediate(std::string_view kind) {
  const Location where = in_.location();
  const std::string_view word = payload_of(aliases_.resolve(in_.attribute_value()));
  if (kind == "predicate") {
    if (const auto predicate = kPredicateNames.find(word)) return static_cast<int64_t>(*predicate);
    fail_at(where, "expected a predicate such as eq or slt, but found '{}'", word);
  }
  if (kind == "order") {
    if (const auto predicate = kFloatPredicateNames.find(word)) return *predicate;
    fail_at(where, "expected a predicate such as oeq or olt, but found '{}'", word);
  }
  if (kind == "event") {
    if (word.size() == 9 && word.starts_with("EVENT_ID") && word[8] >= '0' && word[8] < '0' + kEventIds)
      return word[8] - '0';
    fail_at(where, "expected EVENT_ID0 to EVENT_ID7, but found '{}'", word);
  }
  if (kind == "class") {
    for (const OpClass& op_class : kOpClasses)
      if (op_class.name == word) return static_cast<int64_t>(op_class.pipe);
    fail_at(where, "expected an op class such as TLOAD or TVEC, but found '{}'", word);
  }
  if (const auto* further = std::ranges::find(kFurtherPipes, word); further != kFurtherPipes.end())
    return kFirstFurtherPipe + (further - kFurtherPipes.begin());
  if (word.starts_with("PIPE_"))
    if (const auto pipe = kPipeNames.find(word.substr(5))) return static_cast<int64_t>(*pipe);
  fail_at(where, "expected PIPE_ and one of S, V, M, MTE1, MTE2, MTE3, FIX, ALL, but found '{}'", word);
}

void BodyParser::parse_by_table(Op& op, std::vector<Type>& results) {
  size_t immediates = 0;
  std::optional<size_t> list_length;
  for_each_word(op.info->syntax, [&](std::string_view word) {
    if (word == "%") {
      op.operands.push_back(operand());
    } else if (word == "%*") {
      const size_t first = op.operands.size();
      operand_list(op);
      const size_t length = op.operands.size() - first;
      if (list_length.value_or(length) != length)
        fail_at(op.location, "the lists of {} have {} and {} entries", op.info->name, *list_length, length);
      list_length = length;
    } else if (word == "indices") {
      operand_list(op);
      const Type& array = function_.type_of(op.operands[0]);
      if (array.kind == TypeKind::Array && op.operands.size() != 1 + array.shape.size())
        fail_at(op.location, "{} has {} index(es) for {}", op.info->name, op.operands.size() - 1,
                to_string(array));
    } else if (word == "tlast") {
      annotation(op.operands.back());
    } else if (word == "order") {
      op.immediates[immediates++] = immediate(word);
    } else if (word == "format") {
      if (in_.peek() != '"') in_.expected("a string");
      op.attributes.set(word, std::string(in_.attribute_value()));
    } else if (word == "typed*") {
      do {
        op.operands.push_back(operand());
        in_.expect(":");
        annotation(op.operands.back());
      } while (in_.accept(","));
    } else if (word == "shape?") {
      if (in_.accept("(")) in_.list(")", [&] { op.operands.push_back(operand()); });
      if (!op.operands.empty() && op.operands.size() != 2)
        fail_at(op.location, "a pop takes 2 valid sizes or none, but has {}", op.operands.size());
    } else if (word == "entry?") {
      if (!in_.accept("(")) return;
      typed_operands(op);
      in_.expect(")");
    } else if (word == "half?") {
      if (!in_.accept("aiv_subblockid")) return;
      in_.expect("(");
      op.operands.push_back(operand());
      in_.expect(")");
    } else if (word == "{}") {
      attributes(op);
    } else if (word == "r") {
      results.push_back(type());
    } else if (word == "window") {
      results.push_back(in_.accept("->") ? type() : window_type(op));
    } else if (names_operand(word, 't')) {
      annotation(op.operands[word[1] - '0']);
    } else if (names_operand(word, '=')) {
      results.push_back(function_.type_of(op.operands[word[1] - '0']));
    } else if (word.size() > 1 && word[0] == '=') {
      results.push_back(Type::scalar(*kElementNames.find(word.substr(1))));
    } else if (word == "pipe" || word == "event" || word == "predicate" || word == "class") {
      op.immediates[immediates++] = immediate(word);
    } else if (word.ends_with('?')) {
      in_.accept(word.substr(0, word.size() - 1));
    } else {
      in_.expect(word);
    }
  });
}

}  // namespace ptolab
