#include "compiler/graph/onnx/text_parser.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/graph/onnx/data_types.h"
#include "compiler/graph/onnx/tokeniser.h"
#include "compiler/ir/number.h"

namespace ptolab::graphs {
namespace {

class OnnxTextParser {
 public:
  OnnxTextParser(std::string_view text, int nesting_limit)
      : tokeniser_(text),
        next_(tokeniser_.next()),
        second_(tokeniser_.next()),
        nesting_limit_(nesting_limit) {}

  NodeLocations parse(onnx::ModelProto& model) {
    if (next_.kind == OnnxToken::End) fail("the file holds no graph");
    optional_list("<>", [&] { property(model); });
    graph(*model.mutable_graph());
    while (next_.kind != OnnxToken::End) function(*model.add_functions());
    return std::move(locations_);
  }

 private:
  using Attribute = onnx::AttributeProto;
  using Tensor = onnx::TensorProto;

  std::string take() { return std::exchange(next_, std::exchange(second_, tokeniser_.next())).text; }

  [[noreturn]] void expected(std::string_view what) const {
    fail_at(next_.location, "this is not valid ONNX text: expected {}, but {}", what,
            next_.kind == OnnxToken::End ? "the file ends" : fmt::format("found '{:.40}'", next_.text));
  }

  bool accept(char mark) { return next_.is({&mark, 1}) && !take().empty(); }

  void expect(std::string_view marks) {
    for (const char mark : marks)
      if (!accept(mark)) expected(fmt::format("'{}'", marks));
  }

  /// All recursion passes through here.
  template <class Inside>
  void bracketed(std::string_view brackets, const Inside& inside) {
    if (++depth_ > nesting_limit_)
      fail_at(next_.location, "brackets are nested more than {} deep (--max-nesting)", nesting_limit_);
    expect(brackets.substr(0, 1));
    inside();
    expect(brackets.substr(1));
    --depth_;
  }

  template <class Item>
  void list(std::string_view brackets, const Item& item) {
    bracketed(brackets, [&] {
      for (bool more = !next_.is(brackets.substr(1)); more; more = accept(',')) item();
    });
  }

  template <class Item>
  void optional_list(std::string_view brackets, const Item& item) {
    if (next_.is(brackets.substr(0, 1))) list(brackets, item);
  }

  std::string name(std::string_view what = "a name") {
    if (!next_.is_name()) expected(what);
    return take();
  }

  std::string string() {
    if (next_.kind != OnnxToken::Quoted) expected("a string");
    return take();
  }

  /// `inf` and `nan` are names until a number is wanted.
  template <class Number>
  Number number() {
    const std::optional<Number> value = number_in<Number>(next_.text);
    if (!value && next_.kind == OnnxToken::Number)
      fail_at(
          next_.location, "'{:.40}' is malformed or out of range for {}", next_.text,
          std::is_integral_v<Number> ? fmt::format("an integer of {} bits", 8 * sizeof(Number)) : "a float");
    if (!value || next_.kind == OnnxToken::Quoted) expected("a number");
    take();
    return *value;
  }

  void entry(onnx::StringStringEntryProto& into) {
    into.set_key(string());
    expect(":");
    into.set_value(string());
  }

  /// Of a model or a function.
  template <class Proto>
  void property(Proto& proto) {
    const Location where = next_.location;
    const std::string key = name("a property");
    expect(":");
    if (key == "opset_import") {
      list("[]", [&] {
        onnx::OperatorSetIdProto& set = *proto.add_opset_import();
        set.set_domain(string());
        expect(":");
        set.set_version(number<int64_t>());
      });
    } else if (onnx::StringStringEntryProto remark; key == "metadata_props") {
      list("[]", [&] { entry(remark); });
    } else if (key == "domain") {
      proto.set_domain(string());
    } else if (key == "overload" && std::is_same_v<Proto, onnx::FunctionProto>) {
      proto.mutable_unknown_fields()->AddLengthDelimited(kFunctionOverloadField, string());
    } else if (key == "ir_version" || key == "model_version") {
      number<int64_t>();
    } else if (key == "producer_name" || key == "producer_version" || key == "doc_string") {
      string();
    } else {
      fail_at(where, "this is not valid ONNX text: there is no property '{:.40}'", key);
    }
  }

