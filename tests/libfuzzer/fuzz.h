#pragma once

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "support/error.h"

namespace ptolab::fuzz {

/// libFuzzer takes SIGUSR1 as a request to finish in good order, which is what the limit on CPU time should
/// do.
inline const auto kEndsAtCpuLimit = std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });

inline std::string text_of(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// A broken property is a finding, like a crash.
inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "broken property: %s\n", property);
  std::abort();
}

}  // namespace ptolab::fuzz
