// The semantic stage's IR: an ONNX model as written, free of protobuf.
#pragma once

#include <memory>

#include "compiler/ir/extent.h"
#include "compiler/ir/number.h"
#include "support/error.h"

namespace ptolab::graphs {

/// Beyond this many axes a tensor is refused.
inline constexpr size_t kMostAxes = 16;

inline constexpr int kOldestOpset = 7;
inline constexpr int kNewestOpset = 27;

/// The bytes of a dense tensor.
struct Contents {
  Contents() = default;
  explicit Contents(std::string data);

  /// Element `index`, if the elements are of that type.
  Word at(Element element, int64_t index) const;

  std::shared_ptr<const std::string> bytes;
  std::string hash;
};

/// A tensor's type. ONNX's bool is i1.
struct TensorType {
  Element element = Element::F32;
  Extents shape;
  bool operator==(const TensorType&) const = default;
};

struct OnnxTensor {
  TensorType type;
  Contents contents;
};

struct OnnxAttribute {
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::optional<std::string> text;
  std::optional<OnnxTensor> tensor;
  std::string reference;  ///< In a function: the attribute of the call that gives the value.
};

struct OnnxNode {
  std::string name;  ///< Its first output's, if it has none of its own.
  std::string op;    ///< With its domain, unless that is the standard one, and with any ":overload".
  /// An empty name stands for one that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, OnnxAttribute> attributes;
  Location location;  ///< In a text file.
  int64_t opset = 0;  ///< The model's, or that of the function that it came from.
};

/// An input or output as declared. An input has an element and a shape, and a symbol for each open dimension.
struct OnnxValue {
  std::string name;
  std::optional<Element> element;
  std::optional<std::vector<std::optional<Extent>>> shape;
  bool is_narrowed = false;  ///< It was declared as f32, which the nodes still see.
  std::string continues;     ///< Of an output: the input whose buffer it shares, if any.
};

struct OnnxModel {
  std::string name;
  int64_t opset = 0;
  std::vector<OnnxValue> inputs;  ///< Those without an initialiser.
  std::vector<OnnxValue> outputs;
  std::map<std::string, OnnxTensor> initialisers;
  std::vector<OnnxNode> nodes;
  std::vector<OnnxValue> defaults;  ///< The inputs with an initialiser, which a given tensor replaces.
  /// The symbols that were written as a word for any length, such as None, and that word.
  std::map<std::string, std::string> placeholders;
  std::optional<Element> dtype;  ///< The 16-bit type that it is to run in, in the place of f32.
  bool shows_inner_values =
      false;  ///< Each output then keeps a kernel of its own, by which its node is known.
};

/// The element of an ONNX data type. Throws InputError, naming `what` and the type, if the chip has none.
Element element_of_onnx_type(int64_t data_type, std::string_view what);

/// Throws InputError unless each name is defined once, and before it is used.
void verify(const OnnxModel& model);

/// As in "node 'h' (Gemm)".
std::string describe(const OnnxNode& node);
/// As in "f32[N, 128]".
std::string to_string(const TensorType& type);
std::string to_string(const OnnxModel& model);

}  // namespace ptolab::graphs
