#include "compiler/graph/onnx/protos.h"

#include <sstream>

#include "support/error.h"

namespace ptolab::graphs {
namespace {

/// Reads the headings itself, since libonnx 1.12 knows no defaults, overloads or types in that of a function.
class ModelParser {
 public:
  explicit ModelParser(const std::string& text) : parser_(text.c_str()) {}

  void parse(onnx::ModelProto& model) {
    try {
      if (parser_.NextChar() == '<') list('<', '>', [&] { parse_property(model); });
      require(parser_.Parse(*model.mutable_graph()));
      while (!parser_.EndOfInput()) parse_function(*model.add_functions());
    } catch (const std::logic_error&) {
      refuse("the number before this is malformed or out of range");
    }
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) {
    // "(line: 3 column: 7)"
    std::istringstream position(parser_.GetCurrentPos());
    std::string word;
    Location where;
    position >> word >> where.line >> word >> where.column;
    fail_at(where, "this is not valid ONNX text: {}", problem);
  }

  void require(const onnx::Common::Status& status) {
    if (!status.IsOK()) refuse(status.ErrorMessage().substr(status.ErrorMessage().rfind('\n') + 1));
  }

  std::string identifier() {
    std::string name;
    require(parser_.ParseIdentifier(name));
    return name;
  }

  /// A string or an integer.
  template <class Value>
  Value literal() {
    if ((parser_.NextChar() == '"') != std::is_same_v<Value, std::string>)
      refuse(std::is_same_v<Value, std::string> ? "expected a string" : "expected an integer");
    Value value{};
    require(parser_.ParserBase::Parse(value));
    return value;
  }

  template <class Item>
  void list(char open, char close, const Item& item) {
    require(parser_.Match(open));
    if (parser_.Matches(close)) return;
    item();
    while (parser_.Matches(',')) item();
    require(parser_.Match(close));
  }

  /// Whether the next word is the whole item of a list.
  bool stands_alone(char close) {
    parser_.SavePos();
    identifier();
    const int next = parser_.NextChar();
    parser_.RestorePos();
    return next == ',' || next == close;
  }

  /// A function's types are only remarks, so the name alone is kept.
  std::string value_name(char close) {
    if (onnx::TypeProto type; !stands_alone(close)) require(parser_.Parse(type));
    return identifier();
  }

  /// Of a model or a function.
  template <class Proto>
  void parse_property(Proto& proto) {
    const std::string key = identifier();
    require(parser_.Match(':'));
    if (key == "opset_import") {
      list('[', ']', [&] {
        onnx::OperatorSetIdProto& set = *proto.add_opset_import();
        set.set_domain(literal<std::string>());
        require(parser_.Match(':'));
        set.set_version(literal<int64_t>());
      });
    } else if (key == "metadata_props") {
      list('[', ']', [&] {
        literal<std::string>();
        require(parser_.Match(':'));
        literal<std::string>();
      });
    } else if (key == "domain") {
      proto.set_domain(literal<std::string>());
    } else if (key == "overload" && std::is_same_v<Proto, onnx::FunctionProto>) {
      proto.mutable_unknown_fields()->AddLengthDelimited(kFunctionOverloadField, literal<std::string>());
    } else if (key == "ir_version" || key == "model_version") {
      literal<int64_t>();
    } else if (key == "producer_name" || key == "producer_version" || key == "doc_string") {
      literal<std::string>();
    } else {
      refuse(fmt::format("there is no property '{}'", key));
    }
  }

  void parse_attribute(onnx::FunctionProto& function) {
    if (stands_alone('>')) return function.add_attribute(identifier());
    onnx::AttributeProto attribute;
    require(parser_.Parse(attribute));
    function.mutable_unknown_fields()->AddLengthDelimited(kFunctionDefaultsField,
                                                          attribute.SerializeAsString());
  }

  void parse_function(onnx::FunctionProto& function) {
    if (parser_.NextChar() == '<') list('<', '>', [&] { parse_property(function); });
    function.set_name(identifier());
    if (parser_.NextChar() == '<') list('<', '>', [&] { parse_attribute(function); });
    list('(', ')', [&] { function.add_input(value_name(')')); });
    require(parser_.Match('='));
    require(parser_.Match('>'));
    list('(', ')', [&] { function.add_output(value_name(')')); });
    if (parser_.NextChar() == '<') list('<', '>', [&] { value_name('>'); });
    require(parser_.Parse(*function.mutable_node()));
  }

  onnx::OnnxParser parser_;
};

}  // namespace

void parse_onnx_text(const std::string& text, onnx::ModelProto& model) { ModelParser(text).parse(model); }

}  // namespace ptolab::graphs
