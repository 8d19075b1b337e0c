#include "compiler/emit/packed.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/emit/scalar_writer.h"
#include "compiler/ir/across_cores.h"
#include "support/places.h"

namespace ptolab {
namespace {

std::string_view type_index_of(Element element) {
  return element == Element::I1 ? "kBool" : is_float(element) ? "kFloat" : "kInt";
}

std::string data_type_of(const GraphParameter& parameter) {
  const Element element = parameter.type.element;
  // DLPack has no hif8, and counts 4-bit numbers singly, so those come as unsigned bytes.
  const int code = parameter.is_boolean || element == Element::I1 ? 6
                   : element == Element::BF16                     ? 4
                   : element == Element::F8E4M3                   ? 10
                   : element == Element::F8E5M2                   ? 12
                   : element == Element::F8E8M0                   ? 14
                   : is_small_float(element)                      ? 1
                   : is_float(element)                            ? 2
                                                                  : static_cast<int>(is_unsigned(element));
  return fmt::format("{{{}, {}}}", code, 8 * size_of(element));
}

std::string declaration_of(const std::string& name, const Type& type, bool used) {
  const std::string_view kind = type.kind == TypeKind::Pointer ? (used ? "Tensor" : "OptionalTensor")
                                : type.element == Element::I1  ? "Bool"
                                : is_float(type.element)       ? "Real"
                                                               : "Integer";
  return fmt::format("{{{}, Kind::{}}}", as_string_literal(name), kind);
}

/// An expression for the scalar that is argument `index`: an int64_t or a double.
std::string scalar_argument(int index, const std::string& name, Element element) {
  if (is_float(element)) {
    const double largest = round_to(element, std::numeric_limits<float>::max(), Rounding::Truncate);
    const double halfway_up = (largest + std::ldexp(2.0, std::ilogb(largest))) / 2;
    return fmt::format("call.real({}, {}, {:.17e})", index, as_string_literal(name), halfway_up);
  }
  if (element == Element::I1) return fmt::format("args[{}].integer != 0", index);
  const double far = std::numeric_limits<double>::infinity();
  const bool takes_all = size_of(element) == 8;
  return fmt::format("call.integer({}, {}, {}, {})", index, as_string_literal(name),
                     takes_all ? "INT64_MIN" : std::to_string(saturate_to(element, -far)),
                     takes_all ? "INT64_MAX" : std::to_string(saturate_to(element, far)));
}

/// Reserves the names that every entry's body has.
void reserve_names(Identifiers& names) {
  for (const char* name :
       {"args", "count", "state", "packed", "bits_of", "call_entry", "kBool", "kInt", "kFloat", "kNone"})
    names.numbered(name);
}

std::string whole_entry(const std::string& name, const std::vector<std::string>& declarations,
                        const Code& body) {
  return fmt::format(R"(static Any Body{0}(const Any* args, int32_t count) {{
  Call call({1}, args, count, {{{2}}});
{3}}}
EXPORT int {0}(void*, const Any* args, int32_t count, Any* result) {{
  return guarded(Body{0}, args, count, result);
}}

)",
                     packed_symbol(name), as_string_literal(name), comma_list(declarations), body.text());
}

class HostWriter final : ScalarWriter {
 public:
  explicit HostWriter(const Function& function) : ScalarWriter(function) {}

  std::string write() {
    reserve_names(names_);
    std::vector<std::string> declarations;
    for (const Value argument : function_.body.arguments) {
      const auto& [name, type] = function_.values[argument];
      const int index = static_cast<int>(declarations.size());
      declarations.push_back(declaration_of(name, type, false));
      if (type.kind == TypeKind::Pointer)
        fields_[argument] = {fmt::format("args[{}]", index)};
      else
        define(argument, scalar_argument(index, name, type.element));
    }
    write_block(function_.body);
    return whole_entry(function_.name, declarations, code_);
  }

 private:
  std::string as_any(Value value) const {
    const Type& type = type_of(value);
    if (type.kind == TypeKind::Pointer) return term(value).text;
    return fmt::format("packed({}, {}({}))", type_index_of(type.element),
                       is_float(type.element) ? "bits_of" : "int64_t", term(value).text);
  }

