#include "compiler/tiling/task_writer.h"

#include <fmt/format.h>

#include <cctype>
#include <cmath>

#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

std::string side_text(const Expression& size) {
  return size.constant() ? std::to_string(size.constant().value()) : "?";
}

}  // namespace

std::string identifier_of(std::string_view name) {
  std::string text = name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "v" : "";
  for (const char c : name) text += std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : '_';
  return text;
}

Expression TiledAxis::size_at(const Expression& origin) const {
  const std::optional<int64_t> fixed = length.constant();
  if (fixed && *fixed <= piece) return length;
  return piece == 1 || (fixed && *fixed % piece == 0) ? piece : smaller(length - origin, piece);
}

Expression TaskWriter::parameter(int index) {
  const auto [entry, added] = used_.emplace(index, identifier_of(parameters_[index].name));
  while (added && !taken_.insert(entry->second).second) entry->second += fmt::format("_{}", index);
  return Expression::named("%" + entry->second, 0);
}

Typed TaskWriter::pointer(int parameter, bool writes, const Expression& offset) {
  (writes ? writes_ : reads_).insert(parameter);
  const Typed start{this->parameter(parameter),
                    fmt::format("!pto.ptr<{}>", kElementNames[element_of(parameter)])};
  if (offset.is(0)) return start;
  return {
      Expression::of("at", fmt::format("pto.addptr $0, $1 : {0} -> {0}", start.type), {start.value, offset}),
      start.type};
}

Expression TaskWriter::extent(const Extent& value) {
  Expression sum;
  for (const auto& [symbols, coefficient] : value.terms()) {
    Expression product = coefficient;
    for (const std::string& symbol : symbols) {
      int index = 0;
      for (; parameters_.at(index).role != ParameterRole::Dimension || parameters_[index].name != symbol;
           ++index)
        continue;
      product = product * parameter(index);
    }
    sum = sum + product;
  }
  return sum;
}

Typed TaskWriter::number(Element element, Word value) {
  const std::string type(kElementNames[element]);
  const std::string literal = !is_float(element)              ? std::to_string(value)
                              : std::isfinite(as_real(value)) ? fmt::format("{:.8e}", as_real(value))
                                                              : fmt::format("0x{:X}", encode(element, value));
  if (!is_unsigned(element))
    return {Expression::of("k", fmt::format("arith.constant {} : {}", literal, type)), type};
  // Constants of arith have no sign.
  const Typed bits = number(signless(element), wrap_to(signless(element), value));
  return {convert("builtin.unrealized_conversion_cast", bits.value, bits.type, type), type};
}

Expression TaskWriter::core_number(std::string_view op) {
  return convert("arith.index_cast",
                 Expression::of(std::string(op.substr(op.find('_') + 1)), std::string(op)), "i64", "index");
}

Typed TaskWriter::window(const Typed& pointer, Element element, const WindowSide& rows,
                         const WindowSide& cols, bool transposed) {
  const std::string whole = fmt::format("!pto.tensor_view<?x?x{}>", kElementNames[element]);
  const Expression view = Expression::of(
      "view",
      fmt::format(
          "pto.make_tensor_view $0, shape = [$1, $2], strides = [$3, $4] {{layout = #pto.layout<{}>}} : {}",
          transposed ? "dn" : "nd", whole),
      {pointer.value, rows.length, cols.length, rows.stride, cols.stride});
  const std::string type = fmt::format("!pto.partition_tensor_view<{}x{}x{}>", side_text(rows.size),
                                       side_text(cols.size), kElementNames[element]);
  return {define("part",
                 fmt::format("pto.partition_view $0, offsets = [$1, $2], sizes = [$3, $4] : {} -> {}", whole,
                             type),
                 {view, rows.origin, cols.origin, rows.size, cols.size}),
          type};
}

Expression TaskWriter::load_scalar(int parameter, const Expression& offset) {
  const Typed from = pointer(parameter, false);
  return define(
      "loaded",
      fmt::format("pto.load_scalar $0[$1] : {} -> {}", from.type, kElementNames[element_of(parameter)]),
      {from.value, offset});
}

// The dot keeps these apart from the names of parameters.
std::string TaskWriter::fresh_name(std::string_view hint) { return fmt::format("%{}.{}", hint, names_++); }

std::string TaskWriter::name_of(const Expression& value) {
  Expression::Node& node = value.node();
  if (!node.name.empty()) return node.name;
  const std::string op = node.constant ? fmt::format("arith.constant {} : index", *node.constant)
                                       : filled(node.pattern, node.operands);
  const auto [entry, added] = blocks_.at(node.depth).names.emplace(op, "");
  if (added) {
    entry->second = node.constant && *node.constant >= 0 ? fmt::format("%c.{}", *node.constant)
                                                         : fresh_name(node.constant ? "negative" : node.hint);
    append(node.depth, fmt::format("{} = {}", entry->second, op));
  }
  return node.name = entry->second;
}

