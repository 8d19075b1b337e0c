#include "experiments/profile/operator_graph.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/graph/onnx/data_types.h"
#include "compiler/graph/onnx/model.h"
#include "hw/results/launch_facts.h"
#include "support/number_in.h"

namespace ptolab::profiling {
namespace {

constexpr size_t kMostOperands = 1024;
constexpr std::string_view kListPrefix = "list";

std::vector<std::string> items_of(std::string_view list, std::string_view separators) {
  std::vector<std::string> items;
  for (size_t at = 0, end = 0; !list.empty() && at <= list.size(); at = end + 1) {
    if (items.size() == kMostOperands) fail("it lists more than {} operands or lengths", kMostOperands);
    end = std::min(list.find_first_of(separators, at), list.size());
    items.emplace_back(list.substr(at, end - at));
  }
  return items;
}

Lengths lengths_in(std::string text) {
  std::erase_if(text, [](char c) { return std::string_view(" ()[]").find(c) != std::string_view::npos; });
  Lengths shape;
  for (const std::string& item : items_of(text, ",x")) {
    const std::optional<int64_t> length = number_in<int64_t>(item);
    if (!length || *length < 0) fail("'{:.40}' is no shape of known lengths", text);
    shape.push_back(*length);
  }
  if (shape.size() > graphs::kMostAxes) fail("a tensor has more than {} axes", graphs::kMostAxes);
  return shape;
}

/// These only name the axes of a dense tensor.
bool is_dense_format(std::string_view format) {
  constexpr auto kDense = std::to_array<std::string_view>(
      {"", "nd", "nchw", "nhwc", "ncl", "nlc", "ncdhw", "ndhwc", "hwcn", "dhwcn", "null"});
  return std::ranges::count(kDense, format) > 0;
}

std::vector<ListedTensor> tensors_of(const ResultRecord& record, LaunchFacts& facts,
                                     const std::string& side) {
  const std::vector<std::string> shapes = items_of(record.detail(side + "shapes"), ";");
  std::vector<std::string> types = items_of(facts[side + "dtypes"], ";");
  std::vector<std::string> formats = items_of(facts[side + "formats"], ";");
  if (!shapes.empty() && !types.empty() && shapes.size() != types.size())
    fail("it lists {} shape(s) but {} element type(s)", shapes.size(), types.size());
  types.resize(shapes.size());
  formats.resize(shapes.size());
  std::vector<ListedTensor> tensors;
  for (size_t i = 0; i < shapes.size(); ++i)
    tensors.push_back({lengths_in(shapes[i]), types[i], is_dense_format(formats[i]) ? "" : formats[i]});
  return tensors;
}

Element element_named(const std::string& type) {
  if (type.empty()) fail("the row gives no element types");
  const std::optional<Element> element = type == "bool" ? Element::I1 : kElementNames.find(type);
  if (!element || element == Element::Index || is_small_float(*element))
    fail("graphs have no element type {:.40}", type);
  return *element;
}

auto onnx_type_of(Element element) {
  return std::ranges::find(graphs::kOnnxDataTypes, element, &graphs::OnnxDataType::element);
}

std::string declaration(Element element, const Lengths& shape, std::string_view name) {
  return fmt::format("{}{} {}", onnx_type_of(element)->name, shape.empty() ? "" : shape_text(shape), name);
}

}  // namespace

std::string shape_text(const Lengths& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

OperatorGraph::OperatorGraph(const ResultRecord& record) {
  LaunchFacts facts = launch_facts(record);
  inputs_ = tensors_of(record, facts, "");
  results_ = tensors_of(record, facts, "output_");
  result_types_ = items_of(facts["output_dtypes"], ";");
  if (inputs_.empty()) {
    const std::string& type = facts["dtypes"];
    if (type.empty() || type.find(';') != std::string::npos || !results_.empty())
      fail("the row gives no input shapes");
    inputs_ = {{.type = type}};
    assume("an input without a shape is a scalar");
  }
}

const ListedTensor& OperatorGraph::listed(size_t input) const {
  if (input >= inputs()) fail("it lists {} input(s), but needs at least {}", inputs(), input + 1);
  return inputs_[input];
}

Element OperatorGraph::element(size_t input) const { return element_named(listed(input).type); }

const Lengths& OperatorGraph::result_shape(size_t output) const {
  if (output >= results_.size()) fail("the row gives no shape for its output");
  return results_[output].shape;
}

std::optional<Element> OperatorGraph::result_element(size_t output) const {
  return output < result_types_.size() ? std::optional(element_named(result_types_[output])) : std::nullopt;
}

void OperatorGraph::require_dense_formats() const {
  for (const std::vector<ListedTensor>* side : {&inputs_, &results_})
    for (const ListedTensor& tensor : *side)
      if (!tensor.format.empty()) fail("it has an operand in the format {:.40}", tensor.format);
}

Flow OperatorGraph::input(size_t index, const Lengths& as, Element type) {
  const std::string name = fmt::format("input{}", index);
  declared_inputs_[index] = declaration(type, as, name);
  return {this, name, type};
}

Flow OperatorGraph::number(Element type, double value) {
  const Flow made{this, fresh_name(), Element::F32};
  constants_.push_back(fmt::format("float {} = {{{}}}", made.name, value));
  return cast(made, type);
}

Flow OperatorGraph::integers(const Lengths& values) {
  Flow made{this, fmt::format("{}{}", kListPrefix, values_++), Element::I64};
  constants_.push_back(
      fmt::format("int64[{}] {} = {{{}}}", values.size(), made.name, fmt::join(values, ", ")));
  return made;
}

Flow OperatorGraph::node(std::string_view op, const std::vector<Flow>& operands,
                         std::string_view attributes) {
  Flow made{this, fresh_name()};
  std::vector<std::string_view> names;
  for (const Flow& operand : operands) {
    names.emplace_back(operand.name);
    if (!operand.name.starts_with(kListPrefix)) made.element = operand.element;
  }
  nodes_ += fmt::format("  {} = {}{}({})\n", made.name, op,
                        attributes.empty() ? "" : fmt::format("<{}>", attributes), fmt::join(names, ", "));
  return made;
}

Flow OperatorGraph::cast(const Flow& x, Element to) {
  if (x.element == to) return x;
  return {this,
          node("Cast", {x}, fmt::format("to = {}", onnx_type_of(to) - graphs::kOnnxDataTypes.begin())).name,
          to};
}

void OperatorGraph::give(const Flow& x, size_t output, std::optional<Element> usual) {
  std::optional<Element> type = result_element(output);
  if (!type) type = usual ? *usual : element(0);
  const std::string name = fmt::format("output{}", output), value = cast(x, *type).name;
  nodes_ += fmt::format("  {} = Identity({})\n", name, value);
  declared_outputs_.push_back(output < results_.size() ? declaration(*type, results_[output].shape, name)
                                                       : name);
}

void OperatorGraph::give_dense(const Flow& x) {
  results_.clear();
  give(x);
}

void OperatorGraph::assume(std::string_view what) {
  assumptions_.append(assumptions_.empty() ? "" : "; ").append(what);
}

std::string OperatorGraph::text() const {
  std::vector<std::string_view> taken;
  for (const auto& [index, declared] : declared_inputs_) taken.emplace_back(declared);
  return fmt::format("<ir_version: 10, opset_import: [\"\" : 23]>\nprofiled ({}) => ({})\n{} {{\n{}}}\n",
                     fmt::join(taken, ", "), fmt::join(declared_outputs_, ", "),
                     constants_.empty() ? "" : fmt::format("<{}>", fmt::join(constants_, ", ")), nodes_);
}

std::vector<Flow> alike(OperatorGraph& g, size_t count, size_t first) {
  Element common = g.element(first);
  for (size_t i = first + 1; i < first + count; ++i) {
    const Element own = g.element(i);
    if (own != common && (is_float(own) || is_float(common))) common = Element::F32;
    if (!is_float(common) && size_of(own) > size_of(common)) common = own;
  }
  std::vector<Flow> operands;
  for (size_t i = first; i < first + count; ++i) operands.push_back(g.cast(g.input(i), common));
  return operands;
}

Flow call(std::string_view op, const Flow& x, std::string_view attributes) {
  return x.graph->node(op, {x}, attributes);
}
Flow swish(const Flow& x) { return x * call("Sigmoid", x); }

Flow operator+(const Flow& a, const Flow& b) { return a.graph->node("Add", {a, b}); }
Flow operator-(const Flow& a, const Flow& b) { return a.graph->node("Sub", {a, b}); }
Flow operator*(const Flow& a, const Flow& b) { return a.graph->node("Mul", {a, b}); }
Flow operator/(const Flow& a, const Flow& b) { return a.graph->node("Div", {a, b}); }
Flow operator+(const Flow& a, double b) { return a + a.graph->number(a.element, b); }
Flow operator*(const Flow& a, double b) { return a * a.graph->number(a.element, b); }

}  // namespace ptolab::profiling