  // On the host, these would end or hang the caller's process.
  void guard(const Op& op) override {
    const auto require = [&](const std::string& condition, std::string_view otherwise) {
      code_.line("call.require({}, \"{} on line {}\");", condition, otherwise, calls_to(op.location)[0].line);
    };
    if (op.code() == OpCode::For) require(term(op.operands[2]).text + " > 0", "a step that is not positive");
    if (op.code() < OpCode::DivSI || op.code() > OpCode::RemUI) return;
    const Element element = type_of(op.operands[0]).element;
    require(term(op.operands[1]).text + " != 0", "division by zero");
    if (op.code() != OpCode::DivUI && op.code() != OpCode::RemUI && !is_unsigned(element))
      require(fmt::format("{} != -1 || {} != INT{}_MIN", term(op.operands[1]).text, term(op.operands[0]).text,
                          8 * size_of(element)),
              "a division that overflows");
  }

  void write_other(const Op& op) override {
    std::vector<std::string> values;
    for (const Value operand : op.operands) values.push_back(as_any(operand));
    if (op.code() == OpCode::Return) return code_.line("return {};", values.empty() ? "{}" : values[0]);
    const std::string call = fmt::format("call_entry({}, {{{}}})",
                                         packed_symbol(op.attributes.word("callee")), comma_list(values));
    if (op.results.empty()) return code_.line("{};", call);
    define(op.results[0], call + (is_float(type_of(op.results[0]).element) ? ".real" : ".integer"));
  }
};

const Function* function_named(const Module& module, std::string_view name) {
  const auto found = std::ranges::find(module.functions, name, &Function::name);
  return found == module.functions.end() ? nullptr : &*found;
}

bool is_separable(const Module& module, const Function& function) {
  if (function.is_private) return false;
  const auto is_plain = [&](Value value) { return function.type_of(value).kind <= TypeKind::Pointer; };
  const std::vector<Type>& results = function.result_types;
  if (!std::ranges::all_of(function.body.arguments, is_plain) || results.size() > 1 ||
      (results.size() == 1 && results[0].kind != TypeKind::Scalar))
    return false;
  std::vector<const Function*> reached{&function};
  for (size_t i = 0; i < reached.size(); ++i) {
    const bool talks = any_op(reached[i]->body, [&](const Op& op) {
      const Function* callee = function_named(module, op.attributes.word("callee"));
      if (callee != nullptr && std::ranges::count(reached, callee) == 0) reached.push_back(callee);
      return op.code() >= OpCode::CrossSet && op.code() <= OpCode::Free && op.code() != OpCode::NoEffect;
    });
    if (talks) return false;
  }
  return true;
}

}  // namespace

std::string packed_symbol(std::string_view name) {
  std::string symbol(name.substr(std::min(name.find_first_not_of('_'), name.size())));
  std::ranges::replace_if(symbol, [](char c) { return c < '0' || c > 'z' || std::isalnum(c) == 0; }, '_');
  return "__tvm_ffi_" + symbol;
}