  std::optional<int> next_data_type() const {
    const auto found = std::ranges::find(kOnnxDataTypes, next_.text, &OnnxDataType::name);
    if (next_.kind != OnnxToken::Name || found == kOnnxDataTypes.end()) return std::nullopt;
    return found - kOnnxDataTypes.begin();
  }

  int data_type() {
    const std::optional<int> found = next_data_type();
    if (!found) expected("a type");
    take();
    return *found;
  }

  /// Fills `into` if a type is next. `float` is a scalar, and `float[]` has any rank.
  bool optional_type(onnx::TypeProto& into) {
    if (next_data_type()) {
      tensor_type(*into.mutable_tensor_type());
      return true;
    }
    constexpr std::array<std::string_view, 4> kContainers{"seq", "map", "optional", "sparse_tensor"};
    if (next_.kind != OnnxToken::Name || std::ranges::count(kContainers, next_.text) == 0) return false;
    const std::string container = take();
    bracketed("()", [&] {
      if (container == "sparse_tensor") return tensor_type(*into.mutable_sparse_tensor_type());
      if (container == "map") {
        into.mutable_map_type()->set_key_type(data_type());
        expect(",");
      }
      onnx::TypeProto* held = container == "map"   ? into.mutable_map_type()->mutable_value_type()
                              : container == "seq" ? into.mutable_sequence_type()->mutable_elem_type()
                                                   : into.mutable_optional_type()->mutable_elem_type();
      if (!optional_type(*held)) expected("a type");
    });
    return true;
  }

  template <class Proto>
  void tensor_type(Proto& into) {
    into.set_elem_type(data_type());
    if (!next_.is("[")) into.mutable_shape();
    optional_list("[]", [&] {
      onnx::TensorShapeProto::Dimension& dimension = *into.mutable_shape()->add_dim();
      if (next_.is_name())
        dimension.set_dim_param(take());
      else if (!accept('?') && !accept('*'))
        dimension.set_dim_value(number<int64_t>());
    });
  }

  /// A value may be called `float`.
  onnx::ValueInfoProto value_info() {
    onnx::ValueInfoProto info;
    const bool is_typed = !second_.is(",)>=");
    if (is_typed && !optional_type(*info.mutable_type())) expected("a type");
    info.set_name(name());
    return info;
  }

  /// As in ONNX's own parser, a whole number among 16-bit floats is a bit pattern.
  void tensor_element(Tensor& into) {
    const auto rounded = [&](Element element) {
      const Location where = next_.location;
      const auto written = number<double>();
      const double value = round_to(element, written);
      if (std::isinf(value) && !std::isinf(written))
        fail_at(where, "{} is out of range for {}; write inf if that is meant", written,
                kElementNames[element]);
      return value;
    };
    const auto bits = [&](Element element) {
      return number_in<uint16_t>(next_.text)
                 ? number<uint16_t>()
                 : static_cast<int32_t>(encode(element, as_word(rounded(element))));
    };
    switch (into.data_type()) {
      case Tensor::FLOAT:
      case Tensor::COMPLEX64: return into.add_float_data(static_cast<float>(rounded(Element::F32)));
      case Tensor::DOUBLE:
      case Tensor::COMPLEX128: return into.add_double_data(number<double>());
      case Tensor::FLOAT16: return into.add_int32_data(bits(Element::F16));
      case Tensor::BFLOAT16: return into.add_int32_data(bits(Element::BF16));
      case Tensor::INT8: return into.add_int32_data(number<int8_t>());
      case Tensor::UINT8: return into.add_int32_data(number<uint8_t>());
      case Tensor::INT16: return into.add_int32_data(number<int16_t>());
      case Tensor::UINT16: return into.add_int32_data(number<uint16_t>());
      case Tensor::INT64: return into.add_int64_data(number<int64_t>());
      case Tensor::UINT32: return into.add_uint64_data(number<uint32_t>());
      case Tensor::UINT64: return into.add_uint64_data(number<uint64_t>());
      case Tensor::STRING: return into.add_string_data(string());
      default: return into.add_int32_data(number<int32_t>());
    }
  }

