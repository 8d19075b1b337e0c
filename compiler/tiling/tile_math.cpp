#include "compiler/tiling/tile_math.h"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/tiling/tile_words.h"

namespace ptolab::graphs {
namespace {

using Element::BF16, Element::F16, Element::F32, Element::I8, Element::I16, Element::I32, Element::I64,
    Element::U8, Element::U16, Element::U32;
using enum MapOp;

SymbolicShape shape_of(const std::vector<Tile>& tiles) {
  SymbolicShape shape;
  for (const Tile& tile : tiles) shape = join(shape, tile.shape());
  return shape;
}

bool is_byte(Element element) { return size_of(element) == 1; }

/// One element's worth of `op` on integers, whose operands are signless already.
Operand scalar_formula(TaskBuilder& out, MapOp op, Element from, Element to, const Operands& x) {
  const bool is_signed = !is_unsigned(from);
  const auto by_sign = [&](const Operand& a, const Operand& b) {
    return arithmetic(fmt::format("arith.{}{}i", kMapOpNames[op], is_signed ? 's' : 'u'), a, b);
  };
  const Operand zero = out.constant(signless(from), 0);
  switch (op) {
    case Cast:
      if (size_of(from) == size_of(to)) return x[0];
      return out.cast(size_of(to) < size_of(from) ? "arith.trunci"
                      : is_signed                 ? "arith.extsi"
                                                  : "arith.extui",
                      x[0], signless(to));
    case Neg: return zero - x[0];
    case Abs: return is_signed ? larger(x[0], zero - x[0]) : x[0];
    case Add: return x[0] + x[1];
    case Sub: return x[0] - x[1];
    case Mul: return x[0] * x[1];
    case Max:
    case Min: return by_sign(x[0], x[1]);
    case Div:
    case Rem: {
      // As in NumPy, a divisor of 0 gives 0.
      const Operand by_zero = out.compare(Predicate::Eq, x[1], zero);
      const Operand divisor = out.select(by_zero, out.constant(signless(from), 1), x[1]);
      return out.select(by_zero, zero, by_sign(x[0], divisor));
    }
    default: {
      const Predicate less = is_signed ? Predicate::Slt : Predicate::Ult;
      const Predicate at_most = is_signed ? Predicate::Sle : Predicate::Ule;
      const Predicate test = op == IfEqual ? Predicate::Eq : op == IfLess ? less : at_most;
      return out.select(out.compare(test, x[0], x[1]), x[2], x[3]);
    }
  }
}

class Arithmetician {
 public:
  explicit Arithmetician(VectorWriter& writer) : writer_(writer) {}

  Tile run(MapOp op, Element result, const std::vector<Tile>& x) {
    const Element element = x[0].element();
    const bool rounds = op == Floor || op == Ceil || op == Round;
    if (op == Copy) return x[0];
    if (op == Cast) return cast(x[0], result);
    if (arity_of(op) == 4) return choose(op, x);
    if (element == BF16 || (element == F16 && rounds)) return cast(run(op, F32, all_as(x, F32)), element);
    if (is_byte(element) && op != Rem && op != Div)
      return cast(wrapped(run(op, F32, all_as(x, F32)), op, element), element);
    if (size_of(element) == 8 && shape_of(x) != kSingle && op != Mul && op != Div && op != Rem)
      return by_words(op, x);
    if (!is_float(element) && ((element != I16 && element != I32) || op == Div || op == Rem))
      return on_scalar_unit(op, result, x);
    if (rounds) return converted(x[0], F32, op == Floor ? "FLOOR" : op == Ceil ? "CEIL" : "RINT");
    if (op == Abs && !is_float(element)) return binary(Max, x[0], run(Neg, element, x));
    if (x.size() == 2) return binary(op, x[0], x[1]);
    return writer_.make(x[0].form, vector_op_name(op), {in_tile(x[0])});
  }

 private:
  Tile in_tile(const Tile& x) { return writer_.expanded(x, x.shape()); }

  std::vector<Tile> all_as(std::vector<Tile> tiles, Element element) {
    for (Tile& tile : tiles) tile = cast(tile, element);
    return tiles;
  }

  Tile with_number(MapOp op, const Tile& x, double number) {
    return binary(op, x, writer_.number(x.element(), number));
  }

  /// Whole numbers in f32, taken modulo 256 into the range of a byte.
  Tile wrapped(const Tile& x, MapOp op, Element byte) {
    if (op == Max || op == Min) return x;
    const Tile turns = with_number(Mul, byte == I8 ? with_number(Add, x, 128) : x, 1.0 / 256);
    return binary(Sub, x, with_number(Mul, converted(turns, F32, "FLOOR"), 256));
  }

  Tile by_words(MapOp op, const std::vector<Tile>& x) {
    const Element element = x[0].element();
    if (op == Neg) return by_words(Sub, {writer_.number(element, 0), x[0]});
    if (op == Abs) return is_unsigned(element) ? x[0] : by_words(Max, {x[0], by_words(Neg, x)});
    const SymbolicShape shape = shape_of(x);
    const Tile a = writer_.expanded(x[0], shape);
    const Tile b = writer_.expanded(x[1], shape);
    if (op == Add || op == Sub) return WordMath(writer_, shape).sum(a, b, op == Sub);
    return choose(IfLess, {a, b, op == Max ? b : a, op == Max ? a : b});
  }

