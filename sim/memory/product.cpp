#include "sim/memory/product.h"

#include <Eigen/Core>

namespace ptolab {
namespace {

template <class T>
void add_with_eigen(const Product<T>& product) {
  using ByRows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using ByColumns = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;
  const auto& [a, b, c, rows, cols, depth] = product;
  Eigen::Map<ByRows>(c, rows, cols).noalias() +=
      Eigen::Map<const ByRows>(a, rows, depth) * Eigen::Map<const ByColumns>(b, depth, cols);
}

}  // namespace

#ifdef PTOLAB_BUILDING_AVX2
void add_product_with_avx2(const Product<float>& product) { add_with_eigen(product); }
#else
void add_product(const Product<double>& product) { add_with_eigen(product); }

void add_product(const Product<float>& product) {
#ifdef PTOLAB_HAS_AVX2_PRODUCT
  if (__builtin_cpu_supports("avx2")) return add_product_with_avx2(product);
#endif
  add_with_eigen(product);
}
#endif

}  // namespace ptolab
