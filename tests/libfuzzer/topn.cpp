// Any bytes are refused, or give records that survive being written and read again.
#include <cstring>

#include "hw/pgo/topn_file.h"
#include "tests/libfuzzer/fuzz.h"

namespace {

using namespace ptolab;

void read_back(const std::string& bytes) {
  TopnFile file;
  try {
    file = parse_topn(bytes);
  } catch (const InputError&) {
    return;
  }
  fuzz::require(parse_topn(to_topn_bytes(file.records)).records == file.records, "records read back");
}

/// Mutations seldom keep a hash right, and would then never reach the checks behind it.
std::string with_right_hashes(std::string bytes) {
  constexpr size_t kHeader = 40, kTilingSizeAt = 32, kRecordHeader = 32, kHashAt = 24;
  if (bytes.size() < kHeader) return bytes;
  uint32_t tiling_size = 0;
  std::memcpy(&tiling_size, &bytes[kTilingSizeAt], sizeof tiling_size);
  for (size_t at = kHeader; at + kRecordHeader + tiling_size <= bytes.size();) {
    uint64_t repr_size = 0;
    std::memcpy(&repr_size, &bytes[at], sizeof repr_size);
    const uint64_t hash = tiling_hash(std::string_view(bytes).substr(at + kRecordHeader, tiling_size));
    std::memcpy(&bytes[at + kHashAt], &hash, sizeof hash);
    at += kRecordHeader + tiling_size + std::min<uint64_t>(repr_size, bytes.size());
  }
  return bytes;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  read_back(fuzz::text_of(data, size));
  read_back(with_right_hashes(fuzz::text_of(data, size)));
  return 0;
}
