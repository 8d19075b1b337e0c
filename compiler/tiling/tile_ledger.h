// What a vector kernel allocates and does, noted once while it is written, so that it can be priced for any
// tile.
#pragma once

#include "compiler/graph/dispatch_ir.h"
#include "models/estimate/loop_estimate.h"

namespace ptolab::graphs {

/// A length in terms of the kernel's tile.
enum class Side : uint8_t { One, Rows, Cols };

struct TileSize {
  int64_t rows = 1;
  int64_t cols = 1;

  int64_t of(Side side) const { return side == Side::Rows ? rows : side == Side::Cols ? cols : 1; }
  auto operator<=>(const TileSize&) const = default;
};

/// The shape of a tile in UB. What has one value for each row is kept as a line, on which ops can work.
struct SymbolicShape {
  Side rows = Side::One;
  Side cols = Side::One;

  bool has(Side side) const { return rows == side || cols == side; }
  bool operator==(const SymbolicShape&) const = default;
};
inline constexpr SymbolicShape kWhole{Side::Rows, Side::Cols};
inline constexpr SymbolicShape kPerRow{Side::One, Side::Rows};
inline constexpr SymbolicShape kPerCol{Side::One, Side::Cols};
inline constexpr SymbolicShape kSingle{};

struct TileForm {
  SymbolicShape shape;
  Element element = Element::F32;
  bool is_mask = false;    ///< It has a bit for each column.
  int64_t alignment = 32;  ///< Of its rows, in bytes.

  int folds = 0;                    ///< It has the left half of the shape's columns, so many times over.
  int64_t row_multiple = 1;         ///< It has room for a multiple of this many rows.
  bool has_room_for_bytes = false;  ///< A mask as wide as if it had a byte for each column.
  int row_folds = 0;                ///< As `folds`, for the upper half of the rows.
  int64_t widening = 1;             ///< It has this many columns for each of the shape's,
  int64_t fixed_cols = 0;           ///< or else this many, whatever the tile.
  bool is_flat = false;             ///< Its rows are seen as one.

  int64_t rows(TileSize size) const;
  int64_t cols(TileSize size) const;
  int64_t capacity_rows(TileSize size) const;
  int64_t capacity_cols(TileSize size) const;
  bool operator==(const TileForm&) const = default;
};

/// How often an op runs: once on each core, once for each piece of work, or in each step of a sweep.
enum class Repeat : uint8_t { Once, EachItem, EachStep };

class TileLedger {
 public:
  struct Entry {
    const OpDef* op = nullptr;       ///< None for a scalar read of a scattered place in GM.
    std::vector<TileForm> operands;  ///< The tiles that it takes, then the one that it gives.
    Extent pitch;                    ///< Between rows in GM.
    Repeat repeat = Repeat::Once;
    SymbolicShape times;  ///< It runs once for each element of this.
    int count = 1;
  };

  int note_tile(const TileForm& form);
  /// `overwritable` if the op may put its result on that tile.
  void note_use(int tile, Pipe pipe, bool overwritable);
  void note_op(const Entry& entry);
  /// As `note_op`, for what touches no tile.
  void note_cost(const Entry& entry);
  void enter_loop();
  void leave_loop();
  /// Later ops are not expected to run: their tiles need room, but they cost no time.
  void leave_the_rest_unpriced() { prices_ops_ = false; }

  /// The most UB that is in use at once, if tiles that two pipes use have `buffers` slots. Nothing if a tile
  /// is larger than an instruction can move. One slot is shared with other tiles, unless it is kept `apart`.
  std::optional<int64_t> peak_bytes(TileSize size, int64_t buffers, const Chip& chip,
                                    bool apart = false) const;
  /// The largest share of a loop's ops during which one of the tiles that `pipe` moves is in use.
  double held_share(Pipe pipe) const;
  std::vector<CountedWork> work(Repeat repeat, TileSize size, const Chip& chip,
                                const DimensionValues& hints) const;

 private:
  struct LiveRange {
    TileForm form;
    int loop = -1;
    int first = 0;
    int last = 0;
    int outlived_loop = -1;  ///< The last loop that uses it but does not hold its allocation.
    unsigned pipes = 0;
  };
  struct Loop {
    int begin = 0;
    int end = 0;
  };

  std::vector<LiveRange> tiles_;
  std::vector<Entry> entries_;
  std::vector<TileForm> narrow_transposes_;  ///< Their sources and results.
  std::vector<Loop> loops_;
  std::vector<int> open_;
  int clock_ = 0;
  bool prices_ops_ = true;
  bool uses_hidden_scratch_ = false;
};

}  // namespace ptolab::graphs
