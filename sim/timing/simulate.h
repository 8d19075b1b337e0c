#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "models/chip.h"
#include "sim/instruction.h"

namespace ptolab {

struct TimingOptions {
  std::string model = "detailed";  ///< A built-in model's name, or the path of a plug-in.
  bool warm_l2 = false;            ///< Start with L2 as an identical launch leaves it.
  bool explain = false;            ///< Also find the critical path.
  std::string trace_path;          ///< Where to write a Chrome trace; empty for none.
};

struct Timing {
  /// Who waits for what, if the launch never finishes. There is then no time.
  std::string deadlock;
  int deadlock_line = 0;

  double time_us = 0;  ///< The task's duration, launch included.
  int64_t cycles = 0;  ///< The same in core cycles.
  double launch_us = 0;
};

/// Times a launch. `make_launch` is called again for each further pass that is needed, as for a warm L2.
Timing simulate(const Chip& chip, const std::function<std::unique_ptr<Launch>()>& make_launch,
                const TimingOptions& options);

/// Why the launch took that long, for people and for programs. `source` is the kernel's text.
std::string explain(const Timing& timing, std::string_view source);
void add_to_json(const Timing& timing, nlohmann::ordered_json& object);

}  // namespace ptolab
