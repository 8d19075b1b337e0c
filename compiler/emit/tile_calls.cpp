// The library's call for each tile op.
#include <algorithm>

#include "compiler/emit/program_writer.h"

namespace ptolab {
namespace {

constexpr size_t kLibraryRank = 5;

std::string call_of(std::string_view function, const std::vector<std::string>& parameters,
                    const std::vector<std::string>& arguments) {
  return fmt::format("{}{}({});", function, parameters.empty() ? "" : "<" + comma_list(parameters) + ">",
                     comma_list(arguments));
}

/// The leading template argument that selects a unit-flag mode, if the op has one.
std::vector<std::string> phase_of(const Work& work, std::string_view type) {
  if (work.unit_flag == UnitFlag::Off) return {};
  return {fmt::format("{}::{}", type, work.unit_flag == UnitFlag::Final ? "Final" : "Partial")};
}

constexpr const char* kRelu = "ReluPreMode::NormalRelu";

/// The template arguments and the constructor's arguments of a Shape or Stride.
std::pair<std::string, std::string> spelled(const std::vector<Term>& terms) {
  std::vector<std::string> fixed(kLibraryRank - terms.size(), "1");
  std::vector<std::string> open;
  for (const Term& term : terms) {
    fixed.push_back(term.known ? term.text : "-1");
    if (!term.known) open.push_back(term.text);
  }
  return {comma_list(fixed), comma_list(open)};
}

/// Whether the library walks the tile along columns in GM: a column-major tile, or a transposed one in L1.
bool wants_columns(const TileType& tile) {
  return (tile.box_order == Order::Unboxed ? tile.order : tile.box_order) == Order::ColumnMajor;
}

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

/// Large enough for the library's call, where the op gives none; nothing if the call can do without.
std::optional<Type> scratch_type(Form form, const Type& source, const Type& destination) {
  const auto plain = [](Element element, int rows, int cols) {
    constexpr int kAlignment = 32;
    cols = (cols + kAlignment - 1) / kAlignment * kAlignment;
    return Type{TypeKind::Tile, element, {Space::UB, rows, cols, rows, cols}};
  };
  switch (form) {
    case Form::RowReduce: return plain(source.element, source.tile.rows, source.tile.cols);
    case Form::Gather: return plain(Element::I32, destination.tile.rows, destination.tile.cols);
    case Form::Transpose: return plain(source.element, source.tile.cols, source.tile.rows);
    case Form::Select: return plain(Element::U32, 1, 1);
    default: return std::nullopt;
  }
}

}  // namespace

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

ProgramWriter::Window ProgramWriter::window_of(const Op& op, Value value) const {
  const std::vector<Term>& fields = fields_[value];
  const size_t rank = fields.size() / 2;
  Window window;
  for (size_t d = 0; d < rank; ++d) {
    const int64_t stated = type_of(value).shape[d];
    const bool is_single = fields[1 + d].is(1) || (stated == 1 && !fields[1 + d].known);
    if (is_single && d + 1 < rank) continue;
    window.sizes.push_back(is_single ? 1 : fields[1 + d]);
    window.strides.push_back(fields[1 + rank + d]);
  }
  if (window.sizes.size() == 1) {
    window.sizes.insert(window.sizes.begin(), 1);
    window.strides.insert(window.strides.begin(), 1);
  }
  if (window.sizes.size() == 2 && touch_rule_of(op, function_).window_flipped) {
    std::swap(window.sizes[0], window.sizes[1]);
    std::swap(window.strides[0], window.strides[1]);
  }
  return window;
}

std::string ProgramWriter::declare_window(const Op& op, Value value, const Window& window, const Type& tile) {
  std::vector<Term> strides = window.strides;
  const size_t rows = strides.size() - 2;
  const auto is_dense = [&](size_t d) {
    return !strides[d].known || strides[d].is(1) || window.sizes[d].is(1);
  };
  bool by_column = wants_columns(tile.tile);
  // A5 also transposes between GM and the cube core's memories.
  if (kernel_.arch == Arch::A5 && tile.tile.space != Space::UB && !is_dense(by_column ? rows : rows + 1))
    by_column = !by_column;
  const size_t inner = by_column ? rows : rows + 1;
  const size_t outer = by_column ? rows + 1 : rows;
  if (!is_dense(inner))
    fail_at(op.location, "the library moves this tile by {}, which need a stride of 1 in GM, but have {}",
            by_column ? "columns" : "rows", strides[inner].text);
  strides[inner] = 1;
  if (window.sizes[outer].is(1)) strides[outer] = by_column ? tile.tile.rows : tile.tile.cols;
  if (std::any_of(strides.begin(), strides.end(),
                  [](const Term& stride) { return stride.known.value_or(0) < 0; }))
    fail_at(op.location, "the library cannot move a window with a negative stride");

  const auto [fixed_sizes, open_sizes] = spelled(window.sizes);
  const auto [fixed_strides, open_strides] = spelled(strides);
  const std::string& type =
      type_alias("Window", fmt::format("GlobalTensor<{}, pto::Shape<{}>, pto::Stride<{}>, pto::Layout::{}>",
                                       cpp_type(type_of(value).element), fixed_sizes, fixed_strides,
                                       by_column ? "DN" : "ND"));
  std::vector<std::string> arguments{term(value).text};
  if (!open_sizes.empty() || !open_strides.empty()) arguments.push_back("{" + open_sizes + "}");
  if (!open_strides.empty()) arguments.push_back("{" + open_strides + "}");
  std::string name = names_.fresh(function_.values[value].name);
  code_.line("{} {}({});", type, name, comma_list(arguments));
  return name;
}

// The op moves the smaller of window and valid region, but the library wants them equal and not empty.
void ProgramWriter::write_transfer(const Op& op, const TileOperands& operands) {
  const bool load = op.info->tile.form == Form::Load;
  const Tile& whole = tiles_.at(load ? operands.destination : operands.sources[0]);
  Window window = window_of(op, operands.window);
  const auto within = [](const Term& valid, int capacity, const Term& size) {
    return size.known.value_or(0) >= capacity ? valid : smaller_of(valid, size);
  };
  Term inner_rows = 1;
  for (size_t d = 1; d + 1 < window.sizes.size(); ++d) inner_rows = inner_rows * window.sizes[d];
  const Shape<Term> moved{within(whole.valid.rows, whole.type.tile.rows, window.sizes[0] * inner_rows),
                          within(whole.valid.cols, whole.type.tile.cols, window.sizes.back())};
  if (moved.rows.known.value_or(1) <= 0 || moved.cols.known.value_or(1) <= 0)
    return code_.line("// {} of an empty window", op.info->cpp);
  window.sizes.back() = moved.cols;
  if (inner_rows.is(1)) {
    window.sizes[0] = moved.rows;
  } else if (moved.rows.known && inner_rows.known) {
    if (*moved.rows.known % *inner_rows.known != 0)
      fail_at(op.location, "the library cannot move {} rows of a window whose rows come in groups of {}",
              moved.rows.text, inner_rows.text);
    window.sizes[0] = *moved.rows.known / *inner_rows.known;
  }

  std::string condition;
  for (const Term* side : {&moved.rows, &moved.cols})
    if (!side->known) condition += fmt::format("{}{} > 0", condition.empty() ? "" : " && ", side->text);
  if (!condition.empty()) code_.line("if ({}) {{", condition);
  const Tile tile = with_valid(whole, moved);
  const std::string global = declare_window(op, operands.window, window, tile.type);
  const Work work = work_of(op, function_);
  std::vector<std::string> parameters = phase_of(work, "STPhase");
  if (const bool adds = work.global_use == GlobalUse::AtomicAdd; adds || applies_relu(op))
    parameters.insert(parameters.end(), {tile_type(tile.type), "decltype(" + global + ")",
                                         adds ? "AtomicType::AtomicAdd" : "AtomicType::AtomicNone"});
  if (applies_relu(op)) parameters.emplace_back(kRelu);
  code_.line("{}", call_of(op.info->cpp, parameters, {load ? tile.name : global, load ? global : tile.name}));
  if (!condition.empty()) code_.line("}}");
}

void ProgramWriter::write_copy(const Op& op, const TileOperands& operands) {
  const Tile& to = tiles_.at(operands.destination);
  const Tile& from = tiles_.at(operands.sources[0]);
  if (op.info->tile.form == Form::Move && copies_by_maximum(from.type, to.type)) {
    const std::string source = with_valid(from, to.valid).name;
    return code_.line("TMAX({}, {}, {});  // TMOV needs equal shapes", to.name, source, source);
  }
  std::vector<std::string> parameters = phase_of(work_of(op, function_), "STPhase");
  if (!parameters.empty() && op.info->tile.form != Form::Move)
    fail_at(op.location, "the library's {} takes no stPhase", op.info->cpp);
  if (applies_relu(op))
    parameters.insert(parameters.end(), {tile_type(to.type), tile_type(from.type), kRelu});
  std::vector<std::string> arguments{to.name, from.name};
  for (const Value offset : operands.scalars)
    if (offset != kNoValue) arguments.push_back(term(offset).text);
  code_.line("{}", call_of(op.info->cpp, parameters, arguments));
}

void ProgramWriter::write_matmul(const Op& op, const TileOperands& operands) {
  const auto [a, b, c] = operands.sources;
  const Tile& result = tiles_.at(operands.destination);
  std::vector<std::string> arguments{result.name, tiles_.at(a).name, tiles_.at(b).name};
  if (op.info->tile.form == Form::MatmulBias) arguments.push_back(tiles_.at(c).name);
  if (op.info->tile.form == Form::MatmulAccumulate) {
    // The library wants one type for both, and the hardware adds to the result's own bytes.
    const Tile& sum = tiles_.at(c);
    arguments.insert(arguments.begin() + 1, sum.type == result.type ? sum.name : result.name);
  }
  code_.line("{}", call_of(op.info->cpp, phase_of(work_of(op, function_), "AccPhase"), arguments));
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
  const std::optional<Type> missing =
      operands.scratch == kNoValue ? scratch_type(info.form, type_of(first), result.type) : std::nullopt;
  if (operands.scratch != kNoValue) arguments.push_back(tiles_.at(operands.scratch).name);
  if (missing) arguments.push_back(supply_scratch(op, *missing).name);

  if (const std::string_view algorithm = precise_algorithm(info.formula);
      kernel_.arch == Arch::A5 && !algorithm.empty() &&
      op.attributes.word("precisionType") == "high_precision")
    parameters.push_back(fmt::format("{}Algorithm::HIGH_PRECISION", algorithm));
  if (info.form == Form::Convert) {
    constexpr EnumNames<Rounding, 6> kModes{{{"RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", "ODD"}}};
    arguments.push_back(fmt::format(
        "RoundMode::CAST_{}", op.attributes.word("rmode") == "NONE" ? "NONE" : kModes[rounding_of(op)]));
    const bool may_wrap = !is_float(result.type.element) &&
                          (!is_float(type_of(first).element) || size_of(result.type.element) < 4);
    if (saturates(op) || may_wrap)
      arguments.emplace_back(saturates(op) ? "SaturationMode::ON" : "SaturationMode::OFF");
  } else if (info.form == Form::Compare) {
    constexpr EnumNames<Comparison, 6> kModes{{{"EQ", "NE", "LT", "LE", "GT", "GE"}}};
    arguments.push_back(
        fmt::format("CmpMode::{}",
                    kModes[kComparisonNames.find(op.attributes.word("cmpMode")).value_or(Comparison::Eq)]));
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
  if (missing && !automatic_ && kernel_.arch == Arch::A2A3) code_.line("pipe_barrier(PIPE_V);");
}

}  // namespace ptolab
