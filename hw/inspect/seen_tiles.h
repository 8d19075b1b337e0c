// What a run holds at chosen ops: its prints, the tiles that a user asks for, and the stores to an element.
#pragma once

#include "hw/inspect/op_run.h"

namespace ptolab {

/// The tile that an op writes, or else the one that it reads.
struct TileChoice {
  int line = 0;
  std::string file;  ///< The end of a C++ file's path. Empty for the kernel's own.
  int64_t iteration = 0;
  int block = 0;
  std::optional<int>
      core;  ///< Within the block: 0 for the cube core. By default the first that has the tile.
};
inline constexpr EnumNames<int, 17> kBlockCoreNames{
    {{"cube", "vector0", "vector1", "vector2", "vector3", "vector4", "vector5", "vector6", "vector7",
      "vector8", "vector9", "vector10", "vector11", "vector12", "vector13", "vector14", "vector15"}}};

/// Throws InputError unless it is as in "line:36,iteration:2,block:1,core:vector1,file:a.h".
TileChoice parse_tile_choice(std::string_view text);
inline bool names_tile(std::string_view text) { return text.starts_with("line:"); }

struct SeenTile {
  OpRun run;
  int64_t rows = 0, cols = 0;
  Tensor tensor;                ///< For a print, only the top left corner.
  std::vector<bool> unwritten;  ///< For each element: whether it comes from on-chip bytes that nothing wrote.
  /// The arguments that it was computed from, and that were made up under a seed, or not given at all.
  std::vector<std::string> made_up, missing;
  int width = 0, precision = 0;  ///< Of a print's numbers.
};

struct SeenTiles {
  std::vector<SeenTile> prints;
  int64_t omitted_prints = 0;
  std::vector<SeenTile> chosen;
};

bool has_prints(const TaskGraph& graph);

/// Keeps `most_prints` of each tprint. Throws InputError for a choice that the run does not come to.
SeenTiles see_tiles(const InspectedRun& run, const std::vector<TileChoice>& choices, int most_prints);

/// The last op that stored a byte of a parameter's tensor, if any did.
std::optional<OpRun> last_store(const InspectedRun& run, int parameter, int64_t offset);

}  // namespace ptolab
