// The library's call for each tile op but loads and stores.
#include <algorithm>

#include "compiler/emit/program_writer.h"
#include "support/arithmetic.h"

namespace ptolab {
namespace {

std::string_view precise_algorithm(Formula formula) {
  switch (formula) {
    case Formula::Div: return "Div";
    case Formula::Exp: return "Exp";
    case Formula::Log: return "Log";
    case Formula::Sqrt: return "Sqrt";
    case Formula::Rsqrt: return "Rsqrt";
    case Formula::Recip: return "Recip";
    default: return {};
  }
}

/// A subview keeps its parent's width, which TMOV refuses. The maximum of a tile with itself is a copy too.
bool copies_by_maximum(const Type& from, const Type& to) {
  using enum Element;
  const auto is_plain = [](const TileType& tile) {
    return tile.space == Space::UB && tile.order == Order::RowMajor && tile.box_order == Order::Unboxed;
  };
  return is_plain(from.tile) && is_plain(to.tile) &&
         (from.tile.rows != to.tile.rows || from.tile.cols != to.tile.cols) &&
         (to.element == F32 || to.element == F16 || to.element == I32 || to.element == I16);
}

Type plain_tile(Element element, int64_t rows, int64_t cols) {
  constexpr int kAlignment = 32;
  const int height = static_cast<int>(rows);
  const int width = static_cast<int>(round_up(cols, kAlignment));
  return Type{TypeKind::Tile, element, {Space::UB, height, width, height, width}};
}

/// For any other pair the A2/A3 library compiles, and does nothing (TCvt.hpp, GenCastCall).
bool a2_converts(Element from, Element to) {
  using enum Element;
  switch (from) {
    case F32: return is_float(to) || to == I16 || to == I32 || to == I64;
    case F16: return to == F32 || to == I32 || to == I16 || to == I8 || to == U8;
    case BF16:
    case I64: return to == F32 || to == I32;
    case I32: return to == F32 || to == F16 || to == I16 || to == I64;
    case I16: return to == F32 || to == F16;
    default: return size_of(from) == 1 && to == F16;
  }
}

/// The modes are spelled out wherever they matter, since the library's defaults differ from ours, and between
/// its back ends.
std::vector<std::string> conversion_modes(const Op& op, const Function& function, Arch arch) {
  using enum Element;
  const Element from = function.type_of(op.operands[0]).element;
  const Element to = function.type_of(op.operands.back()).element;
  constexpr EnumNames<Rounding, 6> kModes{{{"RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", "ODD"}}};
  const Rounding rounding = rounding_of(op, function);
  if (arch == Arch::A2A3 && !a2_converts(from, to))
    fail_at(op.location, "A2/A3 has no conversion from {} to {}; go through f16 or f32", kElementNames[from],
            kElementNames[to]);
  if ((rounding == Rounding::Odd && (from != F32 || to != F16)) ||
      (rounding != Rounding::NearestEven && arch == Arch::A2A3 && from == I32 && to == F16))
    fail_at(op.location, "the library ignores the rmode {} from {} to {}", kModes[rounding],
            kElementNames[from], kElementNames[to]);
  std::vector<std::string> modes{fmt::format("RoundMode::CAST_{}", kModes[rounding])};
  const bool may_overflow =
      !is_float(to) || (to != F32 && (is_float(from) || size_of(from) > 2 || from == U16));
  if (saturates(op) || (is_float(from) && !is_float(to) && size_of(to) >= 4))
    modes.emplace_back("SaturationMode::ON");
  else if (may_overflow)
    modes.emplace_back("SaturationMode::OFF");
  return modes;
}

std::string comparison_mode(const Op& op, Element element, Arch arch) {
  constexpr EnumNames<Comparison, 6> kModes{{{"EQ", "NE", "LT", "LE", "GT", "GE"}}};
  const Comparison comparison = kComparisonNames.find(op.attributes.word("cmpMode")).value_or(Comparison::Eq);
  // TCmps.hpp takes any mode on i32 as eq, and the bits of 16-bit integers as f16.
  if (arch == Arch::A2A3 && !is_float(element) && (element != Element::I32 || comparison > Comparison::Ne))
    fail_at(op.location, "A2/A3 compares only floats, and i32 by eq or ne, but not {} by {}",
            kElementNames[element], kComparisonNames[comparison]);
  return fmt::format("CmpMode::{}", kModes[comparison]);
}

}  // namespace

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
  if (op.attributes.flag("ptolab.l2_bypass"))
    fail_at(op.location,
            "the PTO library has no way to bypass L2; remove ptolab.l2_bypass, or set a graph's knob "
            "l2_bypass to off");
  const TileOperands operands = operands_of(op, function_);
  const Form form = op.info->tile.form;
  const Value main = operands.destination != kNoValue ? operands.destination : operands.sources[0];
  const Shape<Term>& valid = tiles_.at(main).valid;
  const bool by_element = form == Form::GetElement || form == Form::SetElement;
  if ((valid.rows.is(0) || valid.cols.is(0)) && !by_element && form != Form::FillPad)
    return code_.line("// {} of an empty tile", op.info->cpp);
  switch (form) {
    case Form::Load:
    case Form::Store: return write_transfer(op, operands);
    case Form::Move:
    case Form::Extract:
    case Form::Insert: return write_copy(op, operands);
    case Form::Matmul:
    case Form::MatmulAccumulate:
    case Form::MatmulBias: return write_matmul(op, operands);
    case Form::GetElement:
      return define(op.results[0], fmt::format("{}.{}({})", tiles_.at(main).name, op.info->cpp,
                                               term(operands.scalars[0]).text));
    case Form::SetElement:
      return code_.line("{}.{}({}, {});", tiles_.at(main).name, op.info->cpp, term(operands.scalars[0]).text,
                        scalar_for(operands.scalars[1], main));
    case Form::Print:
      code_.line("#if defined(_DEBUG)");
      code_.line("{}({});", op.info->cpp, tiles_.at(main).name);
      return code_.line("#endif");
    default: return write_vector_op(op, operands);
  }
}

