// The kernels of the calibration suite. Each repeats one kind of work, and the checker finds no fault in it.
#pragma once

#include "experiments/validate/kernels/manual_kernel.h"

namespace ptolab::validation {

/// A probe does `rounds` of `burst` ops each, and waits for each round to be complete.
struct Rounds {
  int64_t rounds = 1;
  int64_t burst = 1;
};

enum class Way : uint8_t { ToUb, ToL1, ToBoxes, FromUb, FromL0c, ThroughUb };

struct TransferProbe {
  Way way = Way::ToUb;
  int64_t rows = 1, row_bytes = 512;
  Rounds work;
  int64_t places = 0;       ///< The tiles in GM that a core goes round; 0 for a new one each time.
  int64_t pitch_bytes = 0;  ///< 0 for rows without gaps.
  int64_t skew_bytes = 0;   ///< From the start of a row in GM.
  bool across = false;      ///< The places lie side by side, as far as the pitch has room.
  bool shared = false;      ///< All cores use the same places.
  bool bypass = false;
  /// Every other pass over the places goes backwards, so that the hits grow with the cache, without a cliff.
  bool zigzag = false;
};
void transfer_probe(ManualKernel& kernel, int blocks, const TransferProbe& probe);

/// `op` is as "tadd". `in_place` makes reads and writes meet in one bank.
void vector_probe(ManualKernel& kernel, std::string_view op, Element element, int64_t repeats, Rounds work,
                  bool in_place = false);
void multiply_probe(ManualKernel& kernel, Element element, int64_t side, int64_t depth, bool accumulates,
                    Rounds work);
/// To L0A or L0B from L1, or to L1 from L0C. Beside each round go `loads` into L1.
void move_probe(ManualKernel& kernel, Space to, int64_t side, Rounds work, int64_t loads = 0);
/// A loop with so many tiny tile ops in its body.
void code_probe(ManualKernel& kernel, CoreKind core, int64_t ops, int64_t trips);
/// The scalar unit reads, or writes, one word of each of `lines` in GM, `together` at a time.
void scalar_gm_probe(ManualKernel& kernel, CoreKind core, int64_t lines, int64_t line_bytes, int64_t passes,
                     int64_t together, bool writes);
/// A loop on the scalar unit, with `accesses` to UB and `floats` multiplications in each trip.
void scalar_loop_probe(ManualKernel& kernel, int64_t trips, int64_t accesses, int64_t floats);
/// Flags that go back and forth between two pipes, or signals between the kinds of core.
void flag_probe(ManualKernel& kernel, int64_t trips);
void signal_probe(ManualKernel& kernel, int64_t trips);

}  // namespace ptolab::validation
