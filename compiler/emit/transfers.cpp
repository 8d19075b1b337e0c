// Loads and stores: one call of the library where that can move the window, and else one for each line.
#include "compiler/emit/program_writer.h"

namespace ptolab {
namespace {

constexpr size_t kLibraryRank = 5;

/// The template arguments and the constructor's arguments of a Shape or Stride.
std::pair<std::string, std::string> spelled(const CppWindow& window, Term CppWindow::Side::* field) {
  std::vector<std::string> fixed(kLibraryRank - window.sides.size(), "1");
  std::vector<std::string> open;
  for (const CppWindow::Side& side : window.sides) {
    const Term& term = side.*field;
    fixed.push_back(term.known ? term.text : "-1");
    if (!term.known) open.push_back(term.text);
  }
  return {comma_list(fixed), comma_list(open)};
}

/// Whether the library walks the tile along columns in GM: a column-major tile, or a transposed one in L1.
bool wants_columns(const TileType& tile) {
  return (tile.box_order == Order::Unboxed ? tile.order : tile.box_order) == Order::ColumnMajor;
}

/// The library never reads the stride along a line, so it must be known to be 1.
void require_dense_lines(const Op& op, const TileType& tile, const CppWindow& window) {
  const auto& [size, stride, strides] = window.along_line();
  if (!stride.is(1) && !size.is(1) && (window.by_column ? tile.rows : tile.cols) != 1)
    fail_at(op.location, "the library moves this tile by {}, which need a stride of 1 in GM, but have {}{}",
            window.by_column ? "columns" : "rows", stride.text,
            stride.known ? "" : ", which is known only at run time");
}

/// Whether each line of the tile starts on a block, in a memory that takes single lines.
bool can_move_by_lines(const CppWindow& window, const TileType& tile, bool load) {
  return (tile.space == Space::UB || load) && tile.order != tile.box_order &&
         window.by_column == wants_columns(tile);
}

}  // namespace

std::vector<CppWindow::Side> ProgramWriter::sides_of(Value window) const {
  const std::vector<Term>& fields = fields_[window];
  const size_t rank = fields.size() / 2;
  std::vector<CppWindow::Side> sides;
  for (size_t d = 0; d < rank; ++d) {
    const bool is_single = type_of(window).shape[d] == 1 && !fields[1 + d].known;
    const Term& stride = fields[1 + rank + d];
    const Range range = stride.known ? Range{*stride.known, *stride.known} : stride_ranges_.of(window, d);
    sides.push_back({is_single ? 1 : fields[1 + d], range.low == range.high ? range.low : stride, range});
  }
  return sides;
}

CppWindow ProgramWriter::window_of(const TileOp& op) const {
  const Value value = op.window()->value;
  CppWindow window{fields_[value][0], sides_of(value)};
  const auto last = window.sides.end() - 1;
  window.sides.erase(
      std::remove_if(window.sides.begin(), last, [](const CppWindow::Side& side) { return side.size.is(1); }),
      last);
  if (window.sides.size() == 1) window.sides.insert(window.sides.begin(), CppWindow::Side{});
  if (window.sides.size() == 2 && op.window_flipped()) std::swap(window.sides[0], window.sides[1]);
  return window;
}

std::string ProgramWriter::declare_window(Value value, const CppWindow& window, GlobalLayout layout) {
  constexpr EnumNames<GlobalLayout, 5> kLayouts{{{"ND", "DN", "NZ", "MX_A_ZZ", "MX_B_NN"}}};
  const auto [fixed_sizes, open_sizes] = spelled(window, &CppWindow::Side::size);
  const auto [fixed_strides, open_strides] = spelled(window, &CppWindow::Side::stride);
  const std::string& type = type_alias(
      "Window", fmt::format("GlobalTensor<{}, pto::Shape<{}>, pto::Stride<{}>, pto::Layout::{}>",
                            cpp_type(type_of(value).element), fixed_sizes, fixed_strides, kLayouts[layout]));
  std::vector<std::string> arguments{window.start.text};
  if (!open_sizes.empty() || !open_strides.empty()) arguments.push_back("{" + open_sizes + "}");
  if (!open_strides.empty()) arguments.push_back("{" + open_strides + "}");
  std::string name = names_.fresh(function_.values[value].name);
  code_.line("{} {}({});", type, name, comma_list(arguments));
  return name;
}

void ProgramWriter::write_transfer_call(const TileOp& op, const Tile& tile, CppWindow window) {
  const TileType& type = tile.type.tile;
  const GlobalLayout layout = window.by_column ? GlobalLayout::DN : GlobalLayout::ND;
  const int64_t longest = window.by_column ? type.rows : type.cols;
  Conditions length;
  length.require_at_most("the length of a row", window.along_line().size, longest,
                         limits_of(op, layout).most_length);
  write_guard(*op.op, "move this window", length);
  const size_t rows = window.sides.size() - 2;
  window.sides[window.by_column ? rows : rows + 1].stride = 1;
  if (CppWindow::Side& lines = window.sides[window.by_column ? rows + 1 : rows]; lines.size.is(1))
    lines.stride = longest;
  write_library_transfer(op, tile, std::move(window), layout);
}

void ProgramWriter::write_library_transfer(const TileOp& op, const Tile& tile, CppWindow window,
                                           GlobalLayout layout) {
  const bool load = op.def->global_use == GlobalUse::Read;
  const Work work = work_of(*op.op);
  const Value value = op.window()->value;
  if (work.l2_bypass)
    window.start = Term(fmt::format("(__gm__ {}*)((__gm__ uint8_t*)({}) + cache_offset)",
                                    cpp_type(type_of(value).element), window.start.text));
  const std::string global = declare_window(value, window, layout);
  std::vector<std::string> parameters = phase_of(work, "STPhase");
  const bool adds = work.global_use == GlobalUse::AtomicAdd;
  const bool per_column = quantisation_of(*op.def) == Quantisation::PerColumn;
  if (adds || applies_relu(*op.op) || quantisation_of(*op.def) != Quantisation::None) {
    parameters.insert(parameters.end(), {tile_type(tile.type), "decltype(" + global + ")"});
    if (per_column) parameters.push_back(tile_type(tile_of(op[kPerColumnForm]).type));
    parameters.emplace_back(adds ? "AtomicType::AtomicAdd" : "AtomicType::AtomicNone");
  }
  if (applies_relu(*op.op)) parameters.emplace_back(kRelu);
  std::vector<std::string> arguments{load ? tile.name : global, load ? global : tile.name};
  add_quantisation(op, arguments);
  code_.line("{}", call_of(per_column ? "TSTORE_FP" : op.def->cpp, parameters, arguments));
}

void ProgramWriter::write_prefetch(const TileOp& op) {
  const Value value = op.window()->value;
  CppWindow window{fields_[value][0], sides_of(value)};
  if (window.sides.size() == 1) window.sides.insert(window.sides.begin(), CppWindow::Side{});
  const Tile& tile = tile_of(op.main());
  require_dense_lines(*op.op, tile.type.tile, window);
  Conditions conditions;
  require_one_call(conditions, window, {INT32_MAX, INT32_MAX}, op, limits_of(op, GlobalLayout::ND));
  write_guard(*op.op, "move this window", conditions);
  write_library_transfer(op, tile, std::move(window), GlobalLayout::ND);
}

void ProgramWriter::write_lines(const TileOp& op, const Tile& tile, const CppWindow& window,
                                const Shape<Term>& moved) {
  const bool by_column = window.by_column;
  const Term index = names_.fresh(by_column ? "column" : "row");
  code_.line("for (int64_t {0} = 0; {0} < {1}; ++{0}) {{", index.text,
             (by_column ? moved.cols : moved.rows).text);
  Type type = tile.type;
  if (type.tile.box_order == Order::Unboxed) (by_column ? type.tile.cols : type.tile.rows) = 1;
  type.tile.valid_rows = type.tile.valid_cols = kDynamic;
  const Tile line = by_column
                        ? part_of(*op.op, tile.name + "_column", tile, type, {0, index}, {moved.rows, 1})
                        : part_of(*op.op, tile.name + "_row", tile, type, {index, 0}, {1, moved.cols});
  write_transfer_call(op, line, window.line(index));
  code_.line("}}");
}

void ProgramWriter::write_unless_empty(const TileOp& op, const Shape<Term>& moved,
                                       const std::function<void()>& write) {
  if (moved.rows.known.value_or(1) <= 0 || moved.cols.known.value_or(1) <= 0)
    return code_.line("// {} of an empty window", op.def->cpp);
  std::string not_empty;
  for (const Term* side : {&moved.rows, &moved.cols})
    if (!side->known) not_empty += fmt::format("{}{} > 0", not_empty.empty() ? "" : " && ", side->text);
  if (!not_empty.empty()) code_.line("if ({}) {{", not_empty);
  write();
  if (!not_empty.empty()) code_.line("}}");
}

// The op moves the smaller of window and valid region, but the library wants them equal and not empty.
void ProgramWriter::write_transfer(const TileOp& op) {
  const WindowForm form = layouts_.form_for(op);
  if (form.is_stacked) return write_stacked_transfer(op, form);
  const bool load = op.def->global_use == GlobalUse::Read;
  const Tile& whole = tile_of(op.main());
  CppWindow window = window_of(op);
  std::vector<CppWindow::Side>& sides = window.sides;
  const auto within = [](const Term& valid, int capacity, const Term& size) {
    return size.known.value_or(0) >= capacity ? valid : smaller_of(valid, size);
  };
  Term group = 1;
  for (size_t d = 1; d + 1 < sides.size(); ++d) group = group * sides[d].size;
  const Term all_rows = sides[0].size * group;
  const Shape<Term> moved{within(whole.valid.rows, whole.type.tile.rows, all_rows),
                          within(whole.valid.cols, whole.type.tile.cols, sides.back().size)};
  write_unless_empty(op, moved, [&] {
    sides.back().size = moved.cols;
    if (moved.rows.known && group.known)
      sides[0].size = *moved.rows.known / *group.known;
    else if (moved.rows != all_rows)
      sides[0].size =
          group.is(1) ? moved.rows : Term(fmt::format("({}) / ({})", moved.rows.text, group.text));
    window.by_column = form.walk == GlobalLayout::DN;
    const TileType& tile = whole.type.tile;
    require_dense_lines(*op.op, tile, window);

    Conditions conditions;
    require_one_call(conditions, window,
                     {window.by_column ? tile.cols : tile.rows, window.by_column ? tile.rows : tile.cols}, op,
                     limits_of(op, form.walk));
    if (group.known && !group.is(1) && moved.rows != all_rows)
      conditions.require_multiple("the number of rows", moved.rows, *group.known);
    else if (!group.known && moved.rows != all_rows)
      conditions.require_at_run_time(fmt::format("({}) % ({}) == 0", moved.rows.text, group.text));

    const std::string test = conditions.test();
    const bool has_lines = can_move_by_lines(window, tile, load);
    if (has_lines && !conditions.failure().empty()) {
      write_lines(op, whole, window, moved);
    } else if (test.empty() || !has_lines) {
      write_guard(*op.op, "move this window", conditions);
      write_transfer_call(op, with_valid(whole, moved), window);
    } else {
      code_.line("if ({}) {{", test);
      write_transfer_call(op, with_valid(whole, moved), window);
      code_.line("}} else {{");
      write_lines(op, whole, window, moved);
      code_.line("}}");
    }
  });
}

}  // namespace ptolab