std::string TaskWriter::filled(std::string_view pattern, const std::vector<Expression>& operands) {
  std::string text;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '$')
      text += name_of(operands.at(pattern[++at] - '0'));
    else
      text += pattern[at];
  }
  return text;
}

void TaskWriter::append(size_t depth, std::string_view line) {
  spend_work();
  blocks_[depth].text.append(2 * depth + 4, ' ').append(line) += '\n';
}

void TaskWriter::write(std::string_view pattern, const std::vector<Expression>& operands) {
  append(blocks_.size() - 1, filled(pattern, operands));
}

Expression TaskWriter::define(std::string_view hint, std::string_view pattern,
                              const std::vector<Expression>& operands) {
  const std::string op = filled(pattern, operands);
  const std::string name = fresh_name(hint);
  append(blocks_.size() - 1, fmt::format("{} = {}", name, op));
  return Expression::named(name, blocks_.size() - 1);
}

Typed TaskWriter::allocate(std::string_view hint, std::string_view type, int64_t rows, int64_t cols,
                           const Expression& valid_rows, const Expression& valid_cols) {
  const bool whole = valid_rows.is(rows) && valid_cols.is(cols);
  const std::string text = fmt::format("!pto.tile_buf<{}{}>", type, whole ? "" : ", valid=?x?");
  return {
      define(hint, fmt::format("pto.alloc_tile {}: {}", whole ? "" : "valid_row = $0 valid_col = $1 ", text),
             {valid_rows, valid_cols}),
      text};
}

void TaskWriter::tile_op(std::string_view op, const std::vector<Typed>& inputs, const Typed& output,
                         std::string_view attributes) {
  std::vector<std::string> names;
  std::vector<std::string_view> types;
  for (const Typed& input : inputs) {
    names.push_back(name_of(input.value));
    types.push_back(input.type);
  }
  // Conversions and comparisons have their attributes inside the brackets.
  const bool inside = op == "tcvt" || op.starts_with("tcmp");
  const std::string dictionary = attributes.empty() ? "" : fmt::format(" {{{}}}", attributes);
  write(fmt::format("pto.{} ins({}{} : {}) outs($0 : {}){}", op, fmt::join(names, ", "),
                    inside ? dictionary : "", fmt::join(types, ", "), output.type, inside ? "" : dictionary),
        {output.value});
}

void TaskWriter::nested(std::string_view opening, const std::function<void()>& body) {
  blocks_.emplace_back();
  body();
  const std::string inner = std::move(blocks_.back().text);
  blocks_.pop_back();
  write(opening);
  blocks_.back().text += inner;
  write("}");
}

void TaskWriter::loop(std::string_view hint, const Expression& from, const Expression& to,
                      const Expression& step, const std::function<void(const Expression&)>& body) {
  if (ceil_div(to - from, step).is(1)) return body(from);
  const std::string counter = fresh_name(hint);
  nested(filled(fmt::format("scf.for {} = $0 to $1 step $2 {{", counter), {from, to, step}),
         [&] { body(Expression::named(counter, blocks_.size() - 1)); });
}

void TaskWriter::branch(const Expression& condition, const std::function<void()>& then,
                        const std::function<void()>& otherwise) {
  nested(filled("scf.if $0 {", {condition}), [&] {
    then();
    if (!otherwise) return;
    blocks_.back().names.clear();
    blocks_.back().text.append(2 * blocks_.size(), ' ') += "} else {\n";
    otherwise();
  });
}

void TaskWriter::section(CoreKind core, const std::function<void()>& body) {
  nested(fmt::format("pto.section.{} {{", kCoreKindNames[core]), body);
}

TaskText TaskWriter::finish(std::string name, std::optional<CoreKind> core,
                            std::string_view other_functions) {
  TaskText task{.name = std::move(name),
                .reads = {reads_.begin(), reads_.end()},
                .writes = {writes_.begin(), writes_.end()}};
  std::vector<std::string> arguments;
  for (const auto& [index, argument] : used_) {
    task.parameters.push_back(index);
    arguments.push_back(fmt::format("%{}: {}", argument, to_string(parameters_[index].type)));
  }
  task.text = fmt::format(
      "{}  func.func @{}({}) attributes {{pto.entry{}}} {{\n{}    return\n  }}\n}}\n",
      other_functions.empty() ? "module {\n" : other_functions, task.name, fmt::join(arguments, ", "),
      core ? fmt::format(", pto.kernel_kind = #pto.kernel_kind<{}>", kCoreKindNames[*core]) : "",
      blocks_[0].text);
  return task;
}

}  // namespace ptolab::graphs
