// The kinds of choice in which variants of one job differ.
#pragma once

#include "compiler/stages/knob.h"

namespace ptolab {

/// `k0.buffers` is of the kind "buffers", every tile size is "tiling", and a launch size "cores". Any other
/// choice is a kind of its own, whichever kernel it is set for.
std::string kind_of_choice(std::string_view name);

/// For each kind, the choices that are of it.
std::map<std::string, KnobSettings> by_kind(const KnobSettings& choices);

}  // namespace ptolab