  /// What follows a tensor's type, name and `=`.
  void tensor(const onnx::ValueInfoProto& info, Tensor& into) {
    const onnx::TypeProto::Tensor& type = info.type().tensor_type();
    const auto& dimensions = type.shape().dim();
    if (!type.has_shape() ||
        !std::ranges::all_of(dimensions, &onnx::TensorShapeProto::Dimension::has_dim_value))
      fail_at(next_.location, "a tensor with values needs a type whose lengths are all numbers");
    into.set_name(info.name());
    into.set_data_type(type.elem_type());
    for (const auto& dimension : dimensions) into.add_dims(dimension.dim_value());
    if (next_.is(",>)]") && std::ranges::count(into.dims(), 0) > 0) return;
    if (next_.is(".,>)]"))
      fail_at(next_.location,
              "this tensor has no values. ONNX's printer leaves out those of some types; save the model as "
              ".onnx");
    if (!next_.is("[")) return list("{}", [&] { tensor_element(into); });
    into.set_data_location(Tensor::EXTERNAL);
    list("[]", [&] { entry(*into.add_external_data()); });
  }

  /// The value says what kind it is; the `declared` type only settles what it leaves open.
  void attribute_value(Attribute& into, std::string_view declared) {
    const bool is_whole = next_.text.find_first_not_of("-0123456789") == std::string::npos;
    if (onnx::ValueInfoProto info; optional_type(*info.mutable_type())) {
      if (next_.is(",>]") && !declared.starts_with("tensor")) {
        into.set_type(Attribute::TYPE_PROTO);
        return into.mutable_tp()->Swap(info.mutable_type());
      }
      if (next_.is_name()) info.set_name(take());
      accept('=');
      into.set_type(Attribute::TENSOR);
      tensor(info, *into.mutable_t());
    } else if (next_.is_name() && second_.is("(=")) {
      into.set_type(Attribute::GRAPH);
      graph(*into.mutable_g());
    } else if (next_.kind == OnnxToken::Quoted) {
      into.set_type(Attribute::STRING);
      into.set_s(take());
    } else if (next_.kind == OnnxToken::Name && !number_in<float>(next_.text)) {
      fail_at(next_.location, "'{:.40}' is no value that an attribute can have in ONNX text", next_.text);
    } else if (is_whole && !declared.starts_with("float")) {
      into.set_type(Attribute::INT);
      into.set_i(number<int64_t>());
    } else {
      into.set_type(Attribute::FLOAT);
      into.set_f(number<float>());
    }
  }

  /// One float makes floats of all the integers in a list.
  void attribute_item(Attribute& into, std::string_view declared) {
    const Location where = next_.location;
    Attribute item;
    attribute_value(item, into.type() == Attribute::FLOATS ? "floats" : declared);
    if (item.has_f() && into.type() == Attribute::INTS) {
      for (const int64_t earlier : into.ints()) into.add_floats(static_cast<float>(earlier));
      into.clear_ints();
      into.clear_type();
    }
    if (item.has_i()) into.add_ints(item.i());
    if (item.has_f()) into.add_floats(item.f());
    if (item.has_s()) into.add_strings(item.s());
    if (item.has_t()) into.add_tensors()->Swap(item.mutable_t());
    if (item.has_g()) into.add_graphs()->Swap(item.mutable_g());
    if (item.has_tp()) into.add_type_protos()->Swap(item.mutable_tp());
    Attribute::AttributeType plural{};
    Attribute::AttributeType_Parse(Attribute::AttributeType_Name(item.type()) + "S", &plural);
    if (into.has_type() && into.type() != plural) fail_at(where, "the items of a list must be of one kind");
    into.set_type(plural);
  }

