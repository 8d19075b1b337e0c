#pragma once

#include "cli/command.h"
#include "hw/workload/workload.h"

namespace ptolab {

/// The options and output that the commands on kernels share.
class KernelCommand : public Command {
 protected:
  using Command::Command;

  void add_source_options();
  void add_compile_options();
  void add_argument_options();
  void add_device_options();

  CompileOptions compile_options() const;
  /// If `table_is_output`, the tuning table need not exist yet.
  BuildOptions build_options(bool table_is_output = false) const;
  WorkloadOptions workload_options() const;
  std::unique_ptr<Workload> load(const std::string& path) const;
  /// Binds the arguments, and makes up the rest if there is a seed. Call it before building.
  RunRequest request_for(Workload& workload) const;
  RunRequest unseeded_request(Arguments arguments) const;
  /// What messages call the kernel or graph.
  static std::string owner_name(const Workload& workload);

  /// The JSON keys that say what was compiled, how, and for which chip.
  static nlohmann::ordered_json heading(const Workload& workload, const Build& build);
  static nlohmann::ordered_json json_of(const Choices& choices);
  /// On standard error, as `file:line:1: severity: kind: message` with the source line.
  static void print_findings(const Task& task, const std::vector<Finding>& findings,
                             std::string_view severity);
  /// Says which arguments were made up or left out; empty if none.
  std::string assumptions(const Workload& workload, const Arguments& arguments) const;

  SourceOptions source_options_;
  std::string device_ = "sim";
  std::string model_ = "detailed";
  ArgumentSpecs argument_specs_;
  std::optional<int> blocks_;
  bool no_check_ = false;
  std::string tuning_table_;

 private:
  std::string sync_;
  std::string memory_;
  std::string buffers_;
  bool automatic_ = false;
  std::optional<int> event_ids_;
  std::vector<std::string> dimensions_;
  std::vector<std::string> settings_;
  bool greedy_ = false;
  std::string cache_;
  std::optional<double> work_factor_;
  std::string l2_ = "cold";
  MeasureOptions measure_;
  std::optional<double> kernel_timeout_s_;
};

}  // namespace ptolab
