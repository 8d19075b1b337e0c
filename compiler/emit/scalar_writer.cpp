#include "compiler/emit/scalar_writer.h"

#include <fmt/format.h>

#include "compiler/ir/loops.h"
#include "compiler/ir/scalar_op.h"

namespace ptolab {
namespace {

/// Fills the placeholders of an op table's expression.
std::string substituted(std::string_view pattern, const std::map<std::string_view, std::string>& operands) {
  std::string text;
  for (size_t open = 0; (open = pattern.find('{')) != std::string_view::npos;) {
    const size_t close = pattern.find('}');
    text.append(pattern.substr(0, open)).append(operands.at(pattern.substr(open + 1, close - open - 1)));
    pattern.remove_prefix(close + 1);
  }
  return text.append(pattern);
}

}  // namespace

std::string helpers_for(std::string_view code, std::string_view qualifiers) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kHelpers{
      {{"least", "a < b ? a : b"},
       {"ceil_div", "a / b + (a % b != 0 && (a < 0) == (b < 0))"},
       {"floor_div", "a / b - (a % b != 0 && (a < 0) != (b < 0))"}}};
  std::string text;
  for (const auto& [name, body] : kHelpers)
    if (code.find(fmt::format("{}(", name)) != std::string_view::npos)
      text += fmt::format("{} int64_t {}(int64_t a, int64_t b) {{ return {}; }}\n\n", qualifiers, name, body);
  return text;
}

Term ScalarWriter::wide(Value value) const {
  if (term(value).known) return *term(value).known;
  return cpp_type(type_of(value).element) == "int64_t" ? term(value) : "int64_t(" + term(value).text + ")";
}

std::string ScalarWriter::name_value(Value value) {
  fields_[value] = {names_.fresh(function_.values[value].name)};
  return term(value).text;
}

void ScalarWriter::define(Value value, std::string_view expression) {
  const Type& type = type_of(value);
  code_.line("{}{} {} = {};", type.kind == TypeKind::Scalar ? "const " : "", cpp_type(type),
             name_value(value), expression);
}

std::string ScalarWriter::as_unsigned(Value value) const {
  const int bits = 8 * size_of(type_of(value).element);
  return bits == 64 ? fmt::format("uint64_t({})", term(value).text)
                    : fmt::format("uint64_t(uint{}_t({}))", bits, term(value).text);
}

void ScalarWriter::write_arithmetic(const Op& op) {
  const Value result = op.results[0];
  const Element element = type_of(result).element;
  const Value a = op.operands[0];
  const Value b = op.operands[op.operands.size() > 1 ? 1 : 0];
  if (op.code() <= OpCode::ShrUI && term(a).known && term(b).known) {
    // A division by zero is a fault only if it is reached, which the checker decides.
    const int64_t value = evaluate_integer(op.code(), element, *term(a).known, *term(b).known).value_or(0);
    fields_[result] = {Term::constant(element, value)};
    return;
  }
  // The scalar unit computes in f32 alone.
  const bool widens = is_float(element) && element != Element::F32 && op.code() != OpCode::Select;
  const auto text = [&](Value value) {
    return widens ? "float(" + term(value).text + ")" : term(value).text;
  };
  const bool may_overflow = wraps_ && op.code() <= OpCode::MulI && size_of(element) >= 4;
  const std::string left =
      may_overflow ? fmt::format("uint{}_t({})", 8 * size_of(element), text(a)) : text(a);
  std::string expression = substituted(op.info->cpp, {{"a", left},
                                                      {"b", text(b)},
                                                      {"c", text(op.operands.back())},
                                                      {"ua", as_unsigned(a)},
                                                      {"ub", as_unsigned(b)}});
  if (widens) expression = fmt::format("{}({})", cpp_type(element), expression);
  if (element == Element::I1 && op.code() < OpCode::AndI) expression = fmt::format("({}) & 1", expression);
  define(result, expression);
}

