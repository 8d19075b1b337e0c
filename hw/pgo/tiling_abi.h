// What the runner and a host tiling library share: Autofuse's interface, with ptolab's tiling struct.
// A copy goes into every exported search, so it includes only what lies beside it.
#pragma once

#include <string>
#include <vector>

#include "tiling_data.h"

namespace ptolab::autofuse {

struct PgoTensorArgs {
  void** inputs;
  uint32_t input_num;
  void** outputs;
  uint32_t output_num;
};

struct ResLimit {
  uint32_t valid_num, aiv_num, aic_num, ub_size;
  uint32_t resv[10];
};

/// Of ResLimit::ub_size, this much is not offered to a candidate.
inline constexpr uint32_t kReservedUbBytes = 256;

struct Perf {
  AutofuseTilingData tiling_data;
  double best_perf;  ///< Nanoseconds.
};

using SingleCallback = long (*)(PgoTensorArgs*, void* stream, uint32_t workspace, AutofuseTilingData*,
                                double* nanoseconds);
using BatchCallback = long (*)(PgoTensorArgs*, void* stream, uint32_t workspace, std::vector<Perf>*);

inline constexpr const char* kChoicesMark = ",  // ";

inline std::string repr_of(const AutofuseTilingData& tiling, const std::string& choices) {
  const auto item = [](const char* name, uint64_t value) {
    return std::string("  .") + name + " = " + std::to_string(value);
  };
  return "AutofuseTilingData{\n" + item("block_dim", tiling.block_dim) + ",\n" +
         item("corenum", tiling.corenum) + ",\n" + item("ub_size", tiling.ub_size) + ",\n" +
         item("hbm_size", tiling.hbm_size) + ",\n" + item("workspace0", tiling.workspace0) + ",\n" +
         item("tiling_key", tiling.tiling_key) + ",\n" + item("choices_hash", tiling.choices_hash) +
         kChoicesMark + choices + "\n}";
}

}  // namespace ptolab::autofuse
