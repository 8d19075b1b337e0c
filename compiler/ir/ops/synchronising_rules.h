// Which flags, barriers and signals a core has.
#pragma once

#include <optional>
#include <string>

#include "compiler/ir/kernel.h"

namespace ptolab {

/// The rule that a flag, a barrier or a raw signal breaks on that core, if any. Nothing for other ops.
std::optional<std::string> synchronising_breach(const Op& op, CoreKind core, const Kernel& kernel);

/// Likewise for the id of a flag or of a raw signal, which must be below `ids`.
std::optional<std::string> id_breach(const Op& op, Arch arch, int64_t id, int ids);

/// How many ids a raw signal can have.
int signal_ids(bool is_intra_block);

/// A signal is a counter, which holds this many sets that no wait has consumed.
inline constexpr int kMostPendingSignals = 15;

/// The message for one set more.
std::string signal_overflow(std::string_view op, Arch arch, int id);

}  // namespace ptolab
