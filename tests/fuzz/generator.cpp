#include "tests/fuzz/generator.h"

#include <fmt/core.h>

#include <array>

#include "tests/fuzz/choice_writer.h"

namespace ptolab::testing {
namespace {

constexpr int kTiles = 5;
constexpr int kTileBytes = 2048;
constexpr size_t kDeepest = 4;

class Generator : ChoiceWriter {
 public:
  explicit Generator(const std::vector<uint16_t>& choices)
      : ChoiceWriter(choices), cube_(pick(3) == 2), placed_(pick(2) == 1) {}

  std::string run() {
    if (cube_)
      declare_cube_tiles();
    else
      declare_vector_tiles();
    while (has_choices()) statement();
    return text();
  }

  /// Dependences between the sides of a branch get their flags ahead of it, many at one place.
  std::string run_branch_in_loop() {
    constexpr int kFewTiles = 3;
    const auto some_ops = [&](int count) {
      for (; count > 0; --count) {
        const int kind = pick(4), a = pick(kFewTiles), b = pick(kFewTiles), c = pick(kFewTiles);
        if (kind == 0) line("load a{} {} {}", a, b == 0 ? "out" : "in", 8 * c);
        if (kind == 1) line("store a{} out {}", a, 8 * c);
        if (kind == 2) line("tsub a{} a{} a{}", a, b, c);
        if (kind == 3)
          line("%{0} = pto.tgetval ins(%a{1}, %c0 : !t, index) outs : f32\ntadds a{2} a{3} {0}", fresh(), a,
               b, c);
      }
    };
    for (int i = 0; i < kFewTiles; ++i) line("tile a{0} {1} t\nload a{0} in {2}", i, address(i), 8 * i);
    line("for i 0 n {{");
    indices_.emplace_back("i");
    line("if {} {{", condition());
    some_ops(1 + pick(3));
    line("}} else {{");
    some_ops(1 + pick(3));
    line("}}");
    some_ops(pick(3));
    line("}}\nstore a0 spare 0");
    return text();
  }

 private:
  std::string address(int slot) const { return placed_ ? std::to_string(slot * kTileBytes) : ""; }

  void declare_vector_tiles() {
    for (int i = 0; i < kTiles; ++i) line("tile a{0} {1} t\nload a{0} in {2}", i, address(i), 8 * i);
    line("tile scratch {} t\ntile column {} column\ntrowsum column a0 scratch", address(kTiles),
         address(kTiles + 1));
    line("tile open {} open\nload open in 0", address(kTiles + 2));
    line("%slots = pto.alloc_multi_tile {} : !pto.multi_tile_buf<!t, count=3>",
         placed_ ? "addr = %at32768" : "");
    for (int i = 0; i < 3; ++i)
      line(
          "%s{0} = pto.multi_tile_get %slots[%c{0}] : !pto.multi_tile_buf<!t, count=3> -> !t\nload s{0} in 8",
          i);
  }

  void declare_cube_tiles() {
    for (int i = 0; i < kTiles; ++i) line("tile mat{0} {1} mat\nload mat{0} in {2}", i, address(i), 16 * i);
    for (int i = 0; i < kTiles; ++i) {
      line("tile left{0} {1} left\ntile right{0} {1} right\ntile acc{0} {1} acc", i, address(i));
      line("tmov left{0} mat{0}\ntmov right{0} mat0\ntmatmul acc{0} left{0} right{0}", i);
    }
  }

  /// A loop index or an argument: from 0 to 5.
  std::string small_value() {
    const size_t choice = pick(indices_.size() * 2 + 2);
    return choice < 2 ? (choice == 0 ? "n" : "m") : indices_[choice / 2 - 1];
  }

  std::string binary(std::string_view op, const std::string& left, int right) {
    const std::string result = fresh();
    line("%{} = arith.{} %{}, %c{} : index", result, op, left, right);
    return result;
  }

  /// A GM row, fixed or moving with a loop, so that windows meet sometimes and sometimes not.
  std::string row() {
    const int offset = 4 * pick(6);
    if (pick(2) == 0) return std::to_string(offset);
    const std::string index = small_value();
    const std::string scaled = binary("muli", index, 4 << pick(3));
    return binary("addi", scaled, offset);
  }

  std::string pointer(bool writes) { return std::array{"out", "spare", "in"}[pick(writes ? 2 : 3)]; }

  /// One of the standing tiles. In a file with addresses it may go by a new name, as PyPTO has it.
  std::string tile(const std::string& stem, const std::string& type) {
    const int index = pick(kTiles);
    if (!placed_ || pick(2) == 0) return stem + std::to_string(index);
    const std::string name = fresh();
    line("tile {} {} {}", name, address(index), type);
    return name;
  }

  std::string vector_tile() {
    if (pick(8) != 7) return tile("a", "t");
    const std::string index = small_value();
    const std::string shifted = binary("addi", index, pick(2));
    const std::string slot = binary("remsi", shifted, 2 + pick(2));
    const std::string name = fresh();
    line("%{} = pto.multi_tile_get %slots[%{}] : !pto.multi_tile_buf<!t, count=3> -> !t", name, slot);
    return name;
  }

