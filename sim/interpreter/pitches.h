// The cube core's instructions take no pitch from a tile: a multiply packs its boxes to m, k and n, and a
// copy uses the capacity or the valid shape. The simulator always lays a tile out by its capacity, so this
// record of who used which pitch is what finds a reader that would take other boxes than were written.
#pragma once

#include "compiler/ir/tile_op.h"
#include "sim/executed_op.h"

namespace ptolab {

/// The boxes that one op touches in one tile. A band is a line of boxes that lie one after another.
struct Bands {
  Bands(const TileRef& tile, const Site& by);

  const Site* site;
  std::string_view source;  ///< Of the pitch, as for a Rule.
  Space space;
  bool by_column;
  /// The copy wrote, or the multiply reads, one row of numbers without boxes.
  bool is_vector = false;
  /// A multiply pads k to this, if the emitter tells it that the copy did so.
  int32_t padding = 1;
  int32_t length;    ///< Of a band, in elements and whole boxes.
  int32_t pitch;     ///< From one band to the next on the chip, in elements along a band.
  int32_t capacity;  ///< Likewise in the simulator.
  int32_t count;
  int64_t line_bytes;  ///< What one element along a band adds to it.
  int64_t begin;       ///< As the simulator lays it out.
  int64_t end;
};

class Pitches {
 public:
  /// Notes what a copy or a multiply writes. Returns what is wrong with the pitch at which it reads.
  /// `source_rows` are the valid rows of its first source.
  std::optional<std::string> follow(const TileOp& op, const ExecutedOp& executed, int32_t source_rows);
  std::optional<std::string> push(const Site& site, Arch arch, const TileType& type,
                                  const TileRef& valid) const;
  /// Of all that is noted, except which ops wrote it.
  int64_t digest() const { return static_cast<int64_t>(digest_); }

 private:
  std::optional<std::string> multiply(const TileOp& op, const ExecutedOp& executed);
  void fill(const TileOp& op, const ExecutedOp& executed);
  void write(const Bands& bands);
  /// Null if every box is read where it was written.
  const Bands* other_pitch(const Bands& read) const;

  PerSpace<std::vector<Bands>> written_;
  uint64_t digest_ = 0;
};

}  // namespace ptolab