void ScalarWriter::write_comparison(const Op& op) {
  constexpr EnumNames<Predicate, 10> kSigns{{{"==", "!=", "<", "<=", ">", ">=", "<", "<=", ">", ">="}}};
  const auto predicate = static_cast<Predicate>(op.immediates[0]);
  const auto side = [&](int i) {
    return predicate >= Predicate::Ult ? as_unsigned(op.operands[i]) : term(op.operands[i]).text;
  };
  define(op.results[0], fmt::format("{} {} {}", side(0), kSigns[predicate], side(1)));
}

void ScalarWriter::write_float_comparison(const Op& op) {
  constexpr std::array<std::string_view, 4> kOutcomes{"{a} == {b}", "{a} > {b}", "{a} < {b}",
                                                      "{a} != {a} || {b} != {b}"};
  std::string pattern;
  for (size_t bit = 0; bit < kOutcomes.size(); ++bit)
    if ((op.immediates[0] >> bit & 1) != 0)
      pattern.append(pattern.empty() ? "" : " || ").append(kOutcomes[bit]);
  const auto side = [&](int i) { return "float(" + term(op.operands[i]).text + ")"; };
  define(op.results[0], pattern.empty() ? "false" : substituted(pattern, {{"a", side(0)}, {"b", side(1)}}));
}

void ScalarWriter::write_cast(const Op& op) {
  const Value source = op.operands[0];
  const Element from = type_of(source).element;
  const Element to = type_of(op.results[0]).element;
  if (const std::optional<Word> known = term(source).known) {
    fields_[op.results[0]] = {Term::constant(to, evaluate_cast(op.code(), from, to, *known))};
    return;
  }
  if (cpp_type(from) == cpp_type(to)) {
    fields_[op.results[0]] = fields_[source];
    return;
  }
  std::string value = term(source).text;
  if (op.code() == OpCode::CastBits)
    return define(op.results[0],
                  fmt::format("__builtin_bit_cast({}, {}({}))", cpp_type(to), cpp_type(from), value));
  if (is_float(from) && from != Element::F32) value = "float(" + value + ")";
  if (is_float(from) && op.code() == OpCode::CastUnsigned) value = "uint64_t(" + value + ")";
  if (!is_float(from) && op.code() == OpCode::CastUnsigned)
    value = as_unsigned(source);
  else if (from == Element::I1)
    value = "-int32_t(" + value + ")";
  if (!is_float(from) && is_float(to) && to != Element::F32) value = "float(" + value + ")";
  define(op.results[0], to == Element::I1 ? fmt::format("int64_t({}) & 1", value)
                                          : fmt::format("{}({})", cpp_type(to), value));
}

void ScalarWriter::declare_variables(Value result, const std::vector<Term>& initial) {
  const Type& type = type_of(result);
  const auto declare = [&](std::string_view cpp, size_t i) {
    code_.line("{} {}{};", cpp, fields_[result][i].text, initial.empty() ? "" : " = " + initial[i].text);
  };
  if (type.kind == TypeKind::Tile) {
    for (const auto& [side, field] :
         {std::pair(kDynamic, "_address"), std::pair(type.tile.valid_rows, "_rows"),
          std::pair(type.tile.valid_cols, "_cols")}) {
      if (side != kDynamic) continue;
      fields_[result].emplace_back(names_.fresh(function_.values[result].name + field));
      declare("int64_t", fields_[result].size() - 1);
    }
    return;
  }
  const std::string name = name_value(result);
  const size_t rank = type.shape.size();
  for (size_t i = 0; i <= 2 * rank; ++i) {
    if (i > 0)
      fields_[result].emplace_back(
          names_.fresh(fmt::format("{}_{}{}", name, i <= rank ? "size" : "stride", (i - 1) % rank)));
    declare(i == 0 ? cpp_type(type) : "int64_t", i);
  }
}