  void attribute(Attribute& into) {
    into.set_name(name("an attribute"));
    const std::string declared = accept(':') ? name("a type") : "";
    expect("=");
    if (accept('@')) return into.set_ref_attr_name(name());
    if (!next_.is("[")) return attribute_value(into, declared);
    list("[]", [&] { attribute_item(into, declared); });
  }

  /// A name that is left out may be `""`, or nothing ahead of a comma.
  void names(google::protobuf::RepeatedPtrField<std::string>& into) {
    for (bool more = true; more && (next_.is_name() || next_.is(",")); more = accept(','))
      into.Add(next_.is_name() ? take() : "");
  }

  /// `[label] outputs = domain.Op:overload <attributes> (inputs)`, or with the attributes last.
  void node(onnx::NodeProto& into) {
    const auto word = [&] { return next_.kind == OnnxToken::Number ? take() : name(); };
    const auto attributes = [&] { optional_list("<>", [&] { attribute(*into.add_attribute()); }); };
    locations_[&into] = next_.location;
    optional_list("[]", [&] { into.set_name(word()); });
    names(*into.mutable_output());
    expect("=");
    for (into.set_op_type(name("an operator")); accept('.'); into.set_op_type(name("an operator")))
      into.mutable_domain()->append(into.domain().empty() ? into.op_type() : "." + into.op_type());
    if (accept(':')) into.mutable_unknown_fields()->AddLengthDelimited(kNodeOverloadField, word());
    attributes();
    bracketed("()", [&] { names(*into.mutable_input()); });
    attributes();
  }

  template <class Proto>
  void body(Proto& into) {
    bracketed("{}", [&] {
      while (!next_.is("}") && next_.kind != OnnxToken::End) node(*into.add_node());
    });
  }

  /// `name (inputs) => (outputs) <initialisers and types> { nodes }`
  void graph(onnx::GraphProto& into) {
    into.set_name(name("the name of a graph"));
    optional_list("()", [&] {
      const onnx::ValueInfoProto& input = *into.add_input() = value_info();
      if (accept('=')) tensor(input, *into.add_initializer());
    });
    expect("=>");
    list("()", [&] { *into.add_output() = value_info(); });
    optional_list("<>", [&] {
      onnx::ValueInfoProto info = value_info();
      if (accept('=')) return tensor(info, *into.add_initializer());
      into.add_value_info()->Swap(&info);
    });
    body(into);
  }

  /// `<properties> name <attributes> (inputs) => (outputs) <types> { nodes }`
  void function(onnx::FunctionProto& into) {
    optional_list("<>", [&] { property(into); });
    into.set_name(name("the name of a function"));
    optional_list("<>", [&] {
      if (second_.is(",>")) return into.add_attribute(name());
      Attribute with_default;
      attribute(with_default);
      into.mutable_unknown_fields()->AddLengthDelimited(kFunctionDefaultsField,
                                                        with_default.SerializeAsString());
    });
    list("()", [&] { into.add_input(value_info().name()); });
    expect("=>");
    list("()", [&] { into.add_output(value_info().name()); });
    optional_list("<>", [&] { value_info(); });
    body(into);
  }

  OnnxTokeniser tokeniser_;
  OnnxToken next_;
  OnnxToken second_;
  int nesting_limit_;
  int depth_ = 0;
  NodeLocations locations_;
};

}  // namespace

NodeLocations parse_onnx_text(std::string_view text, int nesting_limit, onnx::ModelProto& model) {
  return OnnxTextParser(text, nesting_limit).parse(model);
}

}  // namespace ptolab::graphs
