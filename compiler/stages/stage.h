// The stages of a compile, and how each declares and runs its passes.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "support/enum_array.h"
#include "support/work_bound.h"

namespace ptolab {

enum class Stage : uint8_t { Semantic, Contract, Tensor, Dispatch, Memory, Kernel, Target };
inline constexpr EnumNames<Stage, 7> kStageNames{
    {{"semantic", "contract", "tensor", "dispatch", "memory", "kernel", "target"}}};

struct PassInfo {
  std::string_view name;
  /// Raise it whenever the same input can give another output. A record names it as the cause.
  int version = 1;
  /// The pass may do `fixed_work` units of work, and `work_per_part` more for each part of its input.
  int64_t fixed_work = 0;
  int64_t work_per_part = 0;
};

template <class State>
struct Pass {
  PassInfo info;
  void (*run)(State&);
};

template <class State, size_t N>
std::vector<PassInfo> infos_of(const std::array<Pass<State>, N>& passes) {
  std::vector<PassInfo> infos;
  infos.reserve(N);
  for (const Pass<State>& pass : passes) infos.push_back(pass.info);
  return infos;
}

/// Runs each pass under its bound, times `work_factor`, and verifies what it leaves. A State has `parts()`,
/// the size of its IR, and `verify()`.
template <class State, size_t N>
void run_passes(const std::array<Pass<State>, N>& passes, State& state, double work_factor) {
  for (const auto& [info, run] : passes) {
    const double units =
        work_factor * (static_cast<double>(info.fixed_work) +
                       static_cast<double>(info.work_per_part) * static_cast<double>(state.parts()));
    {
      const WorkBound bound(info.name, static_cast<int64_t>(std::clamp(units, 0.0, 0x1p62)));
      run(state);
    }
    state.verify();
  }
}

}  // namespace ptolab
