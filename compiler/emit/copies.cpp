// The library's calls for copies between tiles.
#include "compiler/emit/program_writer.h"
#include "compiler/ir/ops/copying_rules.h"

namespace ptolab {
namespace {

/// A subview keeps its parent's width, which TMOV refuses. The maximum of a tile with itself is a copy too.
bool copies_by_maximum(const Type& from, const Type& to) {
  using enum Element;
  const auto is_plain = [](const TileType& tile) { return tile.space == Space::UB && ops::is_nd(tile); };
  return is_plain(from.tile) && is_plain(to.tile) &&
         (from.tile.rows != to.tile.rows || from.tile.cols != to.tile.cols) &&
         (to.element == F32 || to.element == F16 || to.element == I32 || to.element == I16);
}

}  // namespace

void ProgramWriter::add_quantisation(const TileOp& op, std::vector<std::string>& arguments) const {
  if (quantisation_of(*op.def) == Quantisation::PerColumn)
    arguments.push_back(tile_of(op[kPerColumnForm]).name);
  if (quantisation_of(*op.def) == Quantisation::Scalar)
    arguments.push_back(fmt::format("uint64_t({})", term(op[kScalarForm].value).text));
}

void ProgramWriter::write_copy(const TileOp& op) {
  const Attributes& attributes = op.op->attributes;
  const Tile& to = tile_of(op["dst"]);
  const Tile& from = tile_of(op["src"]);
  if (automatic_ && crosses_cores(*op.op, function_))
    fail_at(op.op->location,
            "a copy to another core needs fixed addresses, which auto mode does not have; use --emit cpp");
  if (op.scratch() != nullptr)
    return write_call(op, op.def->cpp, {ops::packs_transposed(*op.op) ? "0" : "1"});
  if (op.offsets().empty() && copies_by_maximum(from.type, to.type)) {
    const Shape<Term> moved{smaller_of(to.valid.rows, from.valid.rows),
                            smaller_of(to.valid.cols, from.valid.cols)};
    const std::string source = with_valid(from, moved).name;
    return code_.line("TMAX({0}, {1}, {1});  // TMOV needs equal shapes", with_valid(to, moved).name, source);
  }
  write_k_alignment(*op.op, to);

  const bool per_column = quantisation_of(*op.def) == Quantisation::PerColumn;
  const bool names_receivers = attributes.find("accToVecMode") != nullptr;
  std::vector<std::string> parameters = phase_of(work_of(*op.op), "STPhase");
  if (const std::string_view parts = attributes.word("tinsertMode"); !parts.empty())
    parameters.push_back(fmt::format("TInsertMode::SPLIT{}", parts.back()));
  if (applies_relu(*op.op) || names_receivers || quantisation_of(*op.def) != Quantisation::None) {
    constexpr EnumNames<Receivers, 4> kModes{
        {{"SingleModeVec0", "SingleModeVec1", "DualModeSplitM", "DualModeSplitN"}}};
    parameters.insert(parameters.end(), {tile_type(to.type), tile_type(from.type)});
    if (per_column) parameters.push_back(tile_type(tile_of(op[kPerColumnForm]).type));
    if (names_receivers) parameters.push_back(fmt::format("AccToVecMode::{}", kModes[receivers_of(*op.op)]));
    parameters.emplace_back(applies_relu(*op.op) ? kRelu : "ReluPreMode::NoRelu");
  }
  std::vector<std::string> arguments{to.name, from.name};
  add_quantisation(op, arguments);
  if (!op.offsets().empty()) {
    const Term& row = term(op["row"].value);
    const Term& col = term(op["col"].value);
    const TileType& larger = (op["src"].def->at_offset ? from : to).type.tile;
    Conditions offsets;
    offsets.require_at_most("the row", row, larger.rows - 1, op.back_end().most_offset);
    offsets.require_at_most("the column", col, larger.cols - 1, op.back_end().most_offset);
    write_guard(*op.op, "copy at this offset", offsets);
    arguments.insert(arguments.end(), {row.text, col.text});
  }
  code_.line("{}", call_of(fmt::format("{}{}", op.def->cpp, per_column && !names_receivers ? "_FP" : ""),
                           parameters, arguments));
}

}  // namespace ptolab
