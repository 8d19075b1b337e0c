#include "compiler/graph/onnx/model.h"

#include <fmt/format.h>

#include <cstring>
#include <set>

#include "compiler/graph/onnx/data_types.h"
#include "support/hash.h"

namespace ptolab::graphs {
namespace {

std::string_view element_name(Element element) {
  return element == Element::I1 ? "bool" : kElementNames[element];
}

std::string text_of(const OnnxTensor& tensor) {
  return fmt::format("{} #{}", to_string(tensor.type), tensor.contents.hash);
}

std::string text_of(const OnnxValue& value) {
  std::string text = fmt::format("{}: {}", value.name, value.element ? element_name(*value.element) : "?");
  if (!value.shape) return text;
  std::vector<std::string> lengths;
  for (const std::optional<Extent>& length : *value.shape)
    lengths.push_back(length ? to_string(*length) : "?");
  return fmt::format("{}[{}]", text, fmt::join(lengths, ", "));
}

std::string text_of(const OnnxAttribute& attribute) {
  if (attribute.tensor) return text_of(*attribute.tensor);
  if (attribute.text) return fmt::format("\"{}\"", *attribute.text);
  if (!attribute.reals.empty()) return fmt::format("{:#}", fmt::join(attribute.reals, ","));
  return fmt::format("{}", fmt::join(attribute.integers, ","));
}

}  // namespace

Contents::Contents(std::string data)
    : bytes(std::make_shared<const std::string>(std::move(data))), hash(hash_of(*bytes)) {}

Word Contents::at(Element element, int64_t index) const {
  uint64_t bits = 0;
  std::memcpy(&bits, bytes->data() + index * size_of(element), size_of(element));
  return decode(element, bits);
}

Element element_of_onnx_type(int64_t data_type, std::string_view what) {
  if (data_type < 0 || data_type >= std::ssize(kOnnxDataTypes))
    fail("{} has the unknown data type {}", what, data_type);
  if (const std::optional<Element> element = kOnnxDataTypes[data_type].element) return *element;
  fail("{} is of type {}; only float, float16, bfloat16, bool and integers of 8 to 64 bits are supported",
       what, kOnnxDataTypes[data_type].name);
}

void verify(const OnnxModel& model) {
  std::set<std::string_view> defined;
  for (const auto& [name, tensor] : model.initialisers) defined.insert(name);
  for (const OnnxValue& input : model.inputs)
    if (input.name.empty() || !defined.insert(input.name).second)
      fail("each input needs a name of its own, but one is called '{}'", input.name);
  for (const OnnxNode& node : model.nodes) {
    for (const std::string& input : node.inputs)
      if (!input.empty() && !defined.contains(input))
        fail_at(node.location, "{} uses '{}', which nothing defines", describe(node), input);
    for (const std::string& output : node.outputs)
      if (!output.empty() && !defined.insert(output).second)
        fail_at(node.location, "{} defines '{}' a second time", describe(node), output);
  }
  if (model.outputs.empty()) fail("the graph has no outputs");
  for (const OnnxValue& output : model.outputs)
    if (!defined.contains(output.name)) fail("nothing defines the output '{}'", output.name);
}

std::string describe(const OnnxNode& node) { return fmt::format("node '{}' ({})", node.name, node.op); }

std::string to_string(const TensorType& type) {
  return fmt::format("{}{}", element_name(type.element), to_string(type.shape));
}

std::string to_string(const OnnxModel& model) {
  std::string text = fmt::format("graph {}, opset {}\n", model.name, model.opset);
  for (const OnnxValue& input : model.inputs) text += fmt::format("input {}\n", text_of(input));
  for (const auto& [name, tensor] : model.initialisers)
    text += fmt::format("initialiser {}: {}\n", name, text_of(tensor));
  for (const OnnxNode& node : model.nodes) {
    text += fmt::format("[{}] {} = {}({})", node.name, fmt::join(node.outputs, ", "), node.op,
                        fmt::join(node.inputs, ", "));
    for (const auto& [name, attribute] : node.attributes)
      text += fmt::format(" {}={}", name, text_of(attribute));
    text += node.opset == model.opset ? "\n" : fmt::format(", opset {}\n", node.opset);
  }
  for (const OnnxValue& output : model.outputs) text += fmt::format("output {}\n", text_of(output));
  return text;
}

}  // namespace ptolab::graphs
