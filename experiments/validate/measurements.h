// A table of times measured on silicon, each with the kernel that reproduces it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "hw/results/result_record.h"
#include "models/hardware.h"

namespace ptolab::validation {

/// Constants may be fitted only to `Fit` rows. `Show` rows are printed, but their time is not the kernel's.
enum class Role : uint8_t { Fit, Score, Show };
inline constexpr EnumNames<Role, 3> kRoleNames{{{"fit", "score", "show"}}};

struct PipeColumn {
  std::string_view name;  ///< The column's, without "_us".
  CoreKind kind;
  Pipe pipe;
};
inline constexpr std::array<PipeColumn, 9> kPipeColumns{{{"cube_m", CoreKind::Cube, Pipe::M},
                                                         {"cube_mte1", CoreKind::Cube, Pipe::MTE1},
                                                         {"cube_mte2", CoreKind::Cube, Pipe::MTE2},
                                                         {"cube_fix", CoreKind::Cube, Pipe::FIX},
                                                         {"cube_s", CoreKind::Cube, Pipe::S},
                                                         {"vector_v", CoreKind::Vector, Pipe::V},
                                                         {"vector_mte2", CoreKind::Vector, Pipe::MTE2},
                                                         {"vector_mte3", CoreKind::Vector, Pipe::MTE3},
                                                         {"vector_s", CoreKind::Vector, Pipe::S}}};

struct Times {
  double time_us = 0;
  std::array<double, kPipeColumns.size()> pipe_us{};  ///< As the profiler counts them; 0 if not known.
  std::array<double, 2> interval_us{};                ///< Of a time from a simulated schedule; otherwise 0.
};

struct Measurement {
  std::string name;
  std::string chip;  ///< Empty for whichever chip is asked about.
  Role role = Role::Fit;
  std::string ladder;         ///< Rows with the same one do the same job in different ways.
  std::string kernel;         ///< The name of a built-in kernel, or the path of a kernel or graph.
  std::string settings;       ///< name=value words: a built-in kernel's settings, or a file's arguments.
  std::optional<int> blocks;  ///< Without it, what a compiled file carries, or else 1.
  RunConditions conditions;
  bool includes_launch = true;
  double scale = 1;  ///< The measured kernel repeats this one's work so many times.
  Times measured;
  std::string source;
  std::string place;    ///< The table and line, for messages.
  std::string choices;  ///< How to compile a file, as in "sync=minimal buffers=2"; empty for the defaults.
  std::optional<std::string> text;  ///< If `kernel` is only a name for this .pto text.

  bool has_file() const;
};

/// The cells `kernel` and `choices` with which a table runs a simulated record again.
struct Recipe {
  std::string kernel;  ///< Empty if the record does not say.
  std::string choices;
  bool is_file = false;
};
Recipe recipe_of(const ResultRecord& record);

/// The published figures that ship with ptolab.
std::vector<Measurement> published_measurements();

/// Reads a CSV file. Paths in it are relative to its folder.
std::vector<Measurement> read_measurements(const std::string& path);

/// The file at `path`, or the published figures if it is empty; of these, the rows whose name has `filter`.
std::vector<Measurement> select_measurements(const std::string& path, std::string_view filter);

}  // namespace ptolab::validation
