// What the cube core's products compute.
#include <utility>

#include "sim/values/computation.h"
#include "sim/values/value_rows.h"

namespace ptolab {
namespace {

/// A third source is added: an accumulator, or one row of biases.
constexpr ValueFunction kMatmul = in_result_type([]<class T>(Computation<T> c) {
  const bool has_addend = c.op.source_count() > 2;
  Matrix<T> product = has_addend ? c.source(2) : Matrix<T>(c.d.rows, c.d.cols);
  if (product.rows < c.d.rows) {
    const Matrix<T> bias = std::exchange(product, Matrix<T>(c.d.rows, c.d.cols));
    for (int64_t i = 0; i < product.rows; ++i)
      std::copy(bias.values.begin(), bias.values.end(), &product(i, 0));
  }
  multiply_accumulate(c.source(0), c.memory.template read<T>(transposed(c.op.source(1))), product);
  c.memory.write(c.d, product);
});

}  // namespace

ValueRows matmul_rows() {
  return {
      {{"tmatmul", "tmatmul.acc", "tmatmul.bias", "tgemv", "tgemv.acc", "tgemv.bias"}, kMatmul},

  };
}

}  // namespace ptolab
