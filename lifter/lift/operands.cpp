#include "lifter/lift/operands.h"

#include "compiler/ir/view_layout.h"
#include "lifter/markers.h"

namespace ptolab::lifter {
namespace {

/// The library's layouts that tile IR has, by their numbers in lifter/include/types.hpp.
constexpr std::pair<int64_t, GlobalLayout> kLayouts[]{{0, GlobalLayout::ND},
                                                      {1, GlobalLayout::DN},
                                                      {2, GlobalLayout::NZ},
                                                      {6, GlobalLayout::MxA},
                                                      {9, GlobalLayout::MxB}};
constexpr std::array kBoxOrders{Order::Unboxed, Order::RowMajor, Order::ColumnMajor};

struct ModeSpelling {
  std::string_view attribute;
  std::string_view form;  ///< As ptoas reads it.
  /// For each of the library's numbers. A dash is what the op does without the attribute. Empty for a number.
  std::string_view words;
};
constexpr ModeSpelling kModeSpellings[]{
    {"accPhase", "#pto<acc_phase {}>", "- ? partial final"},
    {"accToVecMode", "#pto.acc_to_vec_mode<{}>",
     "single_mode_vec0 single_mode_vec1 dual_mode_split_m dual_mode_split_n"},
    {"atomicType", "#pto<atomic_type {}>", "- atomic_add"},
    {"axis", "\"{}\"", "row col"},
    {"byte", "{} : i32"},
    {"cmpMode", "#pto<cmp {}>", "eq ne lt le gt ge"},
    {"coalesce", "#pto<coalesce {}>", "row elem"},
    {"descending", "{}", "- true"},
    {"exhausted", "{}", "false true"},
    {"gatherOob", "#pto<gather_oob {}>", "- clamp wrap zero"},
    {"grpAxis", "#pto<mx_group_axis {}>", "axis0 axis1"},
    {"interleave", "{}", "- true"},
    {"isBinary", "{}", "false true"},
    {"maskPattern", "#pto.mask_pattern<{}>", "? P0101 P1010 P0001 P0010 P0100 P1000 P1111"},
    {"precisionType", "#pto<{1}_precision {0}>", "- high_precision"},
    {"printFormat", "#pto<print_format {}>", "- width8_precision2 width10_precision6"},
    {"quantScaleAlg", "#pto<quant_scale_alg {}>", "- nv"},
    {"quant_type", "#pto<quant_type {}>", "MXFP8 MXFP4_E2M1 INT8_SYM INT8_ASYM"},
    {"reluPreMode", "#pto<relu_pre_mode {}>", "- normal_relu"},
    {"rmode", "#pto<round_mode {}>", "NONE RINT ROUND FLOOR CEIL TRUNC ODD"},
    {"rounds", "{} : i32"},
    {"satmode", "#pto<saturation_mode {}>", "ON OFF"},
    {"scatterAtomicOp", "#pto<scatter_atomic_op {}>", "- add max min"},
    {"scatterConflict", "#pto<scatter_conflict {}>", "- default"},
    {"scatterOob", "#pto<scatter_oob {}>", "- skip clamp wrap"},
    {"stPhase", "#pto<st_phase {}>", "- ? partial final"},
    {"tinsertMode", "#pto.tinsert_mode<{}>", "? ? split2 split4"},
    {"upperOrLower", "{} : i32"},
};

Element stated_element(const llvm::CallInst& marker, unsigned field, const Values& values) {
  const int64_t element = stated(marker, field);
  if (element < 0)
    values.refuse("elements of this type; 4-bit integers, double and structs are not simulated");
  return static_cast<Element>(element);
}

bool is_unset(const llvm::CallInst& tile, TileField field) {
  return llvm::isa<llvm::UndefValue>(tile.getArgOperand(field));
}

bool lacks_size(const llvm::CallInst& tile) {
  return (stated(tile, kTileStatedRows) == kDynamic && is_unset(tile, kTileValidRows)) ||
         (stated(tile, kTileStatedCols) == kDynamic && is_unset(tile, kTileValidCols));
}

TileType tile_type(const llvm::CallInst& tile, const Values& values) {
  const auto field = [&](TileField which) { return static_cast<int>(stated(tile, which)); };
  if (field(kTileSpace) >= kSpaceCount) values.refuse("a tile of control words");
  if (stated(tile, kTilePad) > static_cast<int>(Pad::Min))
    values.refuse("a tile with a pad value of its own");
  if (field(kTileCompact) > 2) values.refuse("CompactMode::RowAlignedPadding");
  if (field(kTileRows) < 1 || field(kTileCols) < 1 || field(kTileStatedRows) < kDynamic ||
      field(kTileStatedCols) < kDynamic)
    values.refuse("a tile of {} x {} with a valid shape of {} x {}", field(kTileRows), field(kTileCols),
                  field(kTileStatedRows), field(kTileStatedCols));
  return {static_cast<Space>(field(kTileSpace)),
          field(kTileRows),
          field(kTileCols),
          field(kTileStatedRows),
          field(kTileStatedCols),
          static_cast<Order>(field(kTileOrder)),
          kBoxOrders.at(field(kTileBoxOrder)),
          field(kTileFractal),
          static_cast<Pad>(field(kTilePad)),
          field(kTileCompact)};
}

Operand halved(const Operand& size, Values& values) {
  return values.binary("arith.ceildivsi", size, values.number(Element::Index, 2));
}

}  // namespace

bool has_address(const llvm::CallInst& tile) { return !is_unset(tile, kTileAddress); }

Operand lift_tile(llvm::CallInst& tile, Values& values, const Inliner& names, bool is_scratch) {
  const std::string& name = names.name(values.known(tile.getArgOperand(kTileName)).value_or(0));
  if (!has_address(tile)) values.refuse("'{}' is used without a TASSIGN, while other tiles have one", name);
  if (lacks_size(tile) && !is_scratch)
    values.refuse("'{}' has a DYNAMIC side that was never given a size", name);
  Type type{TypeKind::Tile, stated_element(tile, kTileElement, values), tile_type(tile, values)};
  const auto open_side = [&](int side, int capacity, TileField field) {
    if (side != kDynamic) return Operand::absent();
    return is_scratch ? values.number(Element::Index, capacity) : values.of(tile.getArgOperand(field));
  };
  Operand rows = open_side(type.tile.valid_rows, type.tile.rows, kTileValidRows);
  Operand cols = open_side(type.tile.valid_cols, type.tile.cols, kTileValidCols);
  // The library counts 4-bit numbers, and tile IR their pairs.
  if (is_pair(type.element)) {
    const bool runs_down = (is_boxed(type) ? type.tile.box_order : type.tile.order) == Order::ColumnMajor;
    int& side = runs_down ? type.tile.rows : type.tile.cols;
    int& valid = runs_down ? type.tile.valid_rows : type.tile.valid_cols;
    Operand& given = runs_down ? rows : cols;
    side = (side + 1) / 2;
    if (valid == kDynamic)
      given = halved(given, values);
    else
      valid = (valid + 1) / 2;
  }
  return values.pure(name, type, "pto.alloc_tile",
                     {values.convert(values.of(tile.getArgOperand(kTileAddress)), Element::I64), rows, cols});
}

Operand lift_window(llvm::CallInst& tensor, Values& values) {
  const auto* found =
      std::ranges::find(kLayouts, stated(tensor, kTensorLayout), [](const auto& row) { return row.first; });
  if (found == std::end(kLayouts))
    values.refuse("a tensor in another layout than ND, DN, NZ, MX_A_ZZ or MX_B_NN");
  const GlobalLayout layout = found->second;
  const Element element = stated_element(tensor, kTensorElement, values);
  if (is_pair(element) && layout > GlobalLayout::DN) values.refuse("a tensor of 4-bit numbers in boxes");
  const unsigned dense_side = layout == GlobalLayout::DN ? 3 : 4;
  const Operand pointer = values.pointer_to(tensor.getArgOperand(kTensorData), element);

  Operands sizes, strides;
  Type window{TypeKind::Window, element};
  for (unsigned side = 0; side < kMaxViewRank; ++side) {
    Operand size = values.of(tensor.getArgOperand(kTensorSizes + side));
    Operand stride = values.of(tensor.getArgOperand(kTensorStrides + side));
    if (Operand& in_numbers = side == dense_side ? size : stride; is_pair(element))
      in_numbers = halved(in_numbers, values);
    const std::optional<Word> known = values.constant_of(size);
    if (sizes.empty() && known == 1 && side + 2 < kMaxViewRank && layout <= GlobalLayout::DN) continue;
    sizes.push_back(size);
    strides.push_back(stride);
    window.shape.push_back(known >= 0 ? *known : kDynamic);
  }
  Operands operands{pointer};
  llvm::append_range(operands, llvm::concat<Operand>(sizes, strides));
  const Operand view =
      values.pure("view", {TypeKind::View, element, {}, std::vector<int64_t>(sizes.size(), kDynamic)},
                  "pto.make_tensor_view", operands,
                  {{"layout", fmt::format("#pto.layout<{}>", kGlobalLayoutSpellings[layout])}});
  operands.assign(sizes.size() + 1, values.number(Element::Index, 0));
  operands[0] = view;
  llvm::append_range(operands, sizes);
  return values.pure("window", window, "pto.partition_view", operands);
}

Operand lift_number(llvm::CallInst& number, std::optional<Element> element, Values& values) {
  const bool is_real = marker_of(&number) == "real";
  llvm::Value* value = number.getArgOperand(is_real ? 0 : 1);
  const bool is_unsigned_value = !is_real && is_unsigned(static_cast<Element>(stated(number, 0)));
  // The header has widened it for the marker's sake.
  if (auto* widened = llvm::dyn_cast<llvm::CastInst>(value);
      element && llvm::isa<llvm::FPExtInst, llvm::SExtInst>(value) && !is_unsigned_value &&
      values.element_of(widened->getSrcTy()) == element)
    value = widened->getOperand(0);
  return values.convert(values.of(value), element.value_or(is_real ? Element::F32 : Element::Index),
                        is_unsigned_value);
}

void add_mode(llvm::CallInst& mode, const OpDef& def, Values& values, NamedAttributes& attributes) {
  const std::string_view attribute = text_of(mode.getArgOperand(0));
  const std::optional<int64_t> number = values.known(mode.getArgOperand(1));
  if (!number) values.refuse("a mode of {} that is chosen at run time ({})", def.cpp, attribute);
  const ModeSpelling& spelling = *std::ranges::find(kModeSpellings, attribute, &ModeSpelling::attribute);
  llvm::SmallVector<llvm::StringRef> words;
  llvm::StringRef(spelling.words).split(words, ' ', -1, false);
  const std::string word = words.empty()                                 ? std::to_string(*number)
                           : *number >= 0 && *number < std::ssize(words) ? words[*number].str()
                                                                         : "?";
  if (word == "?") values.refuse("the value {} for {} of {}", *number, attribute, def.cpp);
  // A later mode overrides a default that the header has put before it.
  std::erase_if(attributes, [&](const NamedAttribute& earlier) { return earlier.name == attribute; });
  const bool has_it = std::ranges::count(def.attributes, attribute, &AttributeDef::name) > 0;
  // No value depends on the precision.
  if (word == "-" || (attribute == "precisionType" && !has_it)) return;
  if (!has_it) values.refuse("{} with {} = {}", def.cpp, attribute, word);
  const std::string algorithm = llvm::StringRef(def.algorithm).split("Algorithm").first.lower();
  attributes.push_back({spelling.attribute, fmt::format(fmt::runtime(spelling.form), word, algorithm)});
}

}  // namespace ptolab::lifter
