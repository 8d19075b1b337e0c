// The detailed model: its stateless rules as functions, and the parts that the simulator calls.
#pragma once

#include "models/chip.h"
#include "models/interfaces.h"

namespace ptolab {

Models detailed_models(const Chip& chip);

Cost vector_cost(const Chip& chip, const Work& work);
/// The part of that for the `Arithmetic` from `Bitwise` on.
Cost composite_cost(const Chip& chip, const Work& work);
Cost cube_cost(const Chip& chip, const Work& work);
Cost move_cost(const Chip& chip, const Work& work);
Transfer transfer_of(const Chip& chip, const Work& work);
/// Work on S, if any load from GM misses the data cache.
double uncached_scalar_cycles(const Chip& chip, const Work& work);

/// What it costs each of `together` cores that they all ask for the same lines at once, and take turns.
double turn_cycles(const Chip& chip, CoreKind kind, int together, double lines);

/// What a transfer met in L2.
struct CacheOutcome {
  double missing_share = 0;
  double written_back_bytes = 0;
  double overfetched_bytes = 0;  ///< The rest of the lines that short rows brought in.
  double read_share = 0;         ///< Of HBM's recent traffic.
};
bool uses_l2(const Chip& chip, const Transfer& transfer);
inline double hbm_bytes_per_us(const Chip& chip) { return chip.memory.hbm_gb_s * 1e3; }
/// The time that HBM needs to read so many bytes in long rows.
double hbm_cycles_of(const Chip& chip, double bytes);
/// The time that HBM needs for a written byte, in read ones.
double written_byte_cost(const Chip& chip, double read_share);
Service service_of(const Chip& chip, const Transfer& transfer, CacheOutcome outcome);
/// Service::cycles of a transfer that uses L2, and finds none of its lines there.
double cycles_if_missing(const Chip& chip, const Transfer& transfer);

std::unique_ptr<IssueModel> make_issue_model(const Chip& chip);
std::unique_ptr<ScalarModel> make_scalar_model(const Chip& chip);
std::unique_ptr<MemoryModel> make_memory_model(const Chip& chip);

}  // namespace ptolab
