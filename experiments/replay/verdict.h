#pragma once

#include "experiments/replay/kernel_folder.h"
#include "sim/arguments.h"
#include "sim/finding.h"

namespace ptolab {

/// What a dry run says of a task's kernel.
struct Verdict {
  bool can_be_timed = true;  ///< If not, its instructions depend on something that the capture lacks.
  std::string note;
  std::vector<Finding> findings;
  bool worked = false;
};

/// `blocks` is 0 if the capture does not say. There are no findings without `check`.
Verdict judge(const FolderKernel& loaded, const Arguments& arguments, int blocks, bool check,
              const Limits& limits);

}  // namespace ptolab
