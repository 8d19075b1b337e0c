#include "compiler/tiling/tile_words.h"

namespace ptolab::graphs {

TileForm in_words(TileForm form) {
  if (size_of(form.element) != 8) return form;
  form.element = Element::I32;
  form.widening *= 2;
  return form;
}

Tile WordMath::lanewise(std::string_view name, const Tile& a, const Tile& b) {
  return writer_.make(form_, fmt::format("pto.t{}{}", name, b.is_scalar() ? "s" : ""), {a, b});
}

Tile WordMath::converted(const Tile& tile, Element to) {
  return writer_.make({shape_, to}, "pto.tcvt", {tile}, {{"rmode", "#pto<round_mode RINT>"}});
}

Tile WordMath::extended(const Tile& narrow) {
  return words_of(converted(writer_.expanded(narrow, shape_), Element::I64));
}

Tile WordMath::low_lanes() { return extended(writer_.number(Element::I32, 1)); }

Tile WordMath::differing(const Tile& a, const Tile& b) {
  const Tile raised = lanewise("max", lanewise("sub", a, b), writer_.number(Element::I32, -1));
  const Tile sign = lanewise("min", raised, writer_.number(Element::I32, 1));
  return lanewise("mul", sign, sign);
}

/// The low words and the high ones, of one number or of one for each row.
std::pair<Tile, Tile> WordMath::halves_of(const Tile& tile) {
  constexpr Element kWord = Element::I32;
  if (tile.literal)
    return {writer_.literal(kWord, wrap_to(kWord, *tile.literal)),
            writer_.literal(kWord, *tile.literal >> 32)};
  const TileForm form{tile.shape(), kWord};
  if (tile.shape() == kSingle) {
    TaskBuilder& out = writer_.out;
    const Operand both = out.resigned(writer_.as_scalar(tile), Element::I64);
    const Operand high = arithmetic("arith.shrsi", both, out.constant(Element::I64, 32));
    return {{out.cast("arith.trunci", both, kWord), form}, {out.cast("arith.trunci", high, kWord), form}};
  }
  const Tile words = writer_.viewed(tile, in_words(tile.form));
  const auto every_second = [&](std::string_view pattern) {
    const Tile line = writer_.allocate(form);
    writer_.op("pto.tgather", {words}, writer_.row_of(line, 0),
               {{"maskPattern", fmt::format("#pto.mask_pattern<{}>", pattern)}});
    return line;
  };
  return {every_second("P0101"), every_second("P1010")};
}

Tile WordMath::expanded(const Tile& tile) {
  if (tile.literal && wrap_to(Element::I32, *tile.literal) == *tile.literal)
    return whole(extended(writer_.literal(Element::I32, *tile.literal)), tile.element());
  if (tile.shape() == kPerCol)
    return whole(writer_.make(form_, "pto.tcolexpand", {writer_.viewed(tile, in_words(tile.form))}),
                 tile.element());
  const auto [low, high] = halves_of(tile);
  const auto with = [&](std::string_view name, const Tile& lanes, const Tile& half) {
    return half.is_scalar()
               ? lanewise(name, lanes, half)
               : writer_.make(form_, fmt::format("pto.trowexpand{}", name), {lanes, writer_.as_column(half)});
  };
  const Tile ones = low_lanes();
  const Tile lows = with("mul", ones, low);
  const Tile highs = with("mul", lanewise("add", ones, writer_.number(Element::I32, -1)), high);
  return whole(lanewise("sub", lows, highs), tile.element());
}

Tile WordMath::sum(const Tile& a, const Tile& b, bool subtracts) {
  const Tile first = words_of(a);
  const Tile lanes = lanewise(subtracts ? "sub" : "add", first, words_of(b));
  // With their top bits turned, words compare as if they had no sign. One that wrapped went the wrong way.
  const Tile top_bit = writer_.literal(Element::I32, INT32_MIN);
  const Tile before = lanewise("add", first, top_bit);
  const Tile wrong_way = lanewise(subtracts ? "max" : "min", before, lanewise("add", lanes, top_bit));
  const Tile wrapped = differing(before, wrong_way);
  const Tile carry = lanewise("mul", wrapped, low_lanes());
  const Tile negated =
      writer_.make({shape_, Element::I32}, "pto.tmuls",
                   {converted(whole(carry, Element::I64), Element::I32), writer_.number(Element::I32, -1)});
  const Tile minus_high_carry = lanewise("add", extended(negated), carry);
  return whole(lanewise(subtracts ? "add" : "sub", lanes, minus_high_carry), a.element());
}

std::pair<Tile, Tile> WordMath::in_same_order(const Tile& a, const Tile& b) {
  const Tile top_bit = writer_.literal(Element::I32, INT32_MIN);
  const Tile bias = is_unsigned(a.element()) ? top_bit : lanewise("mul", low_lanes(), top_bit);
  const Tile x = lanewise("add", words_of(a), bias);
  const Tile y = lanewise("add", words_of(b), bias);
  const Tile least = lanewise("min", x, y);
  // Each is 2^32 if its high word is the larger, plus 1 if its low word is.
  const auto lead = [&](const Tile& words) {
    return converted(whole(differing(words, least), Element::I64), Element::F32);
  };
  return {lead(x), lead(y)};
}

Tile WordMath::chosen(const Tile& mask, const Tile& a, const Tile& b) {
  const Tile otherwise = words_of(b);
  const Tile gap = lanewise("sub", otherwise, words_of(a));
  return whole(lanewise("add", otherwise, lanewise("mul", gap, extended(mask))), a.element());
}

}  // namespace ptolab::graphs
