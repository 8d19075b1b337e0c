#pragma once

#include <cstdint>

namespace ptolab {

/// Half of the machine's memory, in bytes.
int64_t half_of_memory();

/// Bounds on what an input may ask for. Each is refused by the name of the option that raises it.
struct Limits {
  int64_t text_bytes = int64_t{64} << 20;
  int nesting = 256;
  int64_t steps = 1'000'000'000;
  int64_t tensor_bytes = half_of_memory();
  int64_t blocks = 1'000'000;
  int64_t tasks = 1'000'000;
  // For reading one C++ file.
  double cpp_seconds = 60;
  int64_t cpp_bytes = int64_t{4} << 30;
};

}  // namespace ptolab
