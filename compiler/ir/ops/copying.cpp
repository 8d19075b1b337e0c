// Copies between tiles.
#include "compiler/ir/fixpipe.h"
#include "compiler/ir/ops/copying_rules.h"
#include "compiler/ir/ops/moving.h"

namespace ptolab::ops {
namespace {

using enum Space;

Space from(const TileOp& op) { return op["src"].tile().space; }
Space to(const TileOp& op) { return op["dst"].tile().space; }

void verify_modes(const TileOp& op) {
  const auto require_route = [&](std::string_view attribute, Space source, Space destination) {
    if (op.op->attributes.find(attribute) != nullptr && (from(op) != source || to(op) != destination))
      op.refuse("with {} copies from {} to {}, but this one is from {} to {}", attribute,
                kSpaceSpellings[source], kSpaceSpellings[destination], kSpaceSpellings[from(op)],
                kSpaceSpellings[to(op)]);
  };
  require_route("accToVecMode", L0C, UB);
  require_route("tinsertMode", UB, L1);
}

void verify_copy(const TileOp& op) {
  if (op.variant() == nullptr)
    op.refuse("cannot copy from {} to {} on {}", kSpaceSpellings[from(op)], kSpaceSpellings[to(op)],
              kArchNames[op.arch]);
  verify_modes(op);
  verify_contents(op);
}

void verify_quantisation(const TileOp& op) {
  const Element source = op["src"].element();
  const Element result = op["dst"].element();
  if (from(op) != L0C)
    op.refuse("with {} needs %{} in acc, but it is in {}", op.def->form, op.name_of(op["src"]),
              kSpaceSpellings[from(op)]);
  if (op.window() == nullptr) verify_modes(op);
  for (const TileOperand& parameter : op.scalars())
    if (size_of(parameter.element()) != kQuantisationParameterBytes)
      op.refuse("needs an i64 for {}, but %{} is {}", kScalarForm, op.name_of(parameter),
                kElementNames[parameter.element()]);
  const bool shifts = !is_float(source) && result == Element::I16;
  if (size_of(source) != 4 || is_pair(result) || (!is_float(result) && size_of(result) != 1 && !shifts))
    op.refuse("cannot quantise {} to {}: it turns f32 or i32 into a float or a byte, or i32 into i16",
              kElementNames[source], kElementNames[result]);
}

bool has_further(const Op& op, const Function& function, TypeKind kind) {
  const OpDef& plain = *op.info;
  const auto given =
      std::ranges::count(op.operands, kind, [&](Value value) { return function.type_of(value).kind; });
  return given > (kind == TypeKind::Tile ? plain.source_count() + plain.count(OperandRole::Destination)
                                         : plain.count(OperandRole::Offset));
}

/// The copy moves what its source has, or to each vector core half of it.
void like_source(TileOp& op) {
  Shape<TouchedSide>& touched = op["dst"].touched = op["src"].touched;
  const Receivers receivers = receivers_of(*op.op);
  if (receivers == Receivers::HalfTheRows) touched.rows.most = (op["src"].tile().rows + 1) / 2;
  if (receivers == Receivers::HalfTheColumns) touched.cols.most = (op["src"].tile().cols + 1) / 2;
}

void touch_of_move(TileOp& op) {
  if (to(op) != UB)
    op["src"].touched = op["dst"].touched;
  else
    from(op) == UB ? common_shape(op) : like_source(op);
}

void touch_of_extract(TileOp& op) {
  if (reaches_both_cores(*op.op)) return like_source(op);
  op["src"].touched = op["dst"].touched;
}

/// The scalar unit copies a single element.
LibraryFlags flags_of_window(const TileOp& op) {
  const TileType& part = op[op["src"].def->at_offset ? "dst" : "src"].tile();
  return flags_if(from(op) == UB && to(op) == UB && part.valid_rows == 1 && part.valid_cols == 1);
}

OpDef copy(OpDef def, Pipe to_scaling) {
  const auto& modes = kReceiverSpellings;
  def.attributes.insert(def.attributes.end(),
                        {store_phase(), relu_mode(), choice("accToVecMode", {modes.begin(), modes.end()})});
  def.legal = {{{UB, UB}, Pipe::V},
               {{L1, L0A}, Pipe::MTE1},
               {{L1, L0B}, Pipe::MTE1},
               {{L1, Bias}, Pipe::MTE1},
               {{L1, Scaling}, to_scaling},
               {{L1, LeftScale}, Pipe::MTE1, Arch::A5},
               {{L1, RightScale}, Pipe::MTE1, Arch::A5},
               {{L0C, L1}, Pipe::FIX},
               {{L0C, UB}, Pipe::FIX, Arch::A5},
               {{UB, L1}, Pipe::MTE3, Arch::A5}};
  def.verify = verify_copy;
  def.cost = CostClass::Move;
  def.a2a3 = {.type_rules = copy_type_rules, .value_rules = copy_value_rules, .most_offset = UINT16_MAX};
  if (def.count(OperandRole::Offset) > 0) def.a2a3.flags = flags_of_window;
  def.a5 = def.a2a3;
  def.call = CallStyle::Copy;
  return def;
}

void verify_packing(const TileOp& op) {
  const TileType& source = op["src"].tile();
  const TileType& result = op["dst"].tile();
  if (op.variant() == nullptr) op.refuse("with a third tile in vec packs MX scales, from vec to vec on A5");
  if (size_of(op["src"].element()) != 1)
    op.refuse("packs scales of one byte, but %{} is of {}", op.name_of(op["src"]),
              kElementNames[op["src"].element()]);
  op.require_same_size(op["src"], op["dst"]);
  if (std::min({source.valid_rows, source.valid_cols, result.valid_rows, result.valid_cols}) == kDynamic)
    op.refuse("packs MX scales only between tiles whose types state their valid shapes");
  const int64_t count = int64_t{source.valid_rows} * source.valid_cols;
  if (count != int64_t{result.valid_rows} * result.valid_cols)
    op.refuse("packs {} scales, but %{} has {} x {} valid ones", count, op.name_of(op["dst"]),
              result.valid_rows, result.valid_cols);
}

OpDef packing_scales(OpDef def) {
  def.form = kPackingForm;
  def.is_form = [](const Op& op, const Function& function) {
    const auto in_ub = [&](Value value) {
      return function.type_of(value).kind == TypeKind::Tile && function.type_of(value).tile.space == UB;
    };
    return op.operands.size() == 3 && in_ub(op.operands[0]) && in_ub(op.operands[1]);
  };
  def.operands = {reads("src"), kScratch, writes("dst")};
  def.attributes = {choice("grpAxis", {"axis0", "axis1"})};
  def.legal = {{{UB, UB}, Pipe::V, Arch::A5}};
  def.verify = verify_packing;
  def.touch = nullptr;
  def.skips_self_copy = false;
  // A table of one offset for each box.
  def.a5.scratch = [](const TileOp& op, const TileRef&, const TileRef& result) {
    return ScratchUse{
        packs_transposed(*op.op) ? 0 : 2 * kBlockBytes + ceil_div(result.rows, 16) * result.cols, 0,
        "npu/a5/TMov.hpp:816"};
  };
  return assumed(def);
}

}  // namespace

void add_quantising_forms(Family& family) {
  OpDef scalar_form = assumed(family.back());
  std::erase_if(scalar_form.legal, [](const OpVariant& variant) { return variant.spaces[0] != L0C; });
  scalar_form.verify = verify_quantisation;
  OpDef column_form = scalar_form;

  scalar_form.form = kScalarForm;
  scalar_form.operands.insert(scalar_form.operands.end() - 1, scalar(kScalarForm));
  scalar_form.is_form = [](const Op& op, const Function& function) {
    return has_further(op, function, TypeKind::Scalar);
  };
  column_form.form = kPerColumnForm;
  column_form.operands.insert(column_form.operands.end() - 1, reads(kPerColumnForm));
  column_form.is_form = [](const Op& op, const Function& function) {
    return has_further(op, function, TypeKind::Tile);
  };
  for (OpVariant& variant : column_form.legal) variant.spaces.insert(variant.spaces.begin() + 1, Scaling);
  family.insert(family.end(), {scalar_form, column_form});
}

Family copying_ops() {
  const OpDef move = copy({.name = "pto.tmov",
                           .cpp = "TMOV",
                           .operands = {reads("src", InPlace::Allowed), writes("dst")},
                           .touch = touch_of_move,
                           .skips_self_copy = true},
                          Pipe::FIX);
  const OpDef extract =
      copy({.name = "pto.textract",
            .cpp = "TEXTRACT",
            // PyPTO writes a slice that keeps its pitch as a copy of each element onto itself.
            .operands = {{.name = "src", .in_place = InPlace::OntoItself, .at_offset = true},
                         offset("row"),
                         offset("col"),
                         writes("dst")},
            .touch = touch_of_extract},
           Pipe::MTE1);
  const OpDef insert =
      copy({.name = "pto.tinsert",
            .cpp = "TINSERT",
            .operands = {reads("src"),
                         offset("row"),
                         offset("col"),
                         {.name = "dst", .role = OperandRole::Destination, .at_offset = true}},
            .attributes = {choice("tinsertMode", {"split2", "split4"})},
            .touch = like_source},
           Pipe::FIX);
  Family family;
  for (const OpDef& plain : {extract, insert, move}) {
    family.push_back(plain);
    add_quantising_forms(family);
  }
  family.push_back(packing_scales(move));
  return family;
}

}  // namespace ptolab::ops

bool ptolab::applies_relu(const Op& copy) { return copy.attributes.word("reluPreMode") == "normal_relu"; }