std::string emit_packed_entry(const std::string& name, const Signature& signature,
                              const std::string& graph_file, int64_t bytes) {
  Identifiers names;
  reserve_names(names);
  Code body(1);
  std::vector<std::string> declarations;
  std::vector<std::string> variables;
  std::map<std::string, std::string> symbols;
  for (const auto& [parameter, strides, used, passed, is_untyped] : signature.entries) {
    const std::string& variable = variables.emplace_back(names.fresh(parameter.name));
    const bool is_tensor = parameter.type.kind == TypeKind::Pointer;
    if (!is_tensor) symbols[parameter.name] = variable;
    if (!passed) continue;
    const int index = static_cast<int>(declarations.size());
    declarations.push_back(declaration_of(parameter.name, parameter.type, used));
    if (!is_tensor) {
      body.line("const {} {} = {};", is_float(parameter.type.element) ? "double" : "int64_t", variable,
                scalar_argument(index, parameter.name, parameter.type.element));
      continue;
    }
    body.line("const Tensor {} = call.tensor({}, {});", variable, index, as_string_literal(parameter.name));
    body.line("{}.expect_type({}, {});", variable, parameter.shape ? std::ssize(*parameter.shape) : -1,
              is_untyped ? "{}" : data_type_of(parameter));
  }
  for (const auto& [symbol, entry, dimension, factor, rest] : signature.symbols)
    body.line("const int64_t {} = {}.solve({}, {}, {}, {}, {});", symbols.at(symbol), variables[entry],
              dimension, term_of(factor, symbols).text, term_of(rest, symbols).text,
              as_string_literal(to_string(signature.entries[entry].parameter.shape.value()[dimension])),
              as_string_literal(symbol));

  const auto listed = [&](const Extents& extents) {
    std::vector<std::string> items;
    for (const Extent& extent : extents)
      items.push_back(fmt::format("{{{}, {}}}", term_of(extent, symbols).text,
                                  as_string_literal(extent.constant() ? "" : to_string(extent))));
    return "{" + comma_list(items) + "}";
  };
  std::vector<std::string> arguments;
  for (size_t i = 0; i < variables.size(); ++i) {
    const auto& [parameter, strides, used, passed, is_untyped] = signature.entries[i];
    if (parameter.shape) body.line("{}.expect_shape({});", variables[i], listed(*parameter.shape));
    if (parameter.type.kind == TypeKind::Pointer)
      arguments.push_back(fmt::format("{}.memory({})", variables[i], strides.empty() ? "" : listed(strides)));
    else if (!passed && parameter.role != ParameterRole::Dimension)
      arguments.emplace_back("{}");
    else
      arguments.push_back(fmt::format("{{nullptr, {}}}", is_float(parameter.type.element)
                                                             ? "bits_of(" + variables[i] + ")"
                                                             : variables[i]));
  }
  const std::string graph = "Graph" + packed_symbol(name);
  const std::string run =
      fmt::format("call.run(&state, {}, {}, {{{}}})", graph, bytes, comma_list(arguments));
  body.line("static void* state;");
  body.line("return packed({}, {});", signature.result ? type_index_of(*signature.result) : "kNone", run);
  return fmt::format(R"(asm(".pushsection .rodata\n{0}: .incbin \"{1}\"\n.popsection");
extern "C" __attribute__((visibility("hidden"))) const char {0}[];
{2})",
                     graph, graph_file, whole_entry(name, declarations, body));
}

std::vector<const Function*> separable_functions(const Module& module) {
  std::vector<const Function*> functions;
  for (const Function& function : module.functions)
    if (is_separable(module, function)) functions.push_back(&function);
  return functions;
}

bool runs_on_host(const Module& module, const Function& function) {
  const auto binds_launch = [](const Function& other) {
    return std::ranges::any_of(other.body.arguments, [&](Value argument) {
      return launch_parameter(other.values[argument].name, other.type_of(argument)).has_value();
    });
  };
  const bool has_short_floats = std::ranges::any_of(function.values, [](const auto& value) {
    return value.type.kind == TypeKind::Scalar && is_float(value.type.element) &&
           value.type.element != Element::F32;
  });
  return is_separable(module, function) && function.attributes.find("pto.kernel_kind") == nullptr &&
         !has_short_floats && !binds_launch(function) && !any_op(function.body, [&](const Op& op) {
           if (op.code() == OpCode::Call) {
             const Function* callee = function_named(module, op.attributes.word("callee"));
             return callee == nullptr || !is_separable(module, *callee) || binds_launch(*callee);
           }
           const bool is_structure = op.code() >= OpCode::For && op.code() <= OpCode::Return;
           return (op.code() > OpCode::Constant && !is_structure) ||
                  std::ranges::any_of(op.results, [&](Value result) {
                    return function.type_of(result).kind != TypeKind::Scalar;
                  });
         });
}

std::string emit_host_entry(const Function& function) { return HostWriter(function).write(); }

}  // namespace ptolab
