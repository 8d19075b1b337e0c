// The top-N files of Huawei's Autofuse: AUTOFUSE_PGO_TOPN_V1 and _V2.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hw/pgo/tiling_abi.h"

namespace ptolab {

inline constexpr int kMostTopn = 1024;

struct TopnRecord {
  std::string tiling;  ///< The image of a struct.
  std::string repr;    ///< The same as a C++ initialiser.
  int64_t workspace = 0;
  int64_t block_dim = 1;
  bool operator==(const TopnRecord&) const = default;
};

struct TopnFile {
  int version = 1;
  std::vector<TopnRecord> records;
};

struct TopnExpectations {
  int topn = kMostTopn;
  std::optional<size_t> tiling_size;
};

/// FNV-1a, from Autofuse's start value, which is not the standard one.
uint64_t tiling_hash(std::string_view bytes);

/// Between ptolab's tiling struct and its bytes.
std::string image_of(const autofuse::AutofuseTilingData& tiling);
autofuse::AutofuseTilingData tiling_of(const TopnRecord& record);

/// The record of one of ptolab's tilings, for which `choices` is one line of text.
TopnRecord topn_record(const autofuse::AutofuseTilingData& tiling, const std::string& choices);
/// The choices in a record of ptolab's; nothing for another program's.
std::optional<std::string> choices_of(const TopnRecord& record);

/// One line of a <graph>_search.txt, without its ending.
std::string search_line(std::string_view tiling, double nanoseconds);
/// The words that such a line begins with.
std::string tiling_words(std::string_view tiling);

/// Version 1. Throws InputError for records that a reader would refuse.
std::string to_topn_bytes(const std::vector<TopnRecord>& records);

/// Throws InputError, naming the field, if anything is wrong: one bad record discards the file. A record
/// with ptolab's own tiling struct must have the repr, workspace and block_dim that follow from its bytes.
TopnFile parse_topn(std::string_view bytes, const TopnExpectations& expected = {});
TopnFile read_topn(const std::string& path, const TopnExpectations& expected = {});

}  // namespace ptolab
