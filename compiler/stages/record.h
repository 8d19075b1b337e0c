// What went into each stage of a compile, and what came out. docs/graphs.md describes the file.
#pragma once

#include <map>
#include <string>

#include "compiler/stages/stage.h"

namespace ptolab {

inline constexpr int kRecordVersion = 1;

using RecordedOptions = std::map<std::string, std::string>;

struct RecordedPass {
  std::string name;
  int64_t version = 0;
  int64_t fixed_work = 0;
  int64_t work_per_part = 0;
  bool operator==(const RecordedPass&) const = default;
};

struct StageRecord {
  Stage stage = Stage::Semantic;
  std::vector<RecordedPass> passes;
  RecordedOptions options;  ///< As they took effect, so two ways to ask for one thing give one record.
  std::string parent;       ///< The hash of the record before; for a .pto file, of its IR.
  std::string output;       ///< The hash of the stage's dump.
  std::string hash;         ///< Of all the above.
  bool operator==(const StageRecord&) const = default;
};

/// Of all but its hash.
std::string hash_of(const StageRecord& record);
/// Encodes the record, checks the encoding by decoding it, and hashes that.
StageRecord seal(Stage stage, const std::vector<PassInfo>& passes, RecordedOptions options,
                 std::string parent, std::string_view output);

/// The option that stands for all of a chip's parameters, and its value.
inline constexpr const char* kChipProfile = "chip_profile";
std::string profile_of(const RecordedOptions& chip_parameters);

/// A chain of records, and where to find again what they only hold hashes of. None of that enters a hash.
struct RecordFile {
  std::vector<StageRecord> stages;
  std::string source;  ///< A path, relative to the record's folder unless it is absolute.
  std::string entry;
  std::string chip;  ///< A name, or such a path.
  std::vector<std::string> chip_overrides;
  RecordedOptions chip_parameters;
  std::string emit;
  // Of a C++ source. The paths are as `source` is.
  std::vector<std::string> include_folders, definitions;
  std::string other_half;
  bool operator==(const RecordFile&) const = default;
};

std::string encode_records(const RecordFile& file);
/// Throws InputError for what is no record file, has a newer version, or was changed after it was sealed.
RecordFile decode_records(std::string_view text);

/// Empty if the source, the options and chip parameters that `recorded` lists, and the last stage's output
/// are the same. Otherwise it says in words what sets the first stage apart; only for that do passes count.
std::string first_difference(const RecordFile& recorded, const RecordFile& now);

}  // namespace ptolab
