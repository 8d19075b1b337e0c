// ptolab.toml: what each kernel of a folder is checked and run with, and which findings are waived.
#pragma once

#include <map>
#include <optional>

#include "compiler/cpp/lifting.h"
#include "compiler/passes/compile.h"
#include "sim/finding.h"

namespace ptolab {

inline constexpr std::string_view kSettingsFileName = "ptolab.toml";

struct Waiver {
  FaultKind kind = FaultKind::Race;
  std::optional<int> line;  ///< Of either op, or of a call that leads to it.
  std::string file;  ///< The end of the path of that line's file; empty for the file of the kernel's entry.
  std::string contains;  ///< A part of the message.
  std::string reason;
  Location where;

  bool matches(const Finding& finding) const;
};

struct WaivedFinding {
  Finding finding;
  const Waiver* waiver;
};

/// What the tables say that match one kernel, the later over the earlier.
struct KernelSettings {
  std::string file;  ///< Empty if there is none, or none of its tables matches.
  std::string chip, entry;
  std::optional<int> blocks;
  std::optional<uint64_t> seed;
  std::optional<SyncMode> sync;
  std::map<std::string, std::string> arguments;  ///< As `--arg` takes them.
  std::map<std::string, int64_t> dimensions;
  std::vector<const Waiver*> waivers;
  CppSettings cpp;

  /// Takes the findings that are waived out of `findings`.
  std::vector<WaivedFinding> waive(std::vector<Finding>& findings) const;
};

struct SettingsFile {
  struct Table {
    std::string pattern;
    Location where;
    KernelSettings settings;
    std::vector<Waiver> waivers;
  };

  /// Throws InputError, with the line.
  explicit SettingsFile(std::string name);

  /// Whether the table is for the kernel at `kernel`.
  bool applies(const Table& table, const std::string& kernel) const;

  std::string path, text;
  std::vector<Table> tables;
};

/// The settings files of one command. Each is read once.
class Settings {
 public:
  /// `chosen` is a file for all kernels, "none", or empty for the nearest in or above each kernel's folder.
  explicit Settings(std::string chosen) : chosen_(std::move(chosen)) {}

  KernelSettings of(const std::string& kernel);

  /// For each task of a kernel that has been checked.
  void note_verdict(const std::string& kernel, const std::vector<WaivedFinding>& waived);
  /// A diagnostic for each waiver that matched nothing, although all its kernels have had a verdict, and for
  /// each pattern that matches no kernel.
  std::vector<InputError> unused_waivers() const;

 private:
  const SettingsFile* file_for(const std::string& kernel);

  std::string chosen_;
  std::map<std::string, SettingsFile> files_;
  std::set<std::string> judged_;
  std::set<const Waiver*> used_;
};

}  // namespace ptolab
