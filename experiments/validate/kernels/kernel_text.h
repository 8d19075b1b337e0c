// Writes .pto text with explicit addresses and flags, for kernels that come in many sizes.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "models/hardware.h"

namespace ptolab::validation {

class KernelText;

/// A constant, or a value of type index in the kernel. Arithmetic on values appends to the kernel.
struct Index {
  Index(int64_t value) : constant(value) {}
  Index(KernelText* owner, std::string value_name) : kernel(owner), name(std::move(value_name)) {}

  bool is(int64_t value) const { return !kernel && constant == value; }

  KernelText* kernel = nullptr;
  std::string name;
  int64_t constant = 0;
};

Index operator+(const Index& a, const Index& b);
Index operator-(const Index& a, const Index& b);
Index operator*(const Index& a, const Index& b);
Index operator/(const Index& a, const Index& b);
Index operator%(const Index& a, const Index& b);
Index min(const Index& a, const Index& b);

enum class Boxes : uint8_t { None, NZ, ZN, ZZ };

struct TileShape {
  Space space = Space::UB;
  Element element = Element::F16;
  int64_t rows = 1;
  int64_t cols = 1;
  Boxes boxes = Boxes::None;
};

struct Operand {
  std::string name;
  std::string type;
};

struct Tile : Operand {
  Index rows = 0;  ///< The valid shape.
  Index cols = 0;
};

struct GlobalMatrix : Operand {
  Element element = Element::F16;
};

class KernelText {
 public:
  explicit KernelText(Arch arch) : arch_(arch) {}

  Arch arch() const { return arch_; }
  /// A new argument, seen as a matrix stored by rows, or else by columns.
  GlobalMatrix matrix(Element element, int64_t rows, int64_t cols, bool by_columns = false);
  Tile tile(const TileShape& shape, int64_t address) { return tile(shape, address, shape.rows, shape.cols); }
  Tile tile(const TileShape& shape, int64_t address, const Index& valid_rows, const Index& valid_cols);
  Operand scalar(Element element, std::string_view literal);
  Operand operand(const Index& index) { return {name_of(index), "index"}; }
  /// The result of `pto.get_NAME`, such as block_idx.
  Index identity(std::string_view name);

  void loop(const Index& count, const std::function<void(const Index&)>& body);
  void if_below(const Index& a, const Index& b, const std::function<void()>& body);
  /// Makes what has been written so far, with `body`, the function of that core type, named after it.
  void section(CoreKind kind, const std::function<void()>& body);

  void load(const Tile& to, const GlobalMatrix& from, const Index& row, const Index& col,
            bool l2_bypass = false);
  void store(const Tile& from, const GlobalMatrix& to, const Index& row, const Index& col,
             std::string_view attributes = "");
  void op(std::string_view name, std::initializer_list<Operand> inputs, const Operand& output,
          std::string_view attributes = "");
  void set(Pipe from, Pipe to, int64_t id = 0) { flag("set", from, to, id); }
  void wait(Pipe from, Pipe to, int64_t id = 0) { flag("wait", from, to, id); }
  void hand_over(Pipe from, Pipe to, int64_t id = 0);
  void barrier(Pipe pipe);

  void line(std::string_view text);
  /// Appends `%new = expression`, and returns the new name.
  std::string define(std::string_view expression);
  std::string fresh_name();
  std::string name_of(const Index& index);

  std::string finish();

 private:
  void flag(std::string_view verb, Pipe from, Pipe to, int64_t id);
  void end_function(std::string_view name, std::string_view attribute);
  void block(std::string_view head, const std::function<void()>& body);
  Operand window(const GlobalMatrix& matrix, const Index& row, const Index& col, const Tile& tile);

  Arch arch_;
  std::string arguments_;
  std::set<int64_t> constants_;
  std::string body_;
  std::string functions_;
  int depth_ = 2;
  int names_ = 0;
};

}  // namespace ptolab::validation
