// Launching a user's own C++ on a card.
#pragma once

#include "compiler/passes/task_graph.h"
#include "hw/ascend/launch_plan.h"

namespace ptolab {

/// A PackedLauncher. A user's file may define `call_kernel_packed` itself, as C++ that we emitted does.
inline constexpr const char* kSourceLauncherName = "ptolab_launch_source";

/// The bytes of GM whose address the launcher takes as one more word; 0 if it takes none.
int64_t launcher_bytes(const Task& task);

/// As plan_launch, with the user's files and a launcher for their entry.
PlanLaunch source_launch(const Task& task, CoreMix cores, std::string_view variant);

}  // namespace ptolab
