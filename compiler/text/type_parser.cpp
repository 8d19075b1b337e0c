#include "compiler/text/type_parser.h"

#include <fmt/format.h>

namespace ptolab {
namespace {

/// Far above any on-chip memory, and low enough for sizes never to overflow.
constexpr int kMaxTileSide = 1 << 20;

template <class Enum, size_t N>
Enum choice(Scanner& in, const EnumNames<Enum, N>& names, std::string_view what) {
  const Location where = in.location();
  const std::string_view word = in.identifier(what);
  if (const auto found = names.find(word)) return *found;
  fail_at(where, "expected {} ({}), but found '{}'", what, fmt::join(names.begin(), names.end(), ", "), word);
}

Element element(Scanner& in) {
  const Location where = in.location();
  std::string_view word = in.peek() == '!' ? in.attribute_value() : in.identifier("a type");
  if (word.starts_with("si")) word.remove_prefix(1);
  if (word == "f8E4M3") return Element::F8E4M3;  // ptoas gives both spellings one type in C++.
  if (const auto found = kElementNames.find(word)) return *found;
  fail_at(where, "unsupported type '{}'; the element types are {}", word,
          fmt::join(kElementNames.begin(), kElementNames.end(), ", "));
}

int bounded(Scanner& in, std::string_view what, int low, int high) {
  const Location where = in.location();
  const int64_t value = in.decimal();
  if (value < low || value > high)
    fail_at(where, "{} must be from {} to {}, but is {}", what, low, high, value);
  return static_cast<int>(value);
}

int valid_side(Scanner& in) {
  if (in.accept("?")) return kDynamic;
  return std::max(bounded(in, "a valid size", -kMaxTileSide, kMaxTileSide), kDynamic);
}

void times(Scanner& in) {
  in.peek();
  if (!in.accept_adjacent('x')) in.expected("'x'");
}

void shape_and_element(Scanner& in, Type& type) {
  while (in.peek() == '?' || (in.peek() >= '0' && in.peek() <= '9')) {
    type.shape.push_back(in.accept("?") ? kDynamic : in.decimal());
    times(in);
  }
  type.element = element(in);
}

void tile_field(Scanner& in, Type& type) {
  const Location where = in.location();
  const std::string_view key = in.identifier("a field of the tile type");
  in.expect("=");
  TileType& tile = type.tile;
  if (key == "loc") {
    tile.space = choice(in, kSpaceSpellings, "a memory");
  } else if (key == "dtype") {
    type.element = element(in);
  } else if (key == "rows" || key == "cols") {
    (key == "rows" ? tile.rows : tile.cols) = bounded(in, key, 1, kMaxTileSide);
  } else if (key == "v_row" || key == "v_col") {
    (key == "v_row" ? tile.valid_rows : tile.valid_cols) = valid_side(in);
  } else if (key == "valid") {
    tile.valid_rows = valid_side(in);
    times(in);
    tile.valid_cols = valid_side(in);
  } else if (key == "blayout" || key == "slayout") {
    (key == "blayout" ? tile.order : tile.box_order) = choice(in, kOrderSpellings, "a layout");
  } else if (key == "fractal") {
    tile.fractal = bounded(in, key, 1, 1024);
  } else if (key == "pad") {
    tile.pad = static_cast<Pad>(bounded(in, key, 0, 3));
  } else if (key == "compact") {
    tile.compact = bounded(in, key, 0, 2);
  } else if (key == "count" && type.kind == TypeKind::MultiTile) {
    type.shape = {bounded(in, key, 1, 1024)};
  } else {
    fail_at(where, "a tile type has no field '{}'", key);
  }
}

void tile_fields(Scanner& in, Type& type) {
  const Location where = in.location();
  constexpr int kUnset = -2;
  TileType& tile = type.tile;
  tile.valid_rows = tile.valid_cols = kUnset;
  if (Scanner(in).accept("loc")) {
    tile_field(in, type);
  } else {
    tile.space = choice(in, kSpaceSpellings, "a memory");
    in.expect(",");
    tile.rows = bounded(in, "rows", 1, kMaxTileSide);
    times(in);
    tile.cols = bounded(in, "cols", 1, kMaxTileSide);
    times(in);
    type.element = element(in);
  }
  while (in.accept(",")) tile_field(in, type);
  if (tile.rows == 0 || tile.cols == 0 || type.element == Element::Index)
    fail_at(where, "a tile type needs rows, cols and a dtype other than index");
  if (tile.valid_rows == kUnset) tile.valid_rows = tile.rows;
  if (tile.valid_cols == kUnset) tile.valid_cols = tile.cols;
  // As in ptoas, `scaling` stands for three memories, which the rest of the type tells apart.
  if (tile.space == Space::Scaling && type.element == Element::F8E8M0 && tile.order == tile.box_order)
    tile.space = tile.order == Order::RowMajor ? Space::LeftScale : Space::RightScale;
}

void multi_tile_fields(Scanner& in, const TypeAliases& aliases, Type& type) {
  const Location where = in.location();
  if (in.peek() == '!') {
    if (Scanner(in).name_after('!') == "pto.multi_tile_buf") in.expected("a tile type");
    type = parse_type(in, aliases);
    if (type.kind != TypeKind::Tile) fail_at(where, "a multi-tile holds tiles, not {}", to_string(type));
    type.kind = TypeKind::MultiTile;
    in.expect(",");
    tile_field(in, type);
  } else {
    tile_fields(in, type);
  }
  if (type.shape.empty()) fail_at(where, "a multi-tile type needs a count");
}

/// Nothing for GM.
std::optional<Space> memory(Scanner& in) {
  constexpr EnumNames<Space, 7> kHardwareNames{{{"ub", "l1", "l0a", "l0b", "l0c", "bt", "fb"}}};
  const Location where = in.location();
  const std::string_view word = payload_of(in.attribute_value());
  if (word == "gm") return std::nullopt;
  if (const auto space = kHardwareNames.find(word)) return space;
  if (const auto space = kSpaceSpellings.find(word)) return space;
  fail_at(where, "expected a memory such as gm or vec, but found '{}'", word);
}

Type memref(Scanner& in, Location where) {
  Type type{TypeKind::Window};
  in.expect("<");
  shape_and_element(in, type);
  if (type.shape.empty() || type.shape.size() > kMaxViewRank)
    fail_at(where, "a memref must have 1 to {} dimensions, but has {}", kMaxViewRank, type.shape.size());
  std::optional<Space> space;
  if (in.accept(",")) {
    if (in.peek() != '#')
      fail_at(where, "unsupported: a memref with strides; take a pointer, and use pto.make_tensor_view");
    space = memory(in);
  }
  in.expect(">");
  return space ? tile_for_memref(type, *space, where) : type;
}

}  // namespace

Type parse_type(Scanner& in, const TypeAliases& aliases) {
  const Location where = in.location();
  if (in.accept("memref")) return memref(in, where);
  if (in.accept("vector")) {
    Type lanes;
    in.expect("<");
    shape_and_element(in, lanes);
    in.expect(">");
    if (lanes.element != Element::I16 || lanes.shape != Type::list_counts().shape)
      fail_at(where, "unsupported type 'vector': only the vector<4xi16> of pto.tmrgsort is read");
    return Type::list_counts();
  }
  // After a pointer operand's colon, the printer of ptoas leaves out the prefix.
  const bool bare_pointer = in.peek() == '<';
  if (!bare_pointer && in.peek() != '!') return Type::scalar(element(in));
  const std::string_view name = bare_pointer ? "pto.ptr" : in.name_after('!');
  if (const auto alias = aliases.find(name); alias != aliases.end()) return alias->second;

  if (const auto small = kElementNames.find(fmt::format("!{}", name))) {
    if (is_pair(*small)) fail_at(where, "!{} is supported only in tiles and in GM, not as a scalar", name);
    return Type::scalar(*small);
  }
  if (name == "pto.pipe") return {TypeKind::Fifo};
  if (name == "pto.eventid_array") {
    in.expect("<");
    Type ids{TypeKind::Array, Element::I64};
    ids.shape = {in.decimal()};
    in.expect(">");
    return ids;
  }
  constexpr EnumNames<TypeKind, 7> kKinds{{{"", "pto.ptr", "pto.tensor_view", "pto.partition_tensor_view",
                                            "pto.tile_buf", "pto.multi_tile_buf", "pto.local_array"}}};
  const auto kind = kKinds.find(name);
  if (!kind) fail_at(where, "unsupported or undefined type '!{}'", name);
  Type type{*kind};
  in.expect("<");
  if (type.kind == TypeKind::Tile) {
    tile_fields(in, type);
  } else if (type.kind == TypeKind::MultiTile) {
    multi_tile_fields(in, aliases, type);
  } else if (type.kind == TypeKind::Pointer) {
    type.element = element(in);
    if (in.accept(",")) type.points_into = memory(in);
  } else {
    shape_and_element(in, type);
    if (type.shape.empty() || type.shape.size() > kMaxViewRank)
      fail_at(where, "!{} must have 1 to {} dimensions, but has {}", name, kMaxViewRank, type.shape.size());
  }
  in.expect(">");
  return type;
}

}  // namespace ptolab
