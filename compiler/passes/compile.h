#pragma once

#include <memory>

#include "compiler/passes/multi_buffer.h"
#include "compiler/passes/place.h"
#include "compiler/stages/stage.h"

namespace ptolab {

enum class SyncMode : uint8_t { Keep, Barrier, Pairwise, Minimal, Ideal };
inline constexpr EnumNames<SyncMode, 5> kSyncModeNames{{{"keep", "barrier", "pairwise", "minimal", "ideal"}}};

/// By how many iterations each stage of a pipelined loop runs ahead of the next.
inline constexpr int kAutoLead = -1;
inline constexpr int kMostLead = 8;

/// What is left empty follows from `automatic` or from the file.
struct CompileOptions {
  std::optional<SyncMode> sync;
  std::optional<MemoryMode> memory;
  std::optional<int> buffers;    ///< 1 to kMostBuffers, or kAutoBuffers.
  bool automatic = false;        ///< Disregard the file's placement and synchronisation.
  std::optional<int> event_ids;  ///< Fewer flag ids than the chip allows, for experiments.
  std::optional<bool> reorder;   ///< Off unless it is set here, or `--auto` finds by simulation that it pays.
  int lead = kAutoLead;          ///< Or from 0 to kMostLead. It counts only with `reorder`.
};

struct Choices {
  SyncMode sync = SyncMode::Keep;
  MemoryMode memory = MemoryMode::Keep;
  int buffers = 1;
  bool reorder = false;
  int lead = kAutoLead;
  bool operator==(const Choices&) const = default;
};

std::string buffers_name(int buffers);
/// As in "sync=minimal memory=spread buffers=auto".
std::string to_string(const Choices& choices);

/// Whether the file has flags or events, or is stamped as our output.
bool is_synchronised(const Kernel& kernel);
bool has_addresses(const Kernel& kernel);
/// Whether the file binds addresses with `tassign`, which only automatic mode overrides.
bool has_assignments(const Kernel& kernel);

Choices resolve_choices(const Kernel& kernel, const CompileOptions& options);

struct LoopPlans;
struct WrittenCpp;

struct Compiled {
  Kernel kernel;
  Choices choices;
  std::shared_ptr<const WrittenCpp> cpp;   ///< If the kernel was read from C++.
  std::shared_ptr<const LoopPlans> loops;  ///< If reordering has anything to say of them.
};

/// Multi-buffers, places and synchronises. Under ideal synchronisation the result has no flags at all.
/// Each pass's bound on its work is multiplied by `work_factor`.
Compiled compile(Kernel kernel, const Chip& chip, const CompileOptions& options = {}, double work_factor = 1);
/// The passes of compile(), as a record lists them.
std::vector<PassInfo> target_passes();

/// Throws InputError if an address that the file gives lies beyond its memory or is misaligned.
void require_valid_addresses(const Kernel& kernel, const Chip& chip);

struct SyncSites {
  int sets = 0;
  int barriers = 0;
};
SyncSites count_sync_sites(const Kernel& kernel);

}  // namespace ptolab
