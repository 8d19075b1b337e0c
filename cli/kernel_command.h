#pragma once

#include "cli/command.h"
#include "hw/binding.h"
#include "hw/device.h"
#include "hw/kernel_source.h"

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
  /// Binds the arguments, and makes up the rest if there is a seed.
  RunRequest request_for(const KernelSource& source) const;

  /// The JSON keys that say what was compiled, how, and for which chip.
  static nlohmann::ordered_json heading(const KernelSource& source, const Choices& choices);
  static nlohmann::ordered_json json_of(const Choices& choices);
  /// On standard error, as `file:line:1: severity: kind: message` with the source line.
  static void print_findings(const KernelSource& source, const std::vector<Finding>& findings,
                             std::string_view severity);
  /// Says which values stood in for the scalars that were not given; empty if none did.
  std::string assumptions(const Kernel& kernel, const Arguments& arguments) const;
  static void warn_of_empty_run();

  SourceOptions source_options_;
  std::string device_ = "sim";
  std::string model_ = "detailed";
  ArgumentSpecs argument_specs_;

 private:
  std::string sync_;
  std::string memory_;
  std::string buffers_;
  bool automatic_ = false;
  std::optional<int> event_ids_;
  int blocks_ = 1;
  bool no_check_ = false;
  std::string l2_ = "cold";
};

}  // namespace ptolab
