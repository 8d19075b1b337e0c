// Matrix products through Eigen. product.cpp is compiled once more for hosts with AVX2.
#pragma once

#include <cstdint>

namespace ptolab {

/// c += a x b, for row-major a (rows x depth) and c (rows x cols), and column-major b.
template <class T>
struct Product {
  const T* a;
  const T* b;
  T* c;
  int64_t rows;
  int64_t cols;
  int64_t depth;
};

void add_product(const Product<float>& product);
void add_product(const Product<double>& product);
void add_product_with_avx2(const Product<float>& product);

}  // namespace ptolab
