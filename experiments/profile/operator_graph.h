// One row of a profile as an operator's operands, and the ONNX text that is written for it.
#pragma once

#include "hw/results/result_record.h"
#include "models/hardware.h"
#include "support/error.h"

namespace ptolab::profiling {

using Lengths = std::vector<int64_t>;

/// As in "[4096, 128]".
std::string shape_text(const Lengths& shape);

struct ListedTensor {
  Lengths shape;
  std::string type;    ///< As in "f16".
  std::string format;  ///< As in "fractal_nz"; empty for the dense, row-major ones.
};

class OperatorGraph;

/// A tensor of the graph.
struct Flow {
  OperatorGraph* graph = nullptr;
  std::string name;
  Element element = Element::F32;
};

/// Whatever the row lacks or contradicts is an InputError, which says so in words for the report.
class OperatorGraph {
 public:
  explicit OperatorGraph(const ResultRecord& record);

  size_t inputs() const { return inputs_.size(); }
  const ListedTensor& listed(size_t input) const;
  const Lengths& shape(size_t input) const { return listed(input).shape; }
  Element element(size_t input) const;
  /// An optional operand that was left out has no shape.
  bool has(size_t input) const { return input < inputs() && !shape(input).empty(); }
  /// Those whose shapes the row gives.
  const std::vector<ListedTensor>& results() const { return results_; }
  const Lengths& result_shape(size_t output = 0) const;
  std::optional<Element> result_element(size_t output = 0) const;
  void require_dense_formats() const;

  Flow input(size_t index) { return input(index, shape(index), element(index)); }
  /// In another shape or type than the row's.
  Flow input(size_t index, const Lengths& as, Element type);
  /// In f32.
  Flow wide(size_t index) { return cast(input(index), Element::F32); }
  Flow number(Element type, double value);
  Flow integers(const Lengths& values);
  /// The result has the type of the last operand that is no `integers`.
  Flow node(std::string_view op, const std::vector<Flow>& operands, std::string_view attributes = {});
  Flow cast(const Flow& x, Element to);

  /// Makes it that output, in the row's type and shape. If the row has no type, it gets `usual`, or else the
  /// first input's.
  void give(const Flow& x, size_t output = 0, std::optional<Element> usual = {});
  /// The same for an output in blocks, which is written densely in a shape of its own.
  void give_dense(const Flow& x);
  void assume(std::string_view what);

  std::string text() const;
  const std::string& assumptions() const { return assumptions_; }

 private:
  std::string fresh_name() { return "v" + std::to_string(values_++); }

  std::vector<ListedTensor> inputs_, results_;
  std::vector<std::string> result_types_;
  std::map<size_t, std::string> declared_inputs_;
  std::vector<std::string> declared_outputs_, constants_;
  std::string nodes_, assumptions_;
  int values_ = 0;
};

/// Stands for an attribute that changes the values but not the time.
inline constexpr double kAnyFactor = 3;

/// `count` inputs from `first` on, in the type that holds them all.
std::vector<Flow> alike(OperatorGraph& g, size_t count, size_t first = 0);
Flow call(std::string_view op, const Flow& x, std::string_view attributes = {});
Flow swish(const Flow& x);

Flow operator+(const Flow& a, const Flow& b);
Flow operator-(const Flow& a, const Flow& b);
Flow operator*(const Flow& a, const Flow& b);
Flow operator/(const Flow& a, const Flow& b);
Flow operator+(const Flow& a, double b);
Flow operator*(const Flow& a, double b);

}  // namespace ptolab::profiling
