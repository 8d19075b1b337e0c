// The distinct bytes of GM that a run touches.
#pragma once

#include <map>
#include <unordered_map>

#include "models/interfaces.h"

namespace ptolab {

/// A set of addresses, folded into rows of one pitch, so that a tile of a matrix is one rectangle and adding
/// it costs the same at any size.
class FoldedBytes {
 public:
  /// Returns how many of the bytes are new.
  int64_t add(const Region& region);
  /// The runs of bytes that it stores.
  int64_t pieces() const { return pieces_; }

 private:
  using Runs = std::map<int64_t, int64_t>;  ///< From the first column to the one past the last.
  using Bands = std::map<int64_t, Runs>;    ///< By first row. A band reaches to the next.

  void fold(int64_t pitch);
  int64_t add_run(int64_t begin, int64_t length);
  int64_t add_rectangle(int64_t row, int64_t rows, int64_t column, int64_t columns);
  int64_t add_columns(Runs& runs, int64_t begin, int64_t end);
  Bands::iterator split_at(int64_t row);

  int64_t pitch_ = 0;  ///< That of the first strided region. Until then, all is one row.
  Bands bands_{{0, {}}};
  int64_t pieces_ = 0;
};

/// Takes transfers in an order in which a load follows the stores whose data it gets.
class DistinctBytes {
 public:
  void add(const Transfer& transfer);

  /// Those that were loaded before the run had stored them.
  double read_bytes() const { return read_bytes_; }
  /// Without workspace: the buffers that were stored to first, and loaded from later.
  double written_bytes() const;

 private:
  struct Buffer {
    bool is_input = false;  ///< It was loaded from first.
    bool is_workspace = false;
    FoldedBytes touched;
    FoldedBytes written;  ///< Of an input.
    double written_bytes = 0;
  };

  std::unordered_map<int32_t, Buffer> buffers_;
  double read_bytes_ = 0;
  int64_t pieces_ = 0;
};

}  // namespace ptolab
