// The library's calls for the ops that gather, sort and generate, where their modes are template arguments.
#include <cctype>

#include "compiler/emit/program_writer.h"
#include "compiler/ir/ops/arranging.h"
#include "compiler/ir/ops/families.h"

namespace ptolab {
namespace {

/// The library's name for an attribute's value, such as GatherOOB::Clamp.
std::string enumerator(std::string_view type, std::string_view word, std::string_view otherwise) {
  std::string name(word.empty() ? otherwise : word);
  name[0] = static_cast<char>(std::toupper(name[0]));
  return fmt::format("{}::{}", type, name);
}

}  // namespace

std::string ProgramWriter::declare_table(Value value, std::optional<int> stated_cols) {
  CppWindow window{fields_[value][0], sides_of(value)};
  const auto last = window.sides.end() - 1;
  if (stated_cols) last->size = *stated_cols == kDynamic ? Term(last->size.text) : Term(*stated_cols);
  window.sides.erase(
      std::remove_if(window.sides.begin(), last, [](const CppWindow::Side& side) { return side.size.is(1); }),
      last);
  return declare_window(value, window, GlobalLayout::ND);
}

void ProgramWriter::write_indexed(const TileOp& op) {
  const Attributes& attributes = op.op->attributes;
  const Tile& data = tile_of(op["data"]);
  const bool on_a5 = kernel_.arch == Arch::A5;
  // A5 wants the table's width to be the same template argument as the tile's.
  const bool whole_rows = on_a5 && data.type.tile.space == Space::UB && !indexes_elements(*op.op);
  const std::string table =
      declare_table(op["table"].value, whole_rows ? std::optional(data.type.tile.valid_cols) : std::nullopt);
  const auto name = [&](const TileOperand& operand) {
    return operand.type->kind == TypeKind::Tile ? tile_of(operand).name : declare_table(operand.value);
  };
  std::vector<std::string> parameters{enumerator("Coalesce", attributes.word("coalesce"), "row")};
  std::vector<std::string> arguments{data.name, table, name(op["indices"])};
  if (op.def->global_use == GlobalUse::Read) {
    parameters.push_back(enumerator("GatherOOB", attributes.word("gatherOob"), "undefined"));
    if (op.windows().back().def->is_updated) arguments.push_back(name(op.windows().back()));
  } else {
    std::swap(arguments[0], arguments[1]);
    parameters.push_back(enumerator("ScatterAtomicOp", attributes.word("scatterAtomicOp"), "none"));
    parameters.push_back(enumerator("ScatterOOB", attributes.word("scatterOob"), "undefined"));
    if (on_a5)
      parameters.push_back(enumerator("ScatterConflict", attributes.word("scatterConflict"), "last"));
  }
  code_.line("{}", call_of(op.def->cpp, parameters, arguments));
}

void ProgramWriter::write_pattern(const TileOp& op) {
  const bool gathers = op.def->cpp == "TGATHER";
  std::vector<std::string> parameters{
      fmt::format("MaskPattern::{}", op.op->attributes.word("maskPattern")),
      fmt::format("{}_{}", gathers ? "GatherAxis::GATHER" : "ScatterAxis::SCATTER",
                  mask_pattern_of(*op.op).of_rows ? "COL" : "ROW")};
  if (gathers)
    parameters.insert(parameters.begin(),
                      {tile_type(tile_of(op["d"]).type), tile_type(tile_of(op["a"]).type)});
  write_call(op, op.def->cpp, parameters);
}

// The library's call takes only integers for thresholds, and on A2/A3 writes far beyond its scratch tile.
void ProgramWriter::write_matches(const TileOp& op) {
  const Tile& a = tile_of(op["a"]);
  const Tile& d = tile_of(op["d"]);
  const std::string row = names_.fresh("row");
  const std::string col = names_.fresh("column");
  const std::string count = names_.fresh("count");
  const std::string place = fmt::format("{} * {} + {}", row, a.type.tile.cols, col);
  const std::string_view compared = is_float(a.type.element) ? "float" : "int64_t";
  const auto handshake = [&](std::string_view from, std::string_view to) {
    for (const std::string_view step : {"set", "wait"})
      code_.line("{}_flag(PIPE_{}, PIPE_{}, EVENT_ID0);", step, from, to);
  };
  handshake("V", "S");
  code_.line("for (int64_t {0} = 0; {0} < {1}; ++{0}) {{", row, a.valid.rows.text);
  code_.line("int64_t {} = 0;", count);
  code_.line("for (int64_t {0} = 0; {0} < {1} && {2} < {3}; ++{0}) {{", col, a.valid.cols.text, count,
             d.valid.cols.text);
  code_.line("if ({0}({1}.GetValue({2})) {3} {0}({4})) {5}.SetValue({6} * {7} + {8}++, {9} + {2});", compared,
             a.name, place,
             op.op->attributes.word("cmpMode") == "gt" ? ">" : "==", term(op["threshold"].value).text, d.name,
             row, d.type.tile.cols, count, op.op->attributes.integer("offset", op.op->location).value_or(0));
  code_.line("}}");
  code_.line("{}.SetValue({}, {});", tile_of(op["counts"]).name, row, count);
  code_.line("}}");
  handshake("S", "V");
}

// Without a scratch tile, the library leaves out the end of a row that is no whole run.
void ProgramWriter::write_sort(const TileOp& op) {
  const Tile& a = tile_of(op["a"]);
  if (op.scratch() != nullptr || a.valid.cols.known.value_or(1) % kSortedRun == 0)
    return write_call(op, op.def->cpp);
  const Tile scratch = supply_scratch(op, ops::plain_tile(a.type.element, 1, a.type.tile.cols));
  code_.line("{}", call_of(op.def->cpp, {},
                           {tile_of(op["d"]).name, a.name, tile_of(op["indices"]).name, scratch.name}));
}

void ProgramWriter::write_merge(const TileOp& op) {
  const Tile& d = tile_of(op["d"]);
  if (op.sources().size() == 1)
    return code_.line("{}({}, {}, uint32_t({}));", op.def->cpp, d.name, tile_of(op["a"]).name,
                      term(op["length"].value).text);
  const Tile scratch = scratch_for(op).value();
  // No op reads the counts, so they need not reach the kernel's own vector.
  const std::string executed = names_.fresh("executed");
  code_.line("MrgSortExecutedNumList {};", executed);
  std::vector<std::string> parameters{tile_type(d.type), tile_type(scratch.type)};
  std::vector<std::string> arguments{d.name, executed, scratch.name};
  for (const TileOperand& list : op.sources()) {
    parameters.push_back(tile_type(tile_of(list).type));
    arguments.push_back(tile_of(list).name);
  }
  parameters.emplace_back(op.op->attributes.flag("exhausted") ? "true" : "false");
  code_.line("{}", call_of(op.def->cpp, parameters, arguments));
  // The synchroniser has not seen this scratch, which the next such call overwrites.
  if (op.scratch() == nullptr && !automatic_ && kernel_.arch == Arch::A2A3)
    code_.line("pipe_barrier(PIPE_V);");
}

void ProgramWriter::write_random(const TileOp& op) {
  std::vector<std::string> words;
  for (const TileOperand& word : op.scalars()) words.push_back("uint32_t(" + term(word.value).text + ")");
  const std::string key = names_.fresh("key");
  const std::string counter = names_.fresh("counter");
  code_.line("TRandomKey {} = {{{}, {}}};", key, words[0], words[1]);
  code_.line("TRandomCounter {} = {{{}, {}, {}, {}}};", counter, words[2], words[3], words[4], words[5]);
  code_.line("{}<{}>({}, {}, {});", op.def->cpp,
             op.op->attributes.integer("rounds", op.op->location).value_or(10), tile_of(op["d"]).name, key,
             counter);
}

void ProgramWriter::write_triangle(const TileOp& op) {
  const Tile& d = tile_of(op["d"]);
  code_.line("{}<{}, {}>({}, int32_t({}));", op.def->cpp, tile_type(d.type),
             op.op->attributes.integer("upperOrLower", op.op->location).value_or(0), d.name,
             term(op["diagonal"].value).text);
}

void ProgramWriter::write_histogram(const TileOp& op) {
  write_call(op, op.def->cpp, {fmt::format("HistByte::BYTE_{}", counted_byte_of(*op.op))});
}

void ProgramWriter::write_print(const TileOp& op) {
  code_.line("#if defined(_DEBUG)");
  std::vector<std::string> arguments;
  for (const TileOperand& tile : op.sources()) arguments.push_back(tile_of(tile).name);
  for (const TileOperand& window : op.windows()) arguments.push_back(declare_table(window.value));
  std::vector<std::string> parameters;
  if (std::string format(op.op->attributes.word("printFormat")); !format.empty()) {
    format[format.find('_') + 1] = 'P';
    parameters.push_back(enumerator("PrintFormat", format, {}));
  }
  code_.line("{}", call_of(op.def->cpp, parameters, arguments));
  code_.line("#endif");
}

}  // namespace ptolab
