#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/hardware.h"

namespace ptolab {

/// One chip, as its TOML file describes it.
struct Chip {
  std::string name;
  std::string description;
  Arch arch = Arch::A2A3;
  double clock_mhz = 0;
  int cube_cores = 0;
  int vector_cores = 0;

  PerSpace<int64_t> capacity{};
  PerSpace<int64_t> alignment{};
  /// The bytes at the top of UB that some library calls overwrite without naming them.
  int64_t library_scratch_bytes = 0;
  /// UB addresses this far apart fall in the same bank group.
  int64_t ub_bank_period = 0;

  /// How many flag ids of one pipe pair a compiler may use.
  int usable_event_ids = 0;
  /// Instructions that can wait in a pipe's queue before the scalar unit stalls.
  PerPipe<int> queue_depth{};
  /// Whether hardware orders dependent vector instructions, so that they need no barrier.
  bool vector_in_order = false;
  /// Multiplies with at least this many 16 x 16 output boxes need no barrier between them.
  int matmul_in_order_boxes = 0;
};

/// Reads a shipped chip by name, or a TOML file, then applies `key=value` overrides.
Chip load_chip(const std::string& name_or_path, const std::vector<std::string>& overrides = {});

std::vector<std::string> shipped_chip_names();

}  // namespace ptolab
