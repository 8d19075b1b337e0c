// The words of an outside generator's command, and the files that they name.
#pragma once

#include "compiler/stages/knob.h"

namespace ptolab {

/// The command for one point; see command_generator. The files that it names are claimed as inputs.
std::vector<std::string> command_for(const std::vector<std::string>& words, const KnobSettings& settings);

/// Claims as inputs the files that the command names at any point, so that an output which would replace one
/// is refused before the search. Throws FileConflict.
void claim_command_files(const std::vector<std::string>& words, const std::vector<Knob>& parameters);

}  // namespace ptolab
