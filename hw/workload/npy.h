// NumPy's arrays and .npy files. NumPy has no bf16 and no floats of one byte, so those are stored as their
// bit patterns, in uint16 and uint8.
#pragma once

#include "sim/arguments.h"

namespace ptolab {

/// An array of any type, from a file or from Python.
struct NumpyArray {
  std::string type;  ///< As a .npy header has it, such as `<f4`. That of records starts with `[`.
  std::vector<int64_t> shape;
  std::string bytes;
  bool fortran_order = false;
};

NumpyArray parse_npy(std::string bytes);
std::string to_npy(const Tensor& tensor);

/// The type as NumPy writes it, without its byte order.
std::string type_code(Element element);

/// Takes an array for a parameter of `element`s, in either byte order and in C or Fortran order, without
/// changing a value. Integers of the other sign, and bytes for booleans, are taken if every value fits. For
/// bf16, uint16 and raw 2-byte values are bit patterns, and float32 is taken if it is exact. Given `rounded`,
/// it is rounded instead, but never to infinity, and the values that changed are counted there.
Tensor to_tensor(NumpyArray given, Element element, int64_t* rounded = nullptr);

/// Takes a reference for a tensor of `element`s. Floats of another width are rounded, but never to infinity,
/// and integers of another width are taken if every value fits. The rest is as for to_tensor.
Tensor to_reference(NumpyArray given, Element element);
/// The same, but a float that is too large is refused, unless it is so far below 0 that it stands for a mask.
Tensor to_rounded_input(NumpyArray given, Element element);

/// Takes an array of any type of numbers as it is. One that is no Element comes as flat bytes.
Tensor to_untyped_tensor(NumpyArray given);

/// The number in an array of rank 0 and any type, as one would write it for a scalar of `element`.
std::string scalar_text(NumpyArray given, Element element);

}  // namespace ptolab
