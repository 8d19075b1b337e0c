#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "models/hardware.h"

namespace ptolab::graphs {

struct OnnxDataType {
  std::string_view name;
  std::optional<Element> element;  ///< Nothing if the chip has none.
};

/// By ONNX's number.
inline constexpr auto kOnnxDataTypes = [] {
  using enum Element;
  return std::to_array<OnnxDataType>({{"undefined"},      {"float", F32},     {"uint8", U8},
                                      {"int8", I8},       {"uint16", U16},    {"int16", I16},
                                      {"int32", I32},     {"int64", I64},     {"string"},
                                      {"bool", I1},       {"float16", F16},   {"double"},
                                      {"uint32", U32},    {"uint64", U64},    {"complex64"},
                                      {"complex128"},     {"bfloat16", BF16}, {"float8e4m3fn"},
                                      {"float8e4m3fnuz"}, {"float8e5m2"},     {"float8e5m2fnuz"},
                                      {"uint4"},          {"int4"},           {"float4e2m1"},
                                      {"float8e8m0"},     {"uint2"},          {"int2"}});
}();

}  // namespace ptolab::graphs
