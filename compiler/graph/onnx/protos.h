// ONNX's protobuf types. Only this folder sees them.
#pragma once

// How Debian builds the library.
#define ONNX_ML 1
#define ONNX_NAMESPACE onnx
#include <onnx/onnx_pb.h>

namespace ptolab::graphs {

// The numbers of fields that ONNX gained after libonnx 1.12, which keeps them as unknown ones.
inline constexpr int kNodeOverloadField = 8;
inline constexpr int kFunctionDefaultsField = 11;
inline constexpr int kFunctionOverloadField = 13;

}  // namespace ptolab::graphs