std::string ProgramWriter::scalar_for(Value scalar, Value tile) const {
  const std::string_view wanted = cpp_type(type_of(tile).element);
  return cpp_type(type_of(scalar).element) == wanted ? term(scalar).text
                                                     : fmt::format("{}({})", wanted, term(scalar).text);
}

void ProgramWriter::write_k_alignment(const Op& op, const Tile& left) {
  if (const auto flag = k_alignment_.find(&op); flag != k_alignment_.end())
    code_.line("{}.SetKAligned({});", left.name, flag->second);
}

void ProgramWriter::write_copy(const Op& op, const TileOperands& operands) {
  const Tile& to = tiles_.at(operands.destination);
  const Tile& from = tiles_.at(operands.sources[0]);
  if (op.info->tile.form == Form::Move && copies_by_maximum(from.type, to.type)) {
    const Shape<Term> moved{smaller_of(to.valid.rows, from.valid.rows),
                            smaller_of(to.valid.cols, from.valid.cols)};
    const std::string source = with_valid(from, moved).name;
    return code_.line("TMAX({0}, {1}, {1});  // TMOV needs equal shapes", with_valid(to, moved).name, source);
  }
  write_k_alignment(op, to);
  std::vector<std::string> parameters = phase_of(work_of(op, function_), "STPhase");
  if (!parameters.empty() && op.info->tile.form != Form::Move)
    fail_at(op.location, "the library's {} takes no stPhase", op.info->cpp);
  if (applies_relu(op))
    parameters.insert(parameters.end(), {tile_type(to.type), tile_type(from.type), kRelu});
  std::vector<std::string> arguments{to.name, from.name};
  if (const auto [row, col] = operands.scalars; row != kNoValue) {
    const TileType& larger = (op.info->tile.form == Form::Extract ? from : to).type.tile;
    Conditions offsets;
    offsets.require_at_most("the row", term(row), larger.rows - 1, UINT16_MAX);
    offsets.require_at_most("the column", term(col), larger.cols - 1, UINT16_MAX);
    write_guard(op, "copy at this offset", offsets);
    arguments.insert(arguments.end(), {term(row).text, term(col).text});
  }
  code_.line("{}", call_of(op.info->cpp, parameters, arguments));
}

void ProgramWriter::write_matmul(const Op& op, const TileOperands& operands) {
  const auto [a, b, c] = operands.sources;
  const Tile& result = tiles_.at(operands.destination);
  constexpr int64_t kLongestSide = 4095;  // TMatmul.hpp
  Conditions sides;
  sides.require_at_most("m", tiles_.at(a).valid.rows, type_of(a).tile.rows, kLongestSide);
  sides.require_at_most("k", tiles_.at(a).valid.cols, type_of(a).tile.cols, kLongestSide);
  sides.require_at_most("n", tiles_.at(b).valid.cols, type_of(b).tile.cols, kLongestSide);
  write_guard(op, "multiply these tiles", sides);
  write_k_alignment(op, tiles_.at(a));
  std::vector<std::string> arguments{result.name, tiles_.at(a).name, tiles_.at(b).name};
  if (op.info->tile.form == Form::MatmulBias) arguments.push_back(tiles_.at(c).name);
  if (op.info->tile.form == Form::MatmulAccumulate) {
    // The library wants one type for both, and the hardware adds to the result's own bytes.
    const Tile& sum = tiles_.at(c);
    arguments.insert(arguments.begin() + 1, sum.type == result.type ? sum.name : result.name);
  }
  code_.line("{}", call_of(op.info->cpp, phase_of(work_of(op, function_), "AccPhase"), arguments));
}

ScratchUse ProgramWriter::most_scratch_use(const Op& op, const TileOperands& operands) const {
  const auto largest = [&](Value value) {
    const Tile& tile = tiles_.at(value);
    TileRef ref = tile.type.storage(kernel_.arch);
    ref.rows = static_cast<int32_t>(tile.valid.rows.known.value_or(type_of(value).tile.rows));
    ref.cols = static_cast<int32_t>(tile.valid.cols.known.value_or(type_of(value).tile.cols));
    return ref;
  };
  const TileRef source = largest(op.info->tile.sources > 0 ? operands.sources[0] : operands.destination);
  TileRef result = largest(operands.destination);
  const ScratchUse full = scratch_use(op, function_, kernel_.arch, source, result);
  if (tiles_.at(operands.destination).valid.cols.known) return full;
  // Ragged rows can take more than full ones.
  --result.cols;
  const ScratchUse ragged = scratch_use(op, function_, kernel_.arch, source, result);
  return ragged.bytes > full.bytes ? ragged : full;
}

