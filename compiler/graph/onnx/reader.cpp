#include "compiler/graph/onnx/reader.h"

#include <cstring>
#include <fstream>
#include <set>

#include "compiler/graph/onnx/external_data.h"
#include "compiler/graph/onnx/functions.h"
#include "compiler/graph/onnx/node_order.h"
#include "compiler/graph/onnx/text_parser.h"
#include "compiler/graph/onnx/tokeniser.h"
#include "support/read_log.h"
#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

void append(std::string& bytes, Element element, uint64_t bits) {
  bytes.append(reinterpret_cast<const char*>(&bits), size_of(element));
}

template <class Proto>
std::vector<std::string> newer_field(const Proto& proto, int number) {
  std::vector<std::string> values;
  for (int i = 0; i < proto.unknown_fields().field_count(); ++i)
    if (const google::protobuf::UnknownField& field = proto.unknown_fields().field(i);
        field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      values.push_back(field.length_delimited());
  return values;
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string full_op(const std::string& domain, const std::string& name,
                    const std::vector<std::string>& overload) {
  return (is_standard(domain) ? "" : domain + ".") + name +
         (overload.empty() || overload.back().empty() ? "" : ":" + overload.back());
}

template <class Proto>
int64_t standard_opset(const Proto& proto, int64_t opset) {
  for (const onnx::OperatorSetIdProto& set : proto.opset_import())
    if (is_standard(set.domain())) opset = set.version();
  return opset;
}

/// Exporters write these for any length, so two of them need not be equal.
bool is_placeholder(std::string_view name) {
  return name == "None" || name == "?" || name == "*" || name == "-1";
}

/// Gives each open dimension of the inputs that has no name of its own the name of its input and axis.
void name_dimensions(OnnxModel& model) {
  std::set<std::string> taken;
  for (const OnnxValue& input : model.inputs)
    for (const std::optional<Extent>& length : input.shape.value())
      taken.insert(length.value_or(0).as_symbol().value_or(""));
  for (OnnxValue& input : model.inputs) {
    for (size_t axis = 0; axis < input.shape.value().size(); ++axis) {
      std::optional<Extent>& length = input.shape.value()[axis];
      const std::string written = length.value_or(0).as_symbol().value_or("");
      if (length && !is_placeholder(written)) continue;
      std::string name = fmt::format("{}_{}", input.name, axis);
      while (!taken.insert(name).second) name += '_';
      if (length) model.placeholders[name] = written;
      length = Extent::symbol(name);
    }
  }
}

class Importer {
 public:
  Importer(const OnnxFile& file, const Limits& limits) : file_(file), limits_(limits) {}

  OnnxModel run() {
    onnx::ModelProto proto;
    if (file_.is_text) {
      locations_ = parse_onnx_text(file_.bytes, limits_.nesting, proto);
    } else if (!parse_binary(proto) || !proto.has_graph()) {
      fail("this is not an ONNX model, or it is cut short; the name of ONNX text must end in .onnxtxt");
    }
    const onnx::GraphProto& graph = *proto.mutable_graph();
    OnnxModel model{.name = graph.name(), .opset = standard_opset(proto, 0)};
    if (model.opset == 0 && proto.functions().empty())
      fail("the model states no opset; it needs opset_import: [\"\" : N], with N from {} to {}", kOldestOpset,
           kNewestOpset);
    if (graph.sparse_initializer_size() > 0) fail("sparse initialisers are not supported");

    for (onnx::TensorProto& tensor : *proto.mutable_graph()->mutable_initializer()) {
      const std::string& name = tensor.name();
      std::string raw = tensor.has_raw_data() ? std::move(*tensor.mutable_raw_data()) : std::string();
      OnnxTensor taken = tensor_of(tensor, std::move(raw), fmt::format("the initialiser '{}'", name));
      if (!model.initialisers.emplace(name, std::move(taken)).second)
        fail("there are two initialisers called '{}'", name);
    }
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (model.initialisers.contains(input.name()))
        model.defaults.push_back(value_of(input, "input"));
      else
        model.inputs.push_back(input_of(input));
    }
    name_dimensions(model);
    for (const onnx::NodeProto& written : graph.node()) {
      const OnnxNode& node = model.nodes.emplace_back(node_of(written, model.opset));
      for (const auto& [name, attribute] : node.attributes)
        if (!attribute.reference.empty())
          fail_at(node.location, "{} takes its attribute '{}' from @{}, but is in no function",
                  describe(node), name, attribute.reference);
    }
    for (const onnx::ValueInfoProto& output : graph.output())
      model.outputs.push_back(value_of(output, "output"));
    inline_functions(model, called_functions(proto, model), limits_);
    sort_nodes(model);
    return model;
  }

 private:
  bool parse_binary(onnx::ModelProto& proto) const {
    if (file_.unread_bytes == 0) return proto.ParseFromString(file_.bytes);
    std::ifstream stream(file_.path, std::ios::binary);
    if (!stream) fail("cannot read {}: {}", file_.path, std::strerror(errno));
    ReadLog::note(file_.path);
    return proto.ParseFromIstream(&stream);
  }

  OnnxValue value_of(const onnx::ValueInfoProto& info, std::string_view role) const {
    OnnxValue value{info.name()};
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
      if (!dimension.dim_param().empty()) length = Extent::symbol(dimension.dim_param());
    }
    return value;
  }

  OnnxValue input_of(const onnx::ValueInfoProto& info) const {
    OnnxValue input = value_of(info, "input");
    if (!input.element || !input.shape) fail("the input '{}' needs an element type and a rank", input.name);
    return input;
  }

  static void vet_rank(size_t rank, std::string_view what) {
    if (rank > kMostAxes) fail("{} has {} axes, but at most {} are supported", what, rank, kMostAxes);
  }

  /// What the others hold does not matter.
  OnnxFunctions called_functions(const onnx::ModelProto& proto, const OnnxModel& model) {
    std::multimap<std::string, const onnx::FunctionProto*> defined;
    for (const onnx::FunctionProto& function : proto.functions())
      defined.emplace(
          full_op(function.domain(), function.name(), newer_field(function, kFunctionOverloadField)),
          &function);
    OnnxFunctions called;
    for (std::vector<const std::vector<OnnxNode>*> bodies{&model.nodes}; !bodies.empty();) {
      const std::vector<OnnxNode>& body = *bodies.back();
      bodies.pop_back();
      for (const OnnxNode& node : body) {
        const auto found = defined.find(node.op);
        if (found == defined.end() || called.contains(node.op)) continue;
        if (defined.count(node.op) > 1) fail("there are two functions called {}", node.op);
        called[node.op] = function_of(*found->second, model.opset);
        bodies.push_back(&called[node.op].nodes);
      }
    }
    return called;
  }

  OnnxFunction function_of(const onnx::FunctionProto& proto, int64_t model_opset) {
    OnnxFunction function{standard_opset(proto, model_opset)};
    function.inputs.assign(proto.input().begin(), proto.input().end());
    function.outputs.assign(proto.output().begin(), proto.output().end());
    const std::string what = "a default of the function " + proto.name();
    for (const std::string& bytes : newer_field(proto, kFunctionDefaultsField)) {
      onnx::AttributeProto written;
      if (!written.ParseFromString(bytes)) fail("{} is damaged", what);
      const OnnxAttribute& value = function.defaults[written.name()] = attribute_in(written, what);
      if (!value.reference.empty()) fail("{} is @{}, but must be a value", what, value.reference);
    }
    for (const onnx::NodeProto& node : proto.node()) function.nodes.push_back(node_of(node, function.opset));
    return function;
  }

  OnnxNode node_of(const onnx::NodeProto& proto, int64_t opset) {
    spend_work(1 + proto.input_size() + proto.output_size() + proto.attribute_size());
    OnnxNode node{.name = proto.name(), .opset = opset};
    node.inputs.assign(proto.input().begin(), proto.input().end());
    node.outputs.assign(proto.output().begin(), proto.output().end());
    if (const auto found = locations_.find(&proto); found != locations_.end()) node.location = found->second;
    node.op = full_op(proto.domain(), proto.op_type(), newer_field(proto, kNodeOverloadField));
    if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs[0];
    const std::string what = "the value of " + describe(node);
    for (const onnx::AttributeProto& written : proto.attribute())
      if (!node.attributes.emplace(written.name(), attribute_in(written, what)).second)
        fail_at(node.location, "{} has the attribute '{}' twice", describe(node), written.name());
    return node;
  }

  OnnxAttribute attribute_in(const onnx::AttributeProto& written, const std::string& what) {
    OnnxAttribute attribute{.integers = {written.ints().begin(), written.ints().end()},
                            .reals = {written.floats().begin(), written.floats().end()},
                            .reference = written.ref_attr_name()};
    if (written.has_f() || written.type() == onnx::AttributeProto::FLOAT)
      attribute.reals = {written.f()};
    else if (written.has_i() || written.type() == onnx::AttributeProto::INT)
      attribute.integers = {written.i()};
    if (written.has_s()) attribute.text = written.s();
    if (written.has_t()) attribute.tensor = tensor_of(written.t(), written.t().raw_data(), what);
    return attribute;
  }

  /// `raw` stands for its raw data, which is too large to copy.
  OnnxTensor tensor_of(const onnx::TensorProto& proto, std::string raw, const std::string& what) {
    vet_rank(proto.dims_size(), what);
    TensorType type{element_of_onnx_type(proto.data_type(), what),
                    {proto.dims().begin(), proto.dims().end()}};
    if (std::any_of(proto.dims().begin(), proto.dims().end(), [](int64_t length) { return length < 0; }))
      fail("{} has the shape {}, with a negative length", what, to_string(type.shape));
    const int64_t size = (product_of(type.shape) * size_of(type.element)).evaluate({});
    if (size > limits_.tensor_bytes - tensor_bytes_)
      fail("with {}, the constants take more than {} bytes (--max-tensor-bytes)", what, limits_.tensor_bytes);
    tensor_bytes_ += size;

    std::string bytes = proto.data_location() == onnx::TensorProto::EXTERNAL
                            ? external_bytes(proto, size, what)
                        : proto.has_raw_data() ? std::move(raw)
                                               : listed_bytes(proto, type.element, what);
    if (std::ssize(bytes) != size)
      fail("{} is {}, which takes {} bytes, but it has {}", what, to_string(type), size, bytes.size());
    if (type.element == Element::I1)
      for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
    return {std::move(type), Contents(std::move(bytes))};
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
    const std::optional<int64_t> offset = number_in<int64_t>(keys["offset"]);
    if (!offset || *offset < 0 || number_in<int64_t>(keys["length"]) != size)
      fail("{} takes {} bytes, but its external data has the offset '{}' and the length '{}'", what, size,
           keys["offset"], keys["length"]);
    if (file_.in_memory)
      fail(
          "{} has external data in '{}', but a model in memory has no folder to read it from; give the "
          "model's path, or load its data with onnx.load",
          what, keys["location"]);
    return read_external_data(file_.path, keys["location"], *offset, size, what);
  }

  const OnnxFile& file_;
  const Limits& limits_;
  NodeLocations locations_;
  int64_t tensor_bytes_ = 0;
};

}  // namespace

OnnxModel read_onnx(const OnnxFile& file, const Limits& limits) { return Importer(file, limits).run(); }

}  // namespace ptolab::graphs
