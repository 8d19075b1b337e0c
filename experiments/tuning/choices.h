// The combinations of synchronisation, placement, buffering and reordering that are worth trying.
#pragma once

#include "experiments/tuning/runner.h"

namespace ptolab {

/// `written` is the kernel as its file has it; null for a graph's, whose buffers are a knob.
std::vector<CompileOptions> choice_space(const Kernel* written, const CompileOptions& fixed);

/// Of C++ it starts with the source as written, unless a choice is fixed.
std::vector<CompileOptions> choice_space(const KernelSource& source, const CompileOptions& fixed);

using ChoiceSpaceOf = std::function<std::vector<CompileOptions>(const Candidate&)>;

/// Tries all choices on the fastest schedule, and those that gain there on the runners-up; or, if
/// `on_every_schedule`, all on all. Appends the attempts that give a new kernel.
void vary_choices(std::vector<Attempt>& attempts, const ChoiceSpaceOf& space_of, CandidateRunner& runner,
                  bool check, bool on_every_schedule);

}  // namespace ptolab
