// A builder of kernels that have their own addresses and flags.
#pragma once

#include "compiler/ir/builder.h"

namespace ptolab::validation {

enum class Boxes : uint8_t { None, NZ, ZN, ZZ };

struct TileShape {
  Space space = Space::UB;
  Element element = Element::F16;
  int64_t rows = 1;
  int64_t cols = 1;
  Boxes boxes = Boxes::None;
};

struct Tile : Operand {
  Index rows;  ///< The valid shape.
  Index cols;
};

// The scalar unit takes time to divide by a size, even if that is 1.
inline Index quotient(const Index& a, int64_t size) { return arithmetic("arith.divsi", a, size); }
inline Index modulo(const Index& a, int64_t size) { return arithmetic("arith.remsi", a, size); }

/// Scalar ops take time, so each belongs where the published kernel has it.
class ManualKernel : public Builder {
 public:
  explicit ManualKernel(Arch arch) : Builder(arch, Author::User) {}

  /// A new argument, seen as a matrix stored by rows, or else by columns.
  Operand matrix(Element element, int64_t rows, int64_t cols, bool by_columns = false);
  Operand pointer(Element element, int64_t count);
  const std::vector<int64_t>& argument_bytes() const { return argument_bytes_; }
  Tile tile(const TileShape& shape, int64_t address) { return tile(shape, address, shape.rows, shape.cols); }
  Tile tile(const TileShape& shape, int64_t address, const Index& valid_rows, const Index& valid_cols);
  Operand real(double value) { return constant(Element::F32, as_word(value)); }

  void repeat(const Index& count, const std::function<void(const Index&)>& body) {
    loop("i", 0, count, 1, body);
  }
  void load(const Tile& to, const Operand& from, const Index& row, const Index& col, bool l2_bypass = false);
  void store(const Tile& from, const Operand& to, const Index& row, const Index& col,
             const NamedAttributes& attributes = {});
  void hand_over(Pipe from, Pipe to, int id = 0);
  /// A barrier, but for V on A5, which needs none.
  void drain(Pipe pipe);

  /// With sections, it has a function for each core type, named after that.
  Module module(std::string name = "kernel");

 private:
  std::vector<int64_t> argument_bytes_;
};

}  // namespace ptolab::validation
