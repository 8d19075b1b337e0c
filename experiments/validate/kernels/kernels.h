// Our kernels for the published measurements. Each follows its source's description of tiles, addresses and
// flags; the figures that vary between cases are settings.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "experiments/validate/kernels/manual_kernel.h"

namespace ptolab::validation {

/// Words of the form name=value.
class Settings {
 public:
  explicit Settings(std::string_view words);

  /// A whole number of at least `least`.
  int64_t number(const std::string& name, int64_t least = 1) const;
  int64_t number_or(const std::string& name, int64_t otherwise) const;
  std::string choice(const std::string& name, std::initializer_list<std::string_view> choices) const;
  /// Refuses a setting that nothing has asked for, naming those that something has.
  void require_all_used() const;

  const std::map<std::string, std::string>& all() const { return values_; }

 private:
  const std::string& text(const std::string& name) const;

  std::map<std::string, std::string> values_;
  mutable std::set<std::string> asked_;
};

/// The kernel of that name, for a launch of `blocks`.
Module generate_kernel(std::string_view name, Arch arch, int blocks, const Settings& settings);

// streaming.cpp
void add_kernel(ManualKernel& kernel, int blocks, const Settings& settings);
void copy_kernel(ManualKernel& kernel, int blocks, const Settings& settings);
void nd_to_nz_kernel(ManualKernel& kernel, int blocks, const Settings& settings);

// gemm.cpp
void gemm_kernel(ManualKernel& kernel, int blocks, const Settings& settings);

// micro.cpp
void transfer_kernel(ManualKernel& kernel, int blocks, const Settings& settings);
void cube_step_kernel(ManualKernel& kernel, int blocks, const Settings& settings);
void serial_cube_kernel(ManualKernel& kernel, int blocks, const Settings& settings);
void vector_step_kernel(ManualKernel& kernel, int blocks, const Settings& settings);
void scalar_chain_kernel(ManualKernel& kernel, int blocks, const Settings& settings);

}  // namespace ptolab::validation
