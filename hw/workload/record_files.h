// Between a request to compile and its stage records.
#pragma once

#include "hw/workload/workload.h"

namespace ptolab {

/// The chip's name and a hash of its parameters, for the records of the stages that consult it.
RecordedOptions chip_options(const Chip& chip);

/// What `compile --record` stores at `path`. `emit` is the name of what was emitted.
void write_record_file(const std::string& path, const Workload& workload, const WorkloadOptions& options,
                       const Build& build, const std::string& emit);

struct Reproduction {
  std::unique_ptr<Workload> workload;
  Build build;
  std::string emit;
};

/// Compiles as the record file at `path` says. A `source` or a chip in `options` takes the place of the
/// recorded one; of the other options only those count that no record holds. Throws InputError, naming what
/// differs, unless every stage seals the same record again.
Reproduction reproduce(const std::string& path, const Input& source, WorkloadOptions options,
                       std::optional<Stage> dump = {});

}  // namespace ptolab
