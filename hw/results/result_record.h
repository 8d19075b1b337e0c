// One record type for times from every source: the simulator, a card, a profiler, a published table.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "compiler/stages/knob.h"
#include "hw/device/measuring.h"

namespace ptolab {

/// The keys that ResultRecord::pipes_us can have. A first-generation chip has one kind of core, `core`.
inline constexpr std::array<std::string_view, 16> kRecordPipes{
    "cube_m",    "cube_mte1",   "cube_mte2",   "cube_mte3", "cube_fix", "cube_s",
    "vector_v",  "vector_mte2", "vector_mte3", "vector_s",  "core_v",   "core_m",
    "core_mte1", "core_mte2",   "core_mte3",   "core_s"};
/// Those of ResultRecord::figures. Times of cores count as those of pipes do, and their cycles are sums.
/// `waves` is how many blocks the busiest core runs. The last four are those of `profile --simulate`.
inline constexpr std::array<std::string_view, 18> kRecordFigures{"blocks",
                                                                 "samples",
                                                                 "min_us",
                                                                 "q1_us",
                                                                 "q3_us",
                                                                 "max_us",
                                                                 "scale",
                                                                 "cube_us",
                                                                 "vector_us",
                                                                 "core_us",
                                                                 "cube_cycles",
                                                                 "vector_cycles",
                                                                 "core_cycles",
                                                                 "waves",
                                                                 "simulated_us",
                                                                 "bound_us",
                                                                 "simulated_low_us",
                                                                 "simulated_high_us"};
/// Those of ResultRecord::details. `kernel`, `arguments`, `launch`, `l2`, `timer`, `role` and `ladder` are as
/// in a table of measurements; `tiling` and `symbol` are what a search file and a profiler would call the
/// record. `options` has a sweep's other factors, and `pipes_of` is kOneBlock or absent.
inline constexpr std::array<std::string_view, 29> kRecordDetails{
    "file",          "chip",          "model",          "card",     "type",     "core",   "shapes",
    "kernel",        "arguments",     "launch",         "l2",       "timer",    "role",   "ladder",
    "tiling",        "symbol",        "hash",           "citation", "found_in", "dtypes", "formats",
    "output_shapes", "output_dtypes", "output_formats", "options",  "pipes_of", "built",  "assumption",
    "not_simulated"};
/// The pipes' times are means over blocks, and the file does not say how many blocks a core ran.
inline constexpr const char* kOneBlock = "one block";

/// A detail that no table stores: how `file` was read, as words for the `choices` of a table of measurements.
inline constexpr const char* kLoadedWith = "loaded_with";

inline constexpr const char* kStandInWarning =
    "A stand-in made up these times. They say nothing about hardware.\n";

/// A tensor that a run took.
struct RunInput {
  std::string dtype;
  std::optional<std::vector<int64_t>> shape;
  /// Of a .pto kernel. It may be an output, and its shape is that of a file, of which a part may be unused.
  bool is_pointer = false;
};

struct ResultRecord {
  std::string name;  ///< Empty if the choices, with the detail `file`, say what ran.
  KnobSettings choices;
  std::optional<double> time_us;
  std::optional<TimeSource> source;  ///< Nothing if the file does not say.
  std::string failure;               ///< Why there is no time.
  /// Busy times as the profiler's op_summary counts them: the mean over blocks, times the waves of blocks.
  std::map<std::string, double> pipes_us;
  std::map<std::string, double> figures;
  std::map<std::string, std::string> details;
  std::map<std::string, double> pipe_ratios;  ///< Busy shares, of pipes whose times the file lacks.
  std::string plain_name;  ///< The name with its numbers as their table means them; empty if it has no table.
  std::vector<RunInput> inputs;  ///< From the JSON of `run`.

  /// Empty if there is none.
  std::string detail(const std::string& key) const;
  /// The name, or else the choices.
  std::string label() const;
  void set_spread(const TimeSpread& spread);
  void set_conditions(RunConditions conditions);
};

struct ResultSet {
  std::string path;
  std::vector<ResultRecord> records;
  std::vector<std::string> notes;  ///< What the reader left out or could not be sure of.
};

/// A profiler's file or folder: op_summary, kernel_details, a single operator's folder, or a _search.txt.
/// There is one record for each row that has a task duration.
ResultSet read_profile(const std::string& path);

/// Anything with times in it: what read_profile takes; a table with a column time_us, such as those of
/// `tune`, `profile` and `measure` or one of measurements; the JSON of `run`, `tune`, `profile` or
/// `validate`. If there are `key_columns`, their cells make up the names of a table's rows.
ResultSet read_results(const std::string& path, const std::vector<std::string>& key_columns = {});
/// The same for text that is not in a file.
ResultSet parse_results(const std::string& path, std::string text,
                        const std::vector<std::string>& key_columns = {});

std::string to_csv(const ResultSet& results);
/// Repeated launches are gathered, with their median and range.
std::string to_text(const ResultSet& results);
nlohmann::ordered_json to_json(const ResultSet& results);

/// For the report of a run on a card.
std::string to_text(const CardReport& report, TimeSource source, bool checked);
void add_to_json(const CardReport& report, nlohmann::ordered_json& object);

std::string_view source_name(const std::optional<TimeSource>& source);

}  // namespace ptolab