void ScalarWriter::write_yield(const Op& op, const Op& parent) {
  std::vector<std::pair<std::string, std::string>> assignments;
  if (parent.code() == OpCode::While) code_.line("{} = {};", repeats_.back(), term(op.operands.back()).text);
  for (size_t i = 0; i < parent.results.size(); ++i) {
    const std::vector<Term> passed = fields_to_pass(op.operands[i], parent.results[i], op.location);
    for (size_t field = 0; field < passed.size(); ++field) {
      const std::string& variable = fields_[parent.results[i]][field].text;
      std::string value = passed[field].text;
      if (value == variable) continue;
      // Every variable takes its new value at once, so one that is read after its turn needs a copy.
      if (std::any_of(assignments.begin(), assignments.end(),
                      [&](const auto& earlier) { return value.find(earlier.first) != std::string::npos; })) {
        const std::string copy = names_.fresh(variable + "_next");
        code_.line("const auto {} = {};", copy, std::exchange(value, copy));
      }
      assignments.emplace_back(variable, value);
    }
  }
  for (const auto& [variable, value] : assignments) code_.line("{} = {};", variable, value);
}

void ScalarWriter::write_loop(const Op& op) {
  const Block& body = op.regions[0];
  const std::vector<Carried> carried = carried_by(op);
  for (size_t i = 0; i + carried.size() < op.results.size(); ++i) declare_variables(op.results[i]);
  for (const Carried& value : carried) {
    declare_variables(value.result, fields_to_pass(value.initial, value.result, op.location));
    fields_[value.argument] = fields_[value.result];
  }
  forget_changes_in(op);
  if (op.code() == OpCode::While)
    code_.line("for (bool {0} = true; {0};) {{", repeats_.emplace_back(names_.fresh("again")));
  else
    code_.line("for ({0} {1} = {2}; {1} < {3}; {1} += {4}) {{", cpp_type(type_of(op.operands[0])),
               name_value(body.arguments[0]), term(op.operands[0]).text, term(op.operands[1]).text,
               term(op.operands[2]).text);
  for (const Carried& value : carried) receive(value.argument, value.result);
  write_block(body, &op);
  code_.line("}}");
  if (op.code() == OpCode::While) repeats_.pop_back();
  for (const Value result : op.results) receive(result, result);
}

void ScalarWriter::write_branch(const Op& op) {
  for (const Value result : op.results) declare_variables(result);
  code_.line("if ({}) {{", term(op.operands[0]).text);
  write_block(op.regions[0], &op);
  if (!op.regions[1].ops.empty()) code_.line("}} else {{");
  write_block(op.regions[1], &op);
  code_.line("}}");
  for (const Value result : op.results) receive(result, result);
}

void ScalarWriter::write_block(const Block& block, const Op* parent) {
  for (const Op& op : block.ops) {
    const auto entry = [&] {
      std::string text = term(op.operands[0]).text;
      for (size_t d = 1; d <= type_of(op.operands[0]).shape.size(); ++d)
        text += "[" + term(op.operands[d]).text + "]";
      return text;
    };
    guard(op);
    switch (op.code()) {
      case OpCode::Constant:
        fields_[op.results[0]] = {Term::constant(type_of(op.results[0]).element, op.immediates[0])};
        break;
      case OpCode::CmpI: write_comparison(op); break;
      case OpCode::CmpF: write_float_comparison(op); break;
      case OpCode::Cast:
      case OpCode::CastBits:
      case OpCode::CastUnsigned: write_cast(op); break;
      case OpCode::DeclareArray:
        code_.line("{} {}[{}] = {{}};", cpp_type(type_of(op.results[0]).element), name_value(op.results[0]),
                   fmt::join(type_of(op.results[0]).shape, "]["));
        break;
      case OpCode::ArrayGet: define(op.results[0], entry()); break;
      case OpCode::ArraySet: code_.line("{} = {};", entry(), term(op.operands.back()).text); break;
      case OpCode::For:
      case OpCode::While: write_loop(op); break;
      case OpCode::If: write_branch(op); break;
      case OpCode::Yield:
        if (parent != nullptr) write_yield(op, *parent);
        break;
      default: op.code() <= OpCode::Select ? write_arithmetic(op) : write_other(op);
    }
  }
  if (parent != nullptr) forget_changes_in(*parent);
}

}  // namespace ptolab
