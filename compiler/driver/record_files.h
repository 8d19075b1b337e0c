// Between a request to compile and its stage records.
#pragma once

#include "compiler/driver/compilation.h"

namespace ptolab {

/// The chip's name and a hash of its parameters, for the records of the stages that consult it.
RecordedOptions chip_options(const Chip& chip);

/// What `compile --record` stores at `path`. `emit` is the name of what was emitted.
void write_record_file(const std::string& path, const Input& source, const Chip& chip,
                       const SourceOptions& options, const Build& build, const std::string& emit);

/// The compile that a record file asks for.
class RecordedCompile {
 public:
  /// A chip in `options` takes the place of the recorded one. Of the other options only those count that no
  /// record holds.
  RecordedCompile(std::string path, WorkloadOptions options);

  /// What to load, and how.
  Input source() const;
  const WorkloadOptions& options() const { return options_; }
  const std::string& emit() const { return file_.emit; }

  /// A shipped chip may have other values by now. Given the chip as loaded, this adds the recorded ones to
  /// options(), and says whether there are any, so that the source must be loaded again.
  bool restore_values(Chip chip);
  /// Throws InputError with first_difference(), if there is one.
  Build rebuild(Compilation& compilation, const Chip& chip, std::optional<Stage> dump = {}) const;

 private:
  std::string path_;
  RecordFile file_;
  WorkloadOptions options_;
  BuildOptions build_;
  bool restores_chip_ = false;
};

}  // namespace ptolab
