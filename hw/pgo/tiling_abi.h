// What the runner and a host tiling library share: Autofuse's interface, with ptolab's tiling struct.
// A copy goes into every exported search, so it includes nothing of ptolab's.
#pragma once

#include <cstdint>
#include <string>

namespace ptolab::autofuse {

/// Tile sizes, addresses and flags are compiled into a kernel variant, which the key selects.
struct AutofuseTilingData {
  uint32_t block_dim;  ///< Of the variant's largest launch.
  uint32_t corenum;    ///< The vector cores that it occupies; a cube core counts as its two.
  uint32_t ub_size;    ///< The bytes of UB that it was allowed.
  uint32_t hbm_size;   ///< Always 0.
  uint64_t workspace0;
  uint32_t tiling_key;
  uint32_t choices_hash;  ///< The low half of the tiling hash of the choices' text.
};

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

/// An entry of the table that is generated for each search, in the simulator's order.
struct TableEntry {
  AutofuseTilingData tiling;
  const char* choices;
};

}  // namespace ptolab::autofuse
