// A search as a folder, which needs only ptolab and CANN to be measured:
//
//   manifest.json     the launches, the options, and the hash of every file that they need
//   kernels/          each variant as C++, and as .pto for calibrate
//   data/             the tensors, before and after, and which of their elements are stale; a user's C++
//   tiling/           the source of
//   libtiling.so      the host tiling library
//   simulated.csv
//
// Measuring adds measured.csv, NAME_search.txt and topn.bin.
#pragma once

#include "hw/ascend/launch_plan.h"
#include "hw/pgo/topn_file.h"
#include "hw/results/result_record.h"

namespace ptolab {

inline constexpr const char* kManifestName = "manifest.json";
inline constexpr const char* kSimulatedName = "simulated.csv";
inline constexpr const char* kMeasuredName = "measured.csv";
inline constexpr const char* kTopnName = "topn.bin";
inline constexpr const char* kSearchFileEnding = "_search.txt";
inline constexpr const char* kSearchFormat = "ptolab search";
inline constexpr int kSearchVersion = 1;

/// The tiling key of a variant is its place in `plan.variants`, `tilings` and `simulated`.
struct ExportedSearch {
  std::string name;  ///< In lower snake case.
  int64_t ub_bytes = 0;
  LaunchPlan plan;
  std::vector<TopnRecord> tilings;
  std::vector<ResultRecord> simulated;
};

/// Throws InputError if the folder cannot be written, if a file that is not ours is in the way, or if it
/// holds measurements, which would lose their kernels. Writes nothing.
void require_exportable(const std::string& folder);
/// The manifest is written last. `extras` are further files for kernels/, by name.
void write_search_folder(const std::string& folder, const ExportedSearch& search,
                         const std::map<std::string, std::string>& extras);

/// Throws InputError for a newer version, and for a file that is missing or has been altered.
ExportedSearch read_search(const std::string& manifest_path);

}  // namespace ptolab
