// NumPy's .npy files. NumPy has no bf16, so that is stored as its bit patterns, in uint16.
#pragma once

#include "sim/arguments.h"

namespace ptolab {

/// Reads an array for a parameter of `element`s, in either byte order and in C or Fortran order, without
/// changing a value. Integers of the other sign, and bytes for booleans, are taken if every value fits. For
/// bf16, uint16 and raw 2-byte values are bit patterns, and float32 is taken if it is exact. Given `rounded`,
/// it is rounded instead, but never to infinity, and the values that changed are counted there.
Tensor parse_npy(std::string bytes, Element element, int64_t* rounded = nullptr);

/// The number in an array of rank 0 and any type, as one would write it for a scalar of `element`.
std::string npy_scalar_text(std::string bytes, Element element);

std::string to_npy(const Tensor& tensor);

}  // namespace ptolab
