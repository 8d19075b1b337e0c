// Computes primitives whose operands are constants, as the chip would.
#pragma once

#include "compiler/graph/tensor_ir.h"

namespace ptolab::graphs {

/// A tensor whose elements are those of a constant: rearranged, repeated or widened, but not copied.
struct ConstantView {
  std::shared_ptr<const std::string> bytes;
  Element stored = Element::F32;
  Element element = Element::F32;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;

  /// All its elements, in order.
  std::vector<Word> words() const;
};

/// An entry for each primitive of a graph.
using ConstantViews = std::vector<std::optional<ConstantView>>;

std::optional<ConstantView> constant_view_of(const Primitive& primitive, const ConstantViews& views);

/// How much may be computed at compile time, in steps of one element.
struct FoldingLimit {
  int64_t each = 256;                ///< For one primitive,
  bool grows_with_operands = false;  ///< or else as many as its largest operand stores.
  int64_t left = INT64_MAX;          ///< For all of them.
};

/// The value of a primitive, if its operands are constant and the limit allows. The tensor has length 1 along
/// axes along which it is known not to change.
std::optional<OnnxTensor> folded_value_of(const Primitive& primitive, const ConstantViews& views,
                                          FoldingLimit& limit);

OnnxTensor tensor_of_words(TensorType type, const std::vector<Word>& words);

}  // namespace ptolab::graphs