  Tile on_scalar_unit(MapOp op, Element result, const std::vector<Tile>& operands) {
    return writer_.by_element({shape_of(operands), result}, [&](const Spot& spot) {
      TaskBuilder& out = writer_.out;
      Operands x;
      x.reserve(operands.size());
      for (const Tile& tile : operands)
        x.push_back(out.resigned(writer_.element_at(tile, spot), signless(tile.element())));
      return out.resigned(scalar_formula(out, op, operands[0].element(), result, x), result);
    });
  }

  Tile binary(MapOp op, Tile a, Tile b) {
    const TileForm form{join(a.shape(), b.shape()), a.element()};
    const auto fills = [&](const Tile& x) { return !x.is_scalar() && x.shape() == form.shape; };
    if (!fills(a) && fills(b)) {
      if (op == Div && a.shape() == kSingle)
        return writer_.make(form, "pto.tdivs", {writer_.as_scalar(a), b});
      if (op == Sub) return binary(Add, run(Neg, form.element, {b}), a);
      if (op != Div) std::swap(a, b);
    }
    a = writer_.expanded(a, form.shape);
    if (fills(b)) return writer_.make(form, vector_op_name(op), {a, b});
    if (b.shape() == kSingle) return writer_.make(form, vector_op_name(op) + "s", {a, writer_.as_scalar(b)});
    if (b.shape() == kPerCol) return writer_.with_each_row(form, kMapOpNames[op], a, b);
    return writer_.make(form, fmt::format("pto.trowexpand{}", kMapOpNames[op]), {a, writer_.as_column(b)});
  }

  Tile compare(const Tile& a, const Tile& b, const NamedAttributes& mode) {
    TileForm bits{a.shape(), U8, true};
    if (writer_.out.arch() == Arch::A2A3) return writer_.make(bits, "pto.tcmp", {a, b}, mode);
    // On A5 ptoas wants one capacity for all three, and a row of the mask is a multiple of 32 bytes.
    bits.has_room_for_bytes = true;
    const TileForm wide{a.shape(), a.element(), false, bits.alignment * size_of(a.element())};
    return writer_.make(bits, "pto.tcmp",
                        {writer_.make(wide, "pto.tmax", {a, a}), writer_.make(wide, "pto.tmax", {b, b})},
                        mode);
  }

  Tile choose(MapOp op, std::vector<Tile> x) {
    const Element compared = x[0].element();
    const Element result = x[2].element();
    const SymbolicShape shape = shape_of(x);
    const bool has_words = size_of(result) == 8 || size_of(compared) == 8;
    if ((has_words && shape == kSingle) || compared == U16 || compared == U32)
      return on_scalar_unit(op, result, x);
    if (size_of(compared) == 8) {
      const auto [a, b] = WordMath(writer_, shape).in_same_order(x[0], x[1]);
      return choose(op, {a, b, x[2], x[3]});
    }
    if (has_words)
      return WordMath(writer_, shape)
          .chosen(choose(op, {x[0], x[1], writer_.number(I32, -1), writer_.number(I32, 0)}), x[2], x[3]);
    const Element wide = is_byte(compared) ? F16 : compared == BF16 || compared == I16 ? F32 : compared;
    Tile a = cast(x[0], wide);
    Tile b = cast(x[1], wide);
    if (wide == I32 && op != IfEqual) {
      // A2/A3 compare integers only for equality: a <= b if b is the larger, and a < b unless a is.
      const Tile larger = binary(Max, a, b);
      b = op == IfLess ? a : b;
      a = larger;
      if (op == IfLess) std::swap(x[2], x[3]);
      op = IfEqual;
    }
    const bool swapped = a.shape() == kSingle && b.shape() != kSingle;
    if (swapped) std::swap(a, b);
    const std::string_view less = swapped ? "gt" : "lt";
    const std::string_view at_most = swapped ? "ge" : "le";
    const NamedAttributes mode{{"cmpMode", fmt::format("#pto<cmp {}>", op == IfEqual  ? "eq"
                                                                       : op == IfLess ? less
                                                                                      : at_most)}};
    a = writer_.expanded(a, shape);
    const TileForm form{shape, is_byte(result) ? F16 : result};
    if (has_short_dense_rows(shape)) return cast(chosen_in_one_line(a, b, mode, x[2], x[3], form), result);
    const Tile mask = b.shape() == kSingle
                          ? writer_.make({shape, U8, true}, "pto.tcmps", {a, writer_.as_scalar(b)}, mode)
                          : compare(a, writer_.expanded(b, shape), mode);
    const std::vector<Tile> sources{mask, in_form(x[2], form), in_form(x[3], form),
                                    writer_.allocate({kSingle, U32})};
    return cast(writer_.make(form, "pto.tsel", sources), result);
  }