  std::string part_of(const std::string& tile, int kind) {
    const std::string name = fresh();
    if (kind == 0)
      line("sub {} {} {} 0 top", name, tile, 4 * pick(2));
    else if (kind == 1)
      line("sub {} {} 0 {} side", name, tile, 32 * pick(2));
    else
      line("sub {} {} {} 0 row", name, tile, small_value());
    return name;
  }

  void transfer(std::string_view verb, const std::string& tile) {
    const std::string at = row();
    line("{} {} {} {}", verb, tile, pointer(verb != "load"), at);
  }

  void scalar_in_global_memory() {
    const std::string value = fresh();
    const std::string from = binary("muli", small_value(), 256);
    constexpr std::string_view kCleanCache = "pto.cmo.cacheinvalid all #pto.address_space<gm>";
    line("{}\n%{} = pto.load_scalar %{}[%{}] : !pto.ptr<f32> -> f32", kCleanCache, value, pointer(false),
         from);
    // No tile is stored to `in`, and the two kinds of store may not share a line.
    if (pick(2) == 1) line("pto.store_scalar %{}, %in[%c256] : !pto.ptr<f32>, f32\n{}", value, kCleanCache);
  }

  void vector_op() {
    const int kind = pick(16);
    const std::string a = vector_tile();
    const std::string b = vector_tile();
    const std::string v = fresh();
    switch (kind) {
      case 0:
      case 1: return transfer("load", a);
      case 2:
      case 3: return transfer("store", a);
      case 4: return line("tmuls {} {} half", a, b);
      case 5: return line("tsub {} {} {}", a, b, vector_tile());
      case 6: return transfer("load", part_of(a, pick(3)));
      case 7: return transfer("store", part_of(a, pick(3)));
      case 8: {
        const int shape = pick(3);
        const std::string from = part_of(b, shape);
        return line("tneg {} {}", part_of(a, shape), from);
      }
      case 9: return line("trowmax column {} scratch", a);
      case 10: return line("trowexpandsub {} {} column", a, b);
      case 11:
        return line("%{0} = pto.tgetval ins(%{1}, %c64 : !t, index) outs : f32\ntsetval {2} {3} {0}", v, a, b,
                    small_value());
      case 12: return transfer("atomic", a);
      case 13: return scalar_in_global_memory();
      case 14:
        line("pto.set_validshape %open, %{}, %c64 : !open", small_value());
        return pick(2) == 0 ? line("textract open {} 0 0", a)
                            : transfer(pick(2) == 0 ? "store" : "load", "open");
      default:
        // A temporary, which several of these share in a file with addresses.
        line("tile {} {} t", v, address(kTiles + 3 + pick(2)));
        transfer("load", v);
        line("tadd {0} {0} {1}", v, a);
        return transfer("store", v);
    }
  }

  void cube_op() {
    const int kind = pick(9);
    if (kind < 2) return transfer("load", tile("mat", "mat"));
    if (kind == 2) return transfer("store", tile("acc", "acc"));
    if (kind == 3) return scalar_in_global_memory();
    if (kind < 6) {
      const std::string side = kind == 4 ? "left" : "right";
      const std::string from = tile("mat", "mat");
      return line("tmov {} {}", tile(side, side), from);
    }
    const std::string sum = tile("acc", "acc");
    const std::string left = tile("left", "left");
    const std::string right = tile("right", "right");
    if (kind == 6) return line("tmatmul {} {} {}", sum, left, right);
    if (kind == 7) return line("tmatmul.acc {0} {0} {1} {2}", sum, left, right);
    line(
        "if {0} {{\ntmov {2} mat0\ntmatmul {1} {2} {3}\n}} else {{\ntmov {2} mat1\ntmatmul.acc {1} {1} {2} "
        "{3}\n}}",
        condition(), sum, left, right);
  }

  std::string condition() {
    const std::string index = small_value();
    const std::string value = pick(2) == 0 ? index : binary("remsi", index, 2);
    const std::string name = fresh();
    const std::string_view predicate = pick(2) == 0 ? "eq" : "sgt";
    line("%{} = arith.cmpi {}, %{}, %c{} : index", name, predicate, value, pick(2));
    return name;
  }

  void block() {
    ++depth_;
    for (int count = 1 + pick(5); count > 0; --count) statement();
    --depth_;
  }

  void statement() {
    const int kind = depth_ < kDeepest ? pick(8) : 0;
    if (kind < 6) return cube_ ? cube_op() : vector_op();
    if (kind == 6) {
      const std::string index = fresh();
      const std::string end = pick(2) == 0 ? small_value() : std::to_string(pick(6));
      const int first = pick(3) / 2;
      line("for {} {} {} {} {{", index, first, end, 1 + pick(4) / 3);
      indices_.push_back(index);
      block();
      indices_.pop_back();
    } else {
      line("if {} {{", condition());
      block();
      if (pick(2) == 1) {
        line("}} else {{");
        block();
      }
    }
    line("}}");
  }

  bool cube_;
  bool placed_;
  size_t depth_ = 0;
  std::vector<std::string> indices_;
};

}  // namespace

std::string generate_body(const std::vector<uint16_t>& choices) { return Generator(choices).run(); }

std::string generate_branch_in_loop(const std::vector<uint16_t>& choices) {
  return Generator(choices).run_branch_in_loop();
}

}  // namespace ptolab::testing
