// ptolab's tiling struct. A copy goes into every exported search.
#pragma once

#include <cstdint>

namespace ptolab::autofuse {

/// Tile sizes, addresses and flags are compiled into a kernel variant, which the key selects.
struct AutofuseTilingData {
  uint32_t block_dim;  ///< Of the variant's largest launch.
  uint32_t corenum;    ///< The vector cores that it occupies; a cube core counts as its two.
  uint32_t ub_size;    ///< The bytes of UB that it uses.
  uint32_t hbm_size;   ///< Always 0.
  uint64_t workspace0;
  uint32_t tiling_key;
  uint32_t choices_hash;  ///< The low half of the tiling hash of the choices' text.
};

/// An entry of the table that is generated for each search, in the simulator's order.
struct TableEntry {
  AutofuseTilingData tiling;
  const char* choices;
};

}  // namespace ptolab::autofuse
