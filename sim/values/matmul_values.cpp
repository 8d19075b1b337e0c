// What the cube core's products compute.
#include <utility>

#include "compiler/ir/ops/products.h"
#include "sim/values/computation.h"
#include "sim/values/pairs.h"
#include "sim/values/value_rows.h"

namespace ptolab {
namespace {

/// An operand with k along its rows. An MX product has its scales as the next source.
template <class T>
Matrix<T> factor(Computation<T>& c, int index, bool transposes) {
  const auto along_k = [&](int i) { return transposes ? transposed(c.op.source(i)) : c.op.source(i); };
  if constexpr (std::is_floating_point_v<T>) {
    Matrix<float> numbers = read_numbers(c.memory, along_k(index));
    if (!ops::has_scales(c.tile)) return numbers;
    const Matrix<float> scales = c.memory.template read<float>(along_k(index + 1));
    for (int64_t i = 0; i < numbers.rows; ++i)
      for (int64_t j = 0; j < std::min(numbers.cols, scales.cols * ops::kScaleGroup); ++j)
        numbers(i, j) *= scales(i, j / ops::kScaleGroup);
    return numbers;
  } else {
    return c.memory.template read<T>(along_k(index));
  }
}

/// The last source may be an addend: an accumulator, or one row of biases.
constexpr ValueFunction kMatmul = in_result_type([]<class T>(Computation<T> c) {
  Matrix<T> product =
      ops::has_addend(c.tile) ? c.source(c.op.source_count() - 1) : Matrix<T>(c.d.rows, c.d.cols);
  if (product.rows < c.d.rows) {
    const Matrix<T> bias = std::exchange(product, Matrix<T>(c.d.rows, c.d.cols));
    for (int64_t i = 0; i < product.rows; ++i)
      std::copy(bias.values.begin(), bias.values.end(), &product(i, 0));
  }
  multiply_accumulate(factor(c, 0, false), factor(c, ops::has_scales(c.tile) ? 2 : 1, true), product);
  c.memory.write(c.d, product);
});

}  // namespace

ValueRows matmul_rows() {
  return {
      {{"tmatmul", "tmatmul.acc", "tmatmul.bias", "tgemv", "tgemv.acc", "tgemv.bias"}, kMatmul},
      {{"tmatmul.mx", "tmatmul.mx.acc", "tmatmul.mx.bias", "tgemv.mx", "tgemv.mx.acc", "tgemv.mx.bias"},
       kMatmul},
      {{"tget_scale_addr"}, nullptr},
  };
}

}  // namespace ptolab
