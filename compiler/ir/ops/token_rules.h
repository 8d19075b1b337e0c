// The rules on buffer tokens, and on the synchronising ops that no core can run.
#pragma once

#include "compiler/ir/ir.h"

namespace ptolab {

/// ptoas's further names of pipes. As an op's immediates they follow Pipe::All.
inline constexpr std::array<std::string_view, 5> kFurtherPipes{
    "PIPE_MTE4", "PIPE_MTE5", "PIPE_V2", "VIRTUAL_PIPE_MTE2_L1A", "VIRTUAL_PIPE_MTE2_L1B"};
inline constexpr int64_t kFirstFurtherPipe = static_cast<int64_t>(Pipe::All) + 1;

/// Of a Pipe or a further one, as in PIPE_MTE2.
std::string pipe_spelling(int64_t immediate);

/// For a get, a release or an Unrunnable op: why the core cannot run it, if so.
std::optional<std::string> token_breach(const Op& op, CoreKind core, Arch arch);

}  // namespace ptolab
