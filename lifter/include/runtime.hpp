// Stands for tensor.h and intrinsic.h of PyPTO's runtime.
#pragma once

#include <stdint.h>

struct PTOBufferHandle {
  uint64_t addr;
};

/// The lifter knows each field by its offset: see lifter/prepare/parameters.cpp.
struct PtolabRecord {
  uint64_t ptolab_unused;
  PTOBufferHandle buffer;
  uint64_t start_offset;
  uint32_t shapes[5];

  template <class T>
  T* data_as() const {
    return reinterpret_cast<T*>(buffer.addr);
  }
};
using ChipTensor = PtolabRecord;
using Tensor = PtolabRecord;

template <class T>
T from_u64(uint64_t word) {
  T value;
  __builtin_memcpy(&value, &word, sizeof value);
  return value;
}
template <class T>
uint64_t to_u64(T value) {
  uint64_t word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  return word;
}

inline int32_t get_block_idx(int64_t*) { return get_block_idx(); }
inline int32_t get_block_num(int64_t*) { return get_block_num(); }
inline int32_t get_sub_block_id(int64_t*) { return get_subblockid(); }
