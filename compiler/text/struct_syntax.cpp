// Structs. One never leaves the function that declares it, so each scalar field becomes a local array of one
// entry.
#include <fmt/format.h>

#include "compiler/text/body_parser.h"

namespace ptolab {
namespace {

constexpr int kMostNesting = 32;
constexpr size_t kMostFields = 4096;

void add_fields(Scanner& in, const Aliases& aliases, const std::vector<int64_t>& path, StructType& into) {
  const Location where = in.location();
  if (path.size() > kMostNesting) fail_at(where, "structs are nested more than {} deep", kMostNesting);
  if (!aliases.struct_follows(in)) {
    const Type field = parse_type(in, aliases.types);
    if (path.empty()) fail_at(where, "expected a struct, but found {}", to_string(field));
    if (field.kind != TypeKind::Scalar)
      fail_at(where, "a struct's fields are scalars and structs, but this one is {}", to_string(field));
    into.emplace_back(path, field.element);
  } else if (const auto alias = aliases.structs.find(in.name_after('!')); alias != aliases.structs.end()) {
    for (StructType::value_type field : alias->second) {
      field.first.insert(field.first.begin(), path.begin(), path.end());
      into.push_back(std::move(field));
    }
  } else {
    std::vector<int64_t> inner = path;
    inner.push_back(0);
    in.expect("<");
    do {
      add_fields(in, aliases, inner, into);
      ++inner.back();
    } while (in.accept(","));
    in.expect(">");
  }
  if (into.size() > kMostFields) fail_at(where, "a struct may have at most {} fields", kMostFields);
}

}  // namespace

bool Aliases::struct_follows(Scanner in) const {
  if (in.peek() != '!') return false;
  const std::string_view name = in.name_after('!');
  return name == "pto.struct" || structs.contains(name);
}

StructType Aliases::read_struct(Scanner& in) const {
  StructType fields;
  add_fields(in, *this, {}, fields);
  return fields;
}

void BodyParser::parse_struct_declaration(Block& block, const NewName& name) {
  in_.expect("->");
  StructType fields = aliases_.read_struct(in_);
  std::vector<Type> types;
  for (const auto& [path, element] : fields) types.push_back({TypeKind::Array, element, {}, {1}});
  std::vector<Value> arrays;
  define({name.name, static_cast<int>(types.size()), name.where}, types, arrays);
  for (const Value array : arrays)
    block.ops.push_back(
        {.info = &op_named("pto.declare_local_array"), .results = {array}, .location = name.where});
  structs_[arrays[0]] = std::move(fields);
}

void BodyParser::parse_struct_access(Block& block, const std::optional<NewName>& result, Location where) {
  const std::string_view name = in_.name_after('%');
  const auto binding = visible_.find(name);
  if (binding == visible_.end() || !structs_.contains(binding->second.first))
    fail_at(where, "%{} must come from a pto.declare_struct of this function", name);
  const StructType& fields = structs_.at(binding->second.first);
  std::vector<int64_t> path;
  in_.expect("[");
  in_.list("]", [&] { path.push_back(in_.decimal()); });
  const auto field = std::ranges::find(fields, path, &StructType::value_type::first);
  if (field == fields.end())
    fail_at(where, "[{}] leads to no scalar field of %{}", fmt::join(path, ", "), name);

  const Value zero = function_.add_value("field", Type::scalar(Element::Index));
  block.ops.push_back({.info = &op_named("arith.constant"), .results = {zero}, .location = where});
  Op op{.info = &op_named(result ? "pto.local_array_get" : "pto.local_array_set"),
        .operands = {binding->second.first + static_cast<Value>(field - fields.begin()), zero},
        .location = where};
  if (!result) {
    in_.expect(",");
    op.operands.push_back(operand());
  }
  attributes(op);
  in_.expect(":");
  if (aliases_.read_struct(in_) != fields) fail_at(where, "%{} was declared with other fields", name);
  in_.expect(result ? "->" : ",");
  const Type scalar = type();
  if (scalar != Type::scalar(field->second) || (!result && scalar != function_.type_of(op.operands[2])))
    fail_at(where, "this field of %{} is {}, but the value is {}", name, kElementNames[field->second],
            to_string(result ? scalar : function_.type_of(op.operands[2])));
  if (result) define(*result, {&scalar, 1}, op.results);
  block.ops.push_back(std::move(op));
}

bool BodyParser::parse_struct_op(Block& block) {
  const Location where = in_.location();
  Scanner ahead = in_;
  std::optional<NewName> result;
  if (ahead.peek() == '%') {
    result = NewName{ahead.name_after('%'), 1, where};
    if (!ahead.accept("=")) return false;
  }
  const bool declares = result && ahead.accept("pto.declare_struct");
  if (!declares && !ahead.accept(result ? "pto.struct_get" : "pto.struct_set")) return false;
  in_ = ahead;
  if (declares)
    parse_struct_declaration(block, *result);
  else
    parse_struct_access(block, result, where);
  in_.skip_location();
  return true;
}

}  // namespace ptolab