  bool has_short_dense_rows(SymbolicShape shape) const {
    constexpr int64_t kLongest = 512, kBlockOfHalves = 16;
    const auto [rows, cols] = writer_.size;
    return shape == kWhole && writer_.has_whole_rows && rows > 1 && cols <= kLongest &&
           cols % kBlockOfHalves == 0 && writer_.out.arch() == Arch::A2A3;
  }

  /// On A2/A3 the library sets up a choice anew for each row, so all rows go as one.
  Tile chosen_in_one_line(const Tile& a, const Tile& b, const NamedAttributes& mode, const Tile& yes,
                          const Tile& no, const TileForm& form) {
    const auto line_of = [&](Element element, bool is_mask) {
      return TileForm{
          .shape = kPerRow, .element = element, .is_mask = is_mask, .widening = writer_.size.cols};
    };
    const auto in_line = [&](const Tile& x, Element element) {
      return writer_.viewed(in_form(x, {kWhole, element}), line_of(element, false));
    };
    const bool is_number = b.shape() == kSingle;
    const Tile mask = writer_.make(
        line_of(U8, true), is_number ? "pto.tcmps" : "pto.tcmp",
        {in_line(a, a.element()), is_number ? writer_.as_scalar(b) : in_line(b, a.element())}, mode);
    const std::vector<Tile> sources{mask, in_line(yes, form.element), in_line(no, form.element),
                                    writer_.allocate({kSingle, U32})};
    Tile chosen = writer_.allocate(form);
    writer_.op("pto.tsel", sources, writer_.viewed(chosen, line_of(form.element, false)));
    return chosen;
  }

  /// The library wants the sources of a choice in the very type of its result.
  Tile in_form(const Tile& x, const TileForm& form) {
    const Tile whole = writer_.expanded(cast(x, form.element), form.shape);
    if (whole.form != form)
      return writer_.make(form, "pto.textract", {whole, Tile{Index(0)}, Tile{Index(0)}});
    Type type = whole.type();
    TileType& tile = type.tile;
    if (tile.valid_cols != kDynamic || !writer_.valid_length(form.shape.rows).is(tile.rows) ||
        !writer_.valid_length(form.shape.cols).is(tile.cols))
      return whole;
    tile.valid_rows = tile.rows;
    tile.valid_cols = tile.cols;
    return {writer_.out.define("whole", std::move(type), "pto.treshape", {whole}), form, whole.record};
  }

  Tile converted(const Tile& x, Element to, std::string_view rounding) {
    std::vector<Tile> operands{in_tile(x)};
    // On A2/A3 these go through i32: all of an f32 tile, or one repeat of an f16 one at a time.
    constexpr int64_t kRepeatBytes = 256;
    if (x.element() == F32 && to == I16) operands.push_back(writer_.allocate({x.shape(), I32}));
    if (x.element() == F16 && !is_float(to) && size_of(to) <= 2 && writer_.out.arch() == Arch::A2A3)
      operands.push_back(writer_.allocate({kSingle, I32, false, kRepeatBytes}));
    return writer_.make({x.shape(), to}, "pto.tcvt", operands,
                        {{"rmode", fmt::format("#pto<round_mode {}>", rounding)}});
  }

  /// The type through which a conversion goes, if the chip has no direct one. Each step is exact, but for the
  /// last.
  static std::optional<Element> step_between(Element from, Element to) {
    const auto unless_there = [&](Element middle) {
      return from == middle || to == middle ? std::nullopt : std::optional(middle);
    };
    const Element integer = is_float(from) ? to : from;
    if (is_float(from) != is_float(to) && (integer == U16 || integer == U32))
      return integer == U16 ? I32 : I64;
    if (is_float(from) != is_float(to) && is_byte(integer)) return from == BF16 ? F32 : unless_there(F16);
    if (is_float(from) || is_float(to)) return unless_there(F32);
    if (to != I32 && to != I64) return std::nullopt;
    return is_byte(from) ? std::optional(F16) : from == I16 ? std::optional(F32) : std::nullopt;
  }

  Tile cast(const Tile& x, Element to) {
    const Element from = x.element();
    if (from == to) return x;
    if (x.literal && is_float(to))
      return writer_.number(to, is_float(from) ? as_real(*x.literal) : static_cast<double>(*x.literal));
    if (const std::optional<Element> middle = step_between(from, to)) {
      // f16 would round what is to be cut off.
      const bool axes_first = from == F32 && is_byte(to);
      return cast(cast(axes_first ? converted(x, F32, "TRUNC") : x, *middle), to);
    }
    const bool is_direct = (from == I32 && to == I64) || (from == I64 && to == I32);
    if (!is_float(from) && !is_float(to) && !is_direct) return on_scalar_unit(Cast, to, {x});
    return converted(x, to, is_float(from) && !is_float(to) ? "TRUNC" : "RINT");
  }

  VectorWriter& writer_;
};

}  // namespace

std::string vector_op_name(MapOp op) { return fmt::format("pto.t{}", kMapOpNames[op]); }

Tile apply(VectorWriter& writer, MapOp op, Element result, const std::vector<Tile>& operands) {
  return Arithmetician(writer).run(op, result, operands);
}

}  // namespace ptolab::graphs
