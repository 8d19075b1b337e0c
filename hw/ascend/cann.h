// Huawei's toolkit, CANN: where it is, and how its compiler makes a kernel library.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "models/hardware.h"
#include "support/error.h"

namespace ptolab {

enum class CoreMix : uint8_t { Vector, Cube, Mixed };
inline constexpr EnumNames<CoreMix, 3> kCoreMixNames{{{"vector", "cube", "mixed"}}};

struct UserSources;

struct KernelCode {
  std::string source;  ///< From emit_cpp, or else the launcher for `user`.
  CoreMix cores = CoreMix::Vector;
  bool vendor_auto = false;
  std::shared_ptr<const UserSources> user;
};

/// The compiler is there, but refused a kernel.
class KernelBuildError : public MissingError {
 public:
  using MissingError::MissingError;
};

struct Cann {
  std::string root;
  std::string bisheng;
  std::string pto_root;  ///< Its include/ holds the PTO headers.
};

/// From ASCEND_HOME_PATH or ASCEND_TOOLKIT_HOME, else the usual places. Throws MissingError, saying what is
/// not there.
Cann find_cann();

/// How a kernel library is built, but for the source and the output.
std::vector<std::string> bisheng_command(const Cann& cann, Arch arch, CoreMix cores);

/// The path of a shared library with the kernel's launcher, from the cache if it was built before.
std::string build_kernel_library(const Cann& cann, Arch arch, const KernelCode& code);

}  // namespace ptolab
