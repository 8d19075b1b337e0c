// What a plug-in includes. A plug-in is a shared library with one function:
//
//   PTOLAB_PLUGIN(const ptolab::Chip& chip, ptolab::Models& models) { models.cube = ...; }
//
// It is called before each simulation with the detailed model's parts, and may replace or wrap any of them.
// `chip` outlives the parts.
#pragma once

#include "models/chip.h"
#include "models/interfaces.h"

namespace ptolab {

/// Raised in each release that changes an installed header.
inline constexpr int kPluginVersion = 3;

}  // namespace ptolab

#define PTOLAB_PLUGIN                                                             \
  extern "C" __attribute__((visibility("default"))) int ptolab_plugin_version() { \
    return ptolab::kPluginVersion;                                                \
  }                                                                               \
  extern "C" __attribute__((visibility("default"))) void ptolab_plugin_install
