// Finds what L2 holds. A launch that reads again what the last one
// read is several times faster if that just fits, which no noise hides.
#pragma once

#include "experiments/calibrate/calibrate.h"

namespace ptolab::validation {

/// The bytes that L2 holds before it evicts.
double held_bytes(const Chip& chip);

/// Narrows down `guess`, and looks a little beyond it: by the edge probes that are `timed`, and by further
/// ones if the card is at hand. `chip` is right but for what L2 holds, and `noise` is the standard deviation
/// of a time. Nothing if the card's times show no edge.
std::optional<ByteRange> find_l2_edge(const Chip& chip, const std::string& model, ByteRange guess,
                                      double noise, const std::vector<Case>& timed,
                                      const ProbeTimer& time_on_card);

}  // namespace ptolab::validation
