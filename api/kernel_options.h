// The options, and the steps, that the commands on kernels share.
#pragma once

#include "api/option.h"
#include "api/report.h"
#include "hw/workload/workload.h"

namespace ptolab::api {

/// A command uses those that its table lists.
struct KernelOptions {
  WorkloadOptions loading;
  BuildOptions build;
  std::string tuning_table;
  ArgumentSpecs arguments;
  std::string device = "sim";
  TimingOptions timing;
  bool l2_is_named = false;  ///< Otherwise --launch chooses it.
  bool no_check = false;
  ptolab::MeasureOptions measure;
};

OptionTable source_options(KernelOptions& options);
OptionTable compile_options(KernelOptions& options);
OptionTable argument_options(KernelOptions& options);
OptionTable device_options(KernelOptions& options);

/// Throws InputError if there is a -I or a -D, and none of the files is C++.
void require_cpp_among(const std::vector<Input>& files, const KernelOptions& options);

/// With what the tuning table says. If `table_is_output`, that need not exist yet.
BuildOptions build_options(const KernelOptions& options, bool table_is_output = false);
/// Builds, and warns of the tuning table's rows that have lost their kernels.
Build build_for(Compilation& compilation, const BuildOptions& chosen, const Chip& chip,
                const KernelOptions& options, Report& report);
/// Warnings go to `report`, which must outlive what is loaded.
WorkloadOptions workload_options(const KernelOptions& options, Report& report);
/// Binds the arguments, and makes up the rest if there is a seed. Call it before building.
RunRequest request_for(Workload& workload, const KernelOptions& options, Report& report);
/// What messages call the kernel or graph.
std::string owner_name(const Workload& workload);

/// The JSON keys that say what was compiled, how, and for which chip.
nlohmann::ordered_json heading(const Workload& workload, const Build& build);
/// The JSON keys `launch` and `l2`.
nlohmann::ordered_json conditions_json(const TimingOptions& timing);
/// As `file:line:1: severity: kind: message`, with the source line.
void add_findings(const Task& task, const std::vector<Finding>& findings, std::string_view severity,
                  Report& report);
/// Says which arguments were made up or left out; empty if none.
std::string assumptions(const Workload& workload, const Arguments& arguments, const KernelOptions& options);

}  // namespace ptolab::api
