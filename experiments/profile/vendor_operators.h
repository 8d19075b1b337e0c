// The vendor's operators that can be written as ONNX graphs.
#pragma once

#include "hw/results/result_record.h"

namespace ptolab::profiling {

struct WrittenOperator {
  std::string onnx_text;
  std::string assumption;  ///< What the row leaves open, and the graph had to settle.
};

bool is_known_operator(std::string_view type);

/// From the record's type, shapes, formats and element types. Throws InputError with the reason if it cannot.
WrittenOperator write_operator(const ResultRecord& record);

}  // namespace ptolab::profiling