std::optional<ProgramWriter::Tile> ProgramWriter::scratch_for(const Op& op, const TileOperands& operands) {
  if (!op.info->tile.scratch) return std::nullopt;
  const ScratchUse use = most_scratch_use(op, operands);
  if (operands.scratch != kNoValue) {
    const Tile& given = tiles_.at(operands.scratch);
    TileRef room = given.type.storage(kernel_.arch);
    room.rows = type_of(operands.scratch).tile.rows;
    room.cols = type_of(operands.scratch).tile.cols;
    if (!use.fits(room)) fail_at(op.location, "{}", describe_short_scratch(op, function_, use));
    return given;
  }
  const Type& source = type_of(op.operands[0]);
  const TileType& result = tiles_.at(operands.destination).type.tile;
  switch (op.info->tile.form) {
    case Form::RowReduce:
      return supply_scratch(op, plain_tile(source.element, source.tile.rows, source.tile.cols));
    case Form::Gather:
      return supply_scratch(op, plain_tile(type_of(operands.sources[1]).element, result.rows, result.cols));
    case Form::Transpose:
      return supply_scratch(
          op, plain_tile(source.element, round_up(source.tile.cols, 32 / size_of(source.element)),
                         source.tile.rows));
    case Form::Select: return supply_scratch(op, plain_tile(Element::U32, 1, 1));
    case Form::Convert:
      // Without scratch, the library would not wrap by way of i32.
      if (use.bytes == 0) return std::nullopt;
      return supply_scratch(op, plain_tile(Element::I32, 1, use.bytes / 4));
    default: return std::nullopt;
  }
}

void ProgramWriter::write_vector_op(const Op& op, const TileOperands& operands) {
  const TileOpInfo& info = op.info->tile;
  const Tile& result = tiles_.at(operands.destination);
  const Value first = info.sources > 0 ? operands.sources[0] : operands.destination;
  std::string_view function = op.info->cpp;
  std::vector<std::string> parameters;
  std::vector<std::string> arguments{result.name};
  for (int i = 0; i < info.sources; ++i) arguments.push_back(tiles_.at(operands.sources[i]).name);
  if (info.scalars > 0)
    arguments.insert(operands.scalar_first ? arguments.begin() + 1 : arguments.end(),
                     scalar_for(operands.scalars[0], first));
  const std::optional<Tile> scratch = scratch_for(op, operands);
  if (scratch) arguments.push_back(scratch->name);

  if (const std::string_view algorithm = precise_algorithm(info.formula);
      kernel_.arch == Arch::A5 && !algorithm.empty() &&
      op.attributes.word("precisionType") == "high_precision")
    parameters.push_back(fmt::format("{}Algorithm::HIGH_PRECISION", algorithm));
  if (info.form == Form::Convert) {
    for (std::string& mode : conversion_modes(op, function_, kernel_.arch))
      arguments.push_back(std::move(mode));
  } else if (info.form == Form::Compare) {
    arguments.push_back(comparison_mode(op, type_of(first).element, kernel_.arch));
  } else if (info.form == Form::ColReduce && operands.scratch != kNoValue) {
    arguments.emplace_back(op.attributes.flag("isBinary") ? "true" : "false");
  } else if (info.form == Form::Iota) {
    parameters = {tile_type(result.type), std::string(cpp_type(result.type.element)),
                  op.attributes.flag("descending") ? "1" : "0"};
    if (operands.scratch != kNoValue)
      parameters.insert(parameters.begin() + 1, tile_type(tiles_.at(operands.scratch).type));
  } else if (info.form == Form::FillPad && result.type.tile.space == Space::L1) {
    if (tiles_.at(first).type != result.type)
      fail_at(op.location, "the library pads a mat tile only from one of the same type");
    function = op_named("pto.tfillpad").cpp;
    parameters = {tile_type(result.type), fmt::format("{}::PadVal", tile_type(result.type))};
  } else if (info.form == Form::FillPad) {
    const Tile& source = tiles_.at(first);
    if (source.type.tile.rows != result.type.tile.rows || source.type.tile.cols != result.type.tile.cols)
      function = op_named("pto.tfillpad_expand").cpp;
    else if (source.name == result.name || (source.address && source.address == result.address))
      function = op_named("pto.tfillpad_inplace").cpp;
  }
  code_.line("{}", call_of(function, parameters, arguments));
  // The synchroniser has not seen this scratch, which the next such call overwrites.
  if (scratch && operands.scratch == kNoValue && !automatic_ && kernel_.arch == Arch::A2A3)
    code_.line("pipe_barrier(PIPE_V);");
}

}  // namespace ptolab
