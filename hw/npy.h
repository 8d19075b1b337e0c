// NumPy's .npy files. NumPy has no bf16, so that is stored as its bit patterns, in uint16.
#pragma once

#include "sim/arguments.h"

namespace ptolab {

/// Reads an array for a parameter of `element`s, in either byte order and in C or Fortran order. Integers of
/// the right width are taken whatever their sign. For bf16, 16-bit integers and raw 2-byte values are bit
/// patterns, and float32 is rounded. Any other type is refused.
Tensor parse_npy(std::string bytes, Element element);

std::string to_npy(const Tensor& tensor);

}  // namespace ptolab
