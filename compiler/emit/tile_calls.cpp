// The library's call for each tile op but loads and stores.
#include <algorithm>

#include "compiler/emit/program_writer.h"
#include "compiler/ir/ops/rules.h"

namespace ptolab {

std::string ProgramWriter::call_of(std::string_view function, const std::vector<std::string>& parameters,
                                   const std::vector<std::string>& arguments) {
  return fmt::format("{}{}({});", function, parameters.empty() ? "" : "<" + comma_list(parameters) + ">",
                     comma_list(arguments));
}

std::vector<std::string> ProgramWriter::phase_of(const Work& work, std::string_view type) {
  if (work.unit_flag == UnitFlag::Off) return {};
  return {fmt::format("{}::{}", type, work.unit_flag == UnitFlag::Final ? "Final" : "Partial")};
}

void ProgramWriter::write_tile_op(const Op& op) {
  const TileOp tile_op(op, function_, kernel_.arch);
  const OpDef& def = *op.info;
  if (tile_op.tiles().empty() && def.call == CallStyle::Debug) return write_print(tile_op);
  if (op.attributes.flag(kFusedAttribute))
    tile_op.refuse("has {}, but the PTO library cannot keep tiles in registers between calls; remove it",
                   kFusedAttribute);
  const Tile& main = tile_of(tile_op.main());
  // An op whose shape is fixed by its definition runs whatever the valid shape is.
  if (tile_op.main().touched.rows.valid_sides + tile_op.main().touched.cols.valid_sides != 0 &&
      (main.valid.rows.is(0) || main.valid.cols.is(0)))
    return code_.line("// {} of an empty tile", def.cpp);
  Call call(tile_op, layouts_.form_for(tile_op));
  judge_types(call);
  if (call.breach) fail_at(op.location, "{}", *call.breach);
  switch (def.call) {
    case CallStyle::Plain: return write_call(tile_op, def.cpp);
    case CallStyle::Transfer: return write_transfer(tile_op);
    case CallStyle::Prefetch: return write_prefetch(tile_op);
    case CallStyle::Copy: return write_copy(tile_op);
    case CallStyle::Matmul: return write_matmul(tile_op);
    case CallStyle::Quantise: return write_quantising(tile_op);
    case CallStyle::Element: return write_element_access(tile_op);
    case CallStyle::Iota: return write_iota(tile_op);
    case CallStyle::FillPad: return write_fill_pad(tile_op);
    case CallStyle::Rectified:
      write_call(tile_op, def.cpp);
      if (!automatic_) code_.line("pipe_barrier(PIPE_V);");
      return code_.line("TMAXS({0}, {0}, {1}(0));", main.name, cpp_type(main.type.element));
    case CallStyle::Debug: return write_print(tile_op);
    case CallStyle::Indexed: return write_indexed(tile_op);
    case CallStyle::Pattern: return write_pattern(tile_op);
    case CallStyle::Matches: return write_matches(tile_op);
    case CallStyle::Sort: return write_sort(tile_op);
    case CallStyle::Merge: return write_merge(tile_op);
    case CallStyle::Histogram: return write_histogram(tile_op);
    case CallStyle::Random: return write_random(tile_op);
    case CallStyle::Triangle: return write_triangle(tile_op);
  }
}

std::string ProgramWriter::scalar_for(const TileOperand& scalar, const TileOperand& tile) const {
  const std::string_view wanted = cpp_type(tile.element());
  const std::string& text = term(scalar.value).text;
  return cpp_type(scalar.element()) == wanted ? text : fmt::format("{}({})", wanted, text);
}

void ProgramWriter::write_element_access(const TileOp& op) {
  const std::string call =
      fmt::format("{}.{}({}", tile_of(op.main()).name, op.def->cpp, term(op.offsets()[0].value).text);
  if (op.def->has_result) return define(op.op->results[0], call + ")");
  code_.line("{}, {});", call, scalar_for(op.scalars()[0], op.main()));
}

void ProgramWriter::write_k_alignment(const Op& op, const Tile& left) {
  if (const auto flag = k_alignment_.find(&op); flag != k_alignment_.end())
    code_.line("{}.SetKAligned({});", left.name, flag->second);
}

void ProgramWriter::write_matmul(const TileOp& op) {
  const TileOperand& a = op["a"];
  const TileOperand& b = op["b"];
  const Tile& result = tile_of(op.main());
  const int64_t longest = op.back_end().most_side;
  Conditions sides;
  sides.require_at_most("m", tile_of(a).valid.rows, a.tile().rows, longest);
  sides.require_at_most("k", tile_of(a).valid.cols, a.tile().cols, longest / (is_pair(a.element()) ? 2 : 1));
  sides.require_at_most("n", tile_of(b).valid.cols, b.tile().cols, longest);
  write_guard(*op.op, "multiply these tiles", sides);
  write_k_alignment(*op.op, tile_of(a));
  std::vector<std::string> arguments{result.name};
  for (const TileOperand& source : op.sources()) {
    const Tile& tile = tile_of(source);
    // The library wants one type for an accumulator and the result, and the hardware adds to the result's
    // bytes.
    if (source.def->role == OperandRole::Accumulator)
      arguments.insert(arguments.begin() + 1, tile.type == result.type ? tile.name : result.name);
    else
      arguments.push_back(numbers_of(op, source));
    // In auto mode this places the scales, wherever it stands.
    if (automatic_ && holds_scales(source.tile().space))
      code_.line("TGET_SCALE_ADDR({}, {});", tile.name, arguments.end()[-2]);
  }
  code_.line("{}", call_of(op.def->cpp, phase_of(work_of(*op.op), "AccPhase"), arguments));
}

void ProgramWriter::write_iota(const TileOp& op) {
  const Type& result = tile_of(op.main()).type;
  std::vector<std::string> parameters{tile_type(result), std::string(cpp_type(result.element)),
                                      op.op->attributes.flag("descending") ? "1" : "0"};
  if (op.scratch() != nullptr)
    parameters.insert(parameters.begin() + 1, tile_type(tile_of(*op.scratch()).type));
  write_call(op, op.def->cpp, parameters);
}

// Which of the library's three functions is right depends on the tiles, whatever the op is called.
void ProgramWriter::write_fill_pad(const TileOp& op) {
  const Tile& source = tile_of(op["a"]);
  const Tile& result = tile_of(op["d"]);
  if (result.type.tile.space == Space::L1) {
    const std::string& type = tile_type(result.type);
    return write_call(op, op_named("pto.tfillpad").cpp, {type, type + "::PadVal"});
  }
  if (source.type.tile.rows != result.type.tile.rows || source.type.tile.cols != result.type.tile.cols)
    return write_call(op, op_named("pto.tfillpad_expand").cpp);
  const bool in_place = source.name == result.name || (source.address && source.address == result.address);
  write_call(op, op_named(in_place ? "pto.tfillpad_inplace" : "pto.tfillpad").cpp);
}

ScratchUse ProgramWriter::most_scratch_use(const TileOp& op) const {
  const auto largest = [&](const TileOperand& operand) {
    const Tile& tile = tile_of(operand);
    TileRef ref = tile.type.storage(kernel_.arch);
    ref.rows = static_cast<int32_t>(tile.valid.rows.known.value_or(operand.tile().rows));
    ref.cols = static_cast<int32_t>(tile.valid.cols.known.value_or(operand.tile().cols));
    return ref;
  };
  const TileRef source = largest(op.operands[0]);
  TileRef result = largest(op.main());
  const ScratchUse full = op.scratch_use(source, result);
  if (tile_of(op.main()).valid.cols.known) return full;
  // Ragged rows can take more than full ones.
  --result.cols;
  const ScratchUse ragged = op.scratch_use(source, result);
  return ragged.bytes > full.bytes ? ragged : full;
}

std::optional<ProgramWriter::Tile> ProgramWriter::scratch_for(const TileOp& op) {
  const ScratchUse use = most_scratch_use(op);
  if (const TileOperand* given = op.scratch()) {
    TileRef room = tile_of(*given).type.storage(kernel_.arch);
    room.rows = given->tile().rows;
    room.cols = given->tile().cols;
    if (const auto shortage = op.scratch_shortage(use, room)) fail_at(op.op->location, "{}", *shortage);
    return tile_of(*given);
  }
  if (op.def->default_scratch == nullptr) return std::nullopt;
  const std::optional<Type> type = op.def->default_scratch(op, tile_of(op.main()).type.tile, use);
  return type ? std::optional(supply_scratch(op, *type)) : std::nullopt;
}

void ProgramWriter::write_call(const TileOp& op, std::string_view function,
                               std::vector<std::string> parameters) {
  const auto argument = [&](const TileOperand& tile) {
    return op.def->cost == CostClass::Convert ? numbers_of(op, tile) : tile_of(tile).name;
  };
  std::vector<std::string> arguments;
  for (const TileOperand& destination : op.destinations()) arguments.push_back(argument(destination));
  for (const TileOperand& source : op.sources()) arguments.push_back(argument(source));
  for (const TileOperand& scalar : op.scalars())
    arguments.insert(op.scalar_first ? arguments.begin() + 1 : arguments.end(),
                     scalar_for(scalar, op.operands[0]));
  const std::optional<Tile> scratch = scratch_for(op);
  if (scratch) arguments.push_back(scratch->name);
  for (size_t i = 0; const std::string_view name : op.def->call_order)
    arguments.at(i++) = name == "tmp"                               ? scratch.value().name
                        : op[name].def->role == OperandRole::Scalar ? scalar_for(op[name], op.main())
                                                                    : tile_of(op[name]).name;
  if (op.def->modes != nullptr)
    for (std::string& mode : op.def->modes(op)) arguments.push_back(std::move(mode));
  if (kernel_.arch == Arch::A5 && op.op->attributes.word("precisionType") == "high_precision")
    parameters.push_back(fmt::format("{}::HIGH_PRECISION", op.def->algorithm));
  code_.line("{}", call_of(function, parameters, arguments));
  // The synchroniser has not seen this scratch, which the next such call overwrites.
  if (scratch && op.scratch() == nullptr && !automatic_ && kernel_.arch == Arch::A2A3)
    code_.line("pipe_barrier(PIPE_V);");
}

}  // namespace ptolab
