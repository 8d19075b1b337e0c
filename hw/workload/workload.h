// What every command starts from: a kernel in .pto or C++, or an ONNX graph, to be joined with its arguments.
#pragma once

#include "compiler/driver/compilation.h"
#include "hw/device/device.h"
#include "hw/workload/binding.h"

namespace ptolab {

class Workload {
 public:
  virtual ~Workload() = default;

  virtual const std::string& path() const = 0;
  virtual const Chip& chip() const = 0;
  /// The kernel as written, if the file is .pto or C++; else null.
  virtual const KernelSource* kernel_source() const = 0;
  /// What a user can name. For a graph: its inputs, outputs and symbols, then the inputs that have a default,
  /// as constants. If it needs its arguments' sizes to compile, only a build has the outputs' shapes.
  virtual const std::vector<GraphParameter>& parameters() const = 0;

  /// Checks `given` (one for each of parameters()) against the shapes, derives the dimensions from the
  /// tensors, and makes up the rest if there is a seed.
  virtual Arguments complete(const RunRequest& given, std::optional<uint64_t> seed) const = 0;

  /// For the dimensions and the replaced defaults in `arguments`, which are complete; its builds lead with
  /// parameters(). Without arguments, they have no place for defaults and tied symbols. Throws InputError for
  /// a graph that needs a size that it was not given.
  virtual std::unique_ptr<Compilation> compilation(const Arguments& arguments = {}) const = 0;
};

/// By the file's ending: .onnx, .onnxtxt, one of C++, or anything else as .pto.
std::unique_ptr<Workload> load_workload(const Input& file, const WorkloadOptions& options = {});
/// One for each kernel of a .pto file, unless the options name an entry.
std::vector<std::unique_ptr<Workload>> load_workloads(const Input& file, WorkloadOptions options);
std::unique_ptr<Workload> make_workload(KernelSource source, const WorkloadOptions& options = {});

struct Reproduction {
  std::unique_ptr<Workload> workload;
  Build build;
  std::string emit;
  /// Without the values that were restored for the build. The output carries this one, as it did then.
  Chip named_chip;
};

/// Compiles as the record file at `path` says (see RecordedCompile). A `source` takes the place of the
/// recorded one.
Reproduction reproduce(const std::string& path, const Input& source, WorkloadOptions options,
                       std::optional<Stage> dump = {});

}  // namespace ptolab
