#pragma once

#include "models/chip.h"
#include "sim/executed_op.h"
#include "sim/memory/global_memory.h"
#include "sim/memory/matrix.h"

namespace ptolab {

/// The on-chip bytes of one core. Each starts as `stale_byte`.
class CoreMemory {
 public:
  CoreMemory(const Chip& chip, uint8_t stale_byte) : chip_(chip), stale_byte_(stale_byte) {}

  char* space(Space which) {
    if (spaces_[which].empty()) spaces_[which].resize(chip_.capacity[which], static_cast<char>(stale_byte_));
    return spaces_[which].data();
  }

  /// `T` is float for a tile of a float type, and int64_t otherwise.
  template <class T>
  Matrix<T> read(const TileRef& tile) {
    Matrix<T> matrix(tile.rows, tile.cols);
    gather_tile(space(tile.space), tile, staging(tile));
    decode_all(tile.element, staging(tile), std::span(matrix.values));
    return matrix;
  }

  template <class T>
  void write(const TileRef& tile, const Matrix<T>& matrix) {
    encode_all(tile.element, std::span(matrix.values), staging(tile));
    scatter_tile(space(tile.space), tile, staging(tile));
  }

  /// Room for a dense copy of the tile, valid until the next call.
  char* staging(const TileRef& tile) {
    const size_t bytes = static_cast<size_t>(tile.rows) * tile.cols * size_of(tile.element);
    if (staging_.size() < bytes) staging_.resize(bytes);
    return staging_.data();
  }

 private:
  const Chip& chip_;
  uint8_t stale_byte_;
  PerSpace<std::vector<char>> spaces_;
  std::vector<char> staging_;
};

/// One executed op, with the memories that it works on.
struct Evaluation {
  const ExecutedOp& op;
  CoreMemory& memory;
  CoreMemory& target;  ///< Holds the destination.
  GlobalMemory& global;
  bool stray_index = false;  ///< An index lay outside its table, and gave 0.
};

/// Carries out a load, store or copy.
void move_values(Evaluation& evaluation);

using ValueFunction = void (*)(Evaluation&);
/// For any op that runs on a pipe. Null if it changes no tile and no byte of GM.
ValueFunction value_function_of(const OpDef& def);

}  // namespace ptolab
