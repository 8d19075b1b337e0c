#include "compiler/graph/onnx/reader.h"

// How Debian builds the library.
#define ONNX_ML 1
#define ONNX_NAMESPACE onnx
#include <onnx/defs/parser.h>

#include <charconv>
#include <cstring>
#include <fstream>

#include "compiler/graph/onnx/older_text.h"
#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

template <class Number>
std::optional<Number> number_in(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

void append(std::string& bytes, Element element, uint64_t bits) {
  bytes.append(reinterpret_cast<const char*>(&bits), size_of(element));
}

void parse_text(const std::string& text, onnx::ModelProto& model) {
  onnx::OnnxParser parser(text.c_str());
  std::string problem;
  try {
    const onnx::Common::Status status = parser.Parse(model);
    if (status.IsOK() && parser.EndOfInput()) return;
    problem = status.IsOK() ? "expected the end of the file" : status.ErrorMessage();
    problem.erase(0, problem.rfind('\n') + 1);
  } catch (const std::logic_error&) {
    problem = "the number before this is malformed or out of range";
  }
  // "(line: 3 column: 7)"
  std::istringstream position(parser.GetCurrentPos());
  std::string word;
  Location where;
  position >> word >> where.line >> word >> where.column;
  fail_at(where, "this is not valid ONNX text: {}", problem);
}

class Importer {
 public:
  Importer(const OnnxFile& file, const Limits& limits) : file_(file), limits_(limits) {}

  OnnxModel run() {
    onnx::ModelProto proto;
    if (file_.is_text) {
      text_ = to_older_text(file_.bytes, limits_.nesting);
      parse_text(text_.text, proto);
    } else if (!proto.ParseFromString(file_.bytes) || !proto.has_graph()) {
      fail("this is not an ONNX model, or it is cut short; the name of ONNX text must end in .onnxtxt");
    }
    const onnx::GraphProto& graph = proto.graph();
    OnnxModel model{.name = name_of(graph.name())};
    for (const onnx::OperatorSetIdProto& set : proto.opset_import())
      if (set.domain().empty() || set.domain() == "ai.onnx") model.opset = set.version();
    if (model.opset == 0)
      fail("the model states no opset; it needs opset_import: [\"\" : N], with N from 13 to 23");
    if (graph.sparse_initializer_size() > 0) fail("sparse initialisers are not supported");

    for (const onnx::TensorProto& tensor : graph.initializer()) {
      const std::string name = name_of(tensor.name());
      if (!model.initialisers.emplace(name, tensor_of(tensor, fmt::format("the initialiser '{}'", name)))
               .second)
        fail("there are two initialisers called '{}'", name);
    }
    for (const onnx::ValueInfoProto& input : graph.input())
      if (!model.initialisers.contains(name_of(input.name()))) model.inputs.push_back(input_of(input));
    for (const onnx::NodeProto& node : graph.node()) model.nodes.push_back(node_of(node, model.nodes.size()));
    for (const onnx::ValueInfoProto& output : graph.output())
      model.outputs.push_back(value_of(output, "output"));
    return model;
  }

 private:
  std::string name_of(const std::string& name) const {
    const auto quoted = text_.names.find(name);
    return quoted == text_.names.end() ? name : quoted->second;
  }

  OnnxValue value_of(const onnx::ValueInfoProto& info, std::string_view role) const {
    OnnxValue value{name_of(info.name())};
    const std::string what = fmt::format("the {} '{}'", role, value.name);
    if (info.type().value_case() == onnx::TypeProto::VALUE_NOT_SET) return value;
    if (!info.type().has_tensor_type())
      fail("{} is no tensor; sequences, maps and optionals are not supported", what);
    const onnx::TypeProto::Tensor& type = info.type().tensor_type();
    if (type.elem_type() != 0) value.element = element_of_onnx_type(type.elem_type(), what);
    if (!type.has_shape()) return value;
    vet_rank(type.shape().dim_size(), what);
    value.shape.emplace();
    for (const onnx::TensorShapeProto::Dimension& dimension : type.shape().dim()) {
      std::optional<Extent>& length = value.shape->emplace_back();
      if (dimension.has_dim_value() && dimension.dim_value() >= 0) length = dimension.dim_value();
      if (!dimension.dim_param().empty()) length = Extent::symbol(name_of(dimension.dim_param()));
    }
    return value;
  }

  OnnxValue input_of(const onnx::ValueInfoProto& info) const {
    OnnxValue input = value_of(info, "input");
    if (!input.element || !input.shape) fail("the input '{}' needs an element type and a rank", input.name);
    for (size_t axis = 0; axis < input.shape->size(); ++axis)
      if (!(*input.shape)[axis])
        (*input.shape)[axis] = Extent::symbol(fmt::format("{}_{}", input.name, axis));
    return input;
  }

  static void vet_rank(size_t rank, std::string_view what) {
    if (rank > kMostAxes) fail("{} has {} axes, but at most {} are supported", what, rank, kMostAxes);
  }

  OnnxNode node_of(const onnx::NodeProto& proto, size_t place) {
    spend_work(1 + proto.input_size() + proto.output_size() + proto.attribute_size());
    OnnxNode node{proto.name(), proto.op_type()};
    if (!proto.domain().empty() && proto.domain() != "ai.onnx") node.op = proto.domain() + "." + node.op;
    for (const std::string& input : proto.input()) node.inputs.push_back(name_of(input));
    for (const std::string& output : proto.output()) node.outputs.push_back(name_of(output));
    if (place < text_.labels.size()) {
      node.name = text_.labels[place];
      node.location = text_.locations[place];
    }
    if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs[0];
    for (const onnx::AttributeProto& written : proto.attribute()) {
      OnnxAttribute attribute{{written.ints().begin(), written.ints().end()},
                              {written.floats().begin(), written.floats().end()}};
      if (written.has_i() || written.type() == onnx::AttributeProto::INT) attribute.integers = {written.i()};
      if (written.has_f() || written.type() == onnx::AttributeProto::FLOAT) attribute.reals = {written.f()};
      if (written.has_s()) attribute.text = written.s();
      if (written.has_t()) attribute.tensor = tensor_of(written.t(), "the value of " + describe(node));
      if (!node.attributes.emplace(written.name(), std::move(attribute)).second)
        fail_at(node.location, "{} has the attribute '{}' twice", describe(node), written.name());
    }
    return node;
  }

  OnnxTensor tensor_of(const onnx::TensorProto& proto, const std::string& what) {
    const bool is_literal = file_.is_text && proto.string_data_size() > 0 &&
                            proto.string_data(0).starts_with(OlderText::kFloatLiteral);
    const int64_t data_type =
        is_literal
            ? onnx::PrimitiveTypeNameMap::Lookup(proto.string_data(0).substr(OlderText::kFloatLiteral.size()))
            : proto.data_type();
    vet_rank(proto.dims_size(), what);
    TensorType type{element_of_onnx_type(data_type, what), {proto.dims().begin(), proto.dims().end()}};
    if (std::any_of(proto.dims().begin(), proto.dims().end(), [](int64_t length) { return length < 0; }))
      fail("{} has the shape {}, with a negative length", what, to_string(type.shape));
    const int64_t size = (product_of(type.shape) * size_of(type.element)).evaluate({});
    if (size > limits_.tensor_bytes - tensor_bytes_)
      fail("with {}, the constants take more than {} bytes (--max-tensor-bytes)", what, limits_.tensor_bytes);
    tensor_bytes_ += size;

    std::string bytes = is_literal ? literal_bytes(proto, type.element, what)
                        : proto.data_location() == onnx::TensorProto::EXTERNAL
                            ? external_bytes(proto, size, what)
                        : proto.has_raw_data() ? proto.raw_data()
                                               : listed_bytes(proto, type.element, what);
    if (std::ssize(bytes) != size)
      fail("{} is {}, which takes {} bytes, but it has {}", what, to_string(type), size, bytes.size());
    if (type.element == Element::I1)
      for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
    return {std::move(type), Contents(std::move(bytes))};
  }

  /// As in ONNX's own parser, a whole number in a literal of 16-bit floats is a bit pattern.
  static std::string literal_bytes(const onnx::TensorProto& proto, Element element, const std::string& what) {
    std::string bytes;
    for (int i = 1; i < proto.string_data_size(); ++i) {
      const std::string& text = proto.string_data(i);
      const std::optional<uint16_t> pattern =
          element == Element::F32 ? std::nullopt : number_in<uint16_t>(text);
      const std::optional<double> value = number_in<double>(text);
      if (!value) fail("{} holds '{}', which is no number", what, text);
      append(bytes, element, pattern ? *pattern : encode(element, as_word(round_to(element, *value))));
    }
    return bytes;
  }

  static std::string listed_bytes(const onnx::TensorProto& proto, Element element, const std::string& what) {
    std::string bytes;
    for (const float value : proto.float_data()) append(bytes, Element::F32, std::bit_cast<uint32_t>(value));
    for (const int64_t value : proto.int64_data()) append(bytes, element, value);
    for (const uint64_t value : proto.uint64_data()) append(bytes, element, value);
    for (const int32_t value : proto.int32_data()) {
      if (!is_float(element) && wrap_to(element, value) != value)
        fail("{} holds {}, which is no {}", what, value, kElementNames[element]);
      append(bytes, element, value);
    }
    return bytes;
  }

  std::string external_bytes(const onnx::TensorProto& proto, int64_t size, const std::string& what) const {
    std::map<std::string, std::string> keys{{"offset", "0"}, {"length", std::to_string(size)}};
    for (const onnx::StringStringEntryProto& entry : proto.external_data()) keys[entry.key()] = entry.value();
    const std::string& name = keys["location"];
    if (name.empty() || name.starts_with('/') || ("/" + name + "/").find("/../") != std::string::npos)
      fail("the data of {} must lie in or below the model's folder, but is said to be at '{}'", what, name);
    const std::optional<int64_t> offset = number_in<int64_t>(keys["offset"]);
    if (!offset || *offset < 0 || number_in<int64_t>(keys["length"]) != size)
      fail("{} takes {} bytes, but its external data has the offset '{}' and the length '{}'", what, size,
           keys["offset"], keys["length"]);
    const std::string path = file_.folder + name;
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    if (!file) fail("cannot read {}, which holds the data of {}: {}", path, what, std::strerror(errno));
    const bool long_enough = static_cast<int64_t>(file.tellg()) - *offset >= size;
    std::string bytes(long_enough ? size : 0, '\0');
    if (!long_enough || !file.seekg(*offset).read(bytes.data(), size))
      fail("{} is too short for {}, which needs {} bytes from offset {}", path, what, size, *offset);
    return bytes;
  }

  const OnnxFile& file_;
  const Limits& limits_;
  OlderText text_;
  int64_t tensor_bytes_ = 0;
};

}  // namespace

OnnxModel read_onnx(const OnnxFile& file, const Limits& limits) { return Importer(file, limits).run(); }

}  // namespace ptolab::graphs
