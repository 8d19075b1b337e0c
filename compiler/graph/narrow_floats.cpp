#include "compiler/graph/narrow_floats.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/graph/element_values.h"
#include "compiler/graph/tensor_builder.h"

namespace ptolab::graphs {
namespace {

/// The operands whose elements a primitive only moves; none if it computes.
std::span<const TensorId> moved_operands(const Primitive& primitive) {
  using enum PrimitiveKind;
  const std::span<const TensorId> all = primitive.operands;
  switch (primitive.kind) {
    case Reindex:
    case Reshape:
    case Strided:
    case Concat:
    case Overlay: return all;
    case Gather: return all.first(1);
    case Scatter: return all.first(primitive.op == MapOp::Copy ? 2 : 0);
    default: return {};
  }
}

std::span<const TensorId> multiplied_operands(const Primitive& primitive) {
  return std::span(primitive.operands)
      .first(primitive.kind == PrimitiveKind::MatMul      ? 2
             : primitive.kind == PrimitiveKind::Attention ? 3
                                                          : 0);
}

bool is_cast_to(const Primitive& primitive, Element element) {
  return primitive.kind == PrimitiveKind::Map && primitive.op == MapOp::Cast &&
         primitive.type.element == element;
}

/// A finite value stays finite, so that the lowest float of a mask is the lowest of the new type.
OnnxTensor narrowed_constant(const Primitive& constant, Element dtype) {
  const std::string& from = *constant.contents.bytes;
  const double most = round_to(dtype, std::numeric_limits<float>::max(), Rounding::Truncate);
  std::string bytes(from.size() / 2, '\0');
  for (int64_t i = 0; i < std::ssize(bytes) / 2; ++i) {
    const double value = as_real(read_element(from, Element::F32, i));
    write_element(bytes, dtype, i, as_word(std::isfinite(value) ? std::clamp(value, -most, most) : value));
  }
  return {{dtype, constant.type.shape}, Contents(std::move(bytes))};
}

class Narrowing {
 public:
  Narrowing(const TensorGraph& graph, Element dtype)
      : from_(graph.primitives), dtype_(dtype), is_wanted_narrow_(from_.size()) {
    for (size_t id = from_.size(); id-- > 0;) note_wishes(from_[id], is_wanted_narrow_[id]);
    for (const Primitive& primitive : from_) {
      builder_.origin = primitive.origin;
      builder_.node = primitive.node;
      made_.push_back(rewritten(primitive, is_wanted_narrow_[made_.size()]));
    }
    for (const TensorId output : graph.outputs) builder_.graph.outputs.push_back(as_written(output).id);
  }

  TensorGraph take() { return std::move(builder_.graph); }

 private:
  bool is_f32(TensorId id) const { return from_[id].type.element == Element::F32; }
  Term as_written(TensorId id) const { return cast(made_[id], from_[id].type.element); }

  void note_wishes(const Primitive& primitive, bool is_narrow) {
    const auto wish = [&](std::span<const TensorId> operands) {
      for (const TensorId operand : operands) is_wanted_narrow_[operand] = is_f32(operand);
    };
    const auto is_table = [&](const Primitive& data) {
      return data.kind == PrimitiveKind::Constant && data.type.shape.size() > 1;
    };
    wish(multiplied_operands(primitive));
    if (is_narrow || (primitive.kind == PrimitiveKind::Gather && is_table(from_[primitive.operands[0]])))
      wish(moved_operands(primitive));
    if (is_cast_to(primitive, dtype_)) wish(primitive.operands);
  }

  /// Whether narrowing it loses nothing.
  bool is_narrow_already(TensorId id) const {
    const std::optional<double> value = made_[id].uniform_value();
    return made_[id].element() == dtype_ || (value && round_to(dtype_, *value) == *value);
  }

  Term rewritten(const Primitive& old, bool is_wanted_narrow) {
    if (old.kind == PrimitiveKind::Constant && is_wanted_narrow)
      return builder_.constant(narrowed_constant(old, dtype_));
    if ((is_cast_to(old, Element::F32) || is_cast_to(old, dtype_)) &&
        made_[old.operands[0]].element() == dtype_)
      return made_[old.operands[0]];
    const std::span<const TensorId> moved = moved_operands(old);
    const bool moves_narrow =
        old.type.element == Element::F32 && !moved.empty() &&
        (is_wanted_narrow || std::ranges::all_of(moved, [&](TensorId id) { return is_narrow_already(id); }));
    const size_t narrow_count = moves_narrow ? moved.size() : multiplied_operands(old).size();
    Primitive primitive = old;
    const bool attends = old.kind == PrimitiveKind::Attention && is_f32(old.operands[0]);
    if (attends) primitive.attention.has_wide_scores = true;
    if (moves_narrow || (attends && is_wanted_narrow)) primitive.type.element = dtype_;
    for (size_t i = 0; i < old.operands.size(); ++i) {
      const TensorId id = old.operands[i];
      primitive.operands[i] = (i < narrow_count && is_f32(id) ? cast(made_[id], dtype_) : as_written(id)).id;
    }
    // Two reshapes that a cast stood between become one.
    const Term result = old.kind == PrimitiveKind::Reshape
                            ? reshape({&builder_, primitive.operands[0]}, old.type.shape)
                            : builder_.add(std::move(primitive));
    return is_wanted_narrow ? cast(result, dtype_) : result;
  }

  const std::vector<Primitive>& from_;
  Element dtype_;
  std::vector<bool> is_wanted_narrow_;
  TensorBuilder builder_;
  std::vector<Term> made_;  ///< For each old primitive. That of an f32 one may be narrow.
};

}  // namespace

void narrow_signature(OnnxModel& model, Element dtype) {
  model.dtype = dtype;
  for (std::vector<OnnxValue>* values : {&model.inputs, &model.outputs}) {
    for (OnnxValue& value : *values) {
      value.is_narrowed = value.element == Element::F32;
      if (value.is_narrowed) value.element = dtype;
    }
  }
}

void narrow_floats(TensorGraph& graph, Element dtype) {
  graph = Narrowing(graph, dtype).take();
  prune(graph);
}

}  // namespace ptolab::graphs
