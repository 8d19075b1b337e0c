#pragma once

#include <map>

#include "compiler/ir/fifo.h"

namespace ptolab {

/// What the library needs for each FIFO that the IR leaves open: signal ids, and where its slots lie in GM.
struct FifoLayout {
  struct Entry {
    int first_signal = 0;
    bool splits = false;
    int parameter =
        -1;  ///< The pointer that holds its slots; -1 on A5, or if the kernel computes the address.
    int64_t offset = 0;  ///< Within one block's bytes.
  };

  std::map<int, Entry> by_id;
  std::map<int, int64_t> bytes_per_block;  ///< By parameter.
};

/// Throws InputError if a FIFO breaks a rule.
FifoLayout lay_out_fifos(const Kernel& kernel);

}  // namespace ptolab
