#include "experiments/validate/kernels/kernel_text.h"

#include <fmt/core.h>

#include <algorithm>

namespace ptolab::validation {
namespace {

Index apply(std::string_view op, const Index& a, const Index& b, int64_t (*fold)(int64_t, int64_t)) {
  KernelText* kernel = a.kernel ? a.kernel : b.kernel;
  if (!kernel) return fold(a.constant, b.constant);
  return {kernel,
          kernel->define(fmt::format("arith.{} {}, {} : index", op, kernel->name_of(a), kernel->name_of(b)))};
}

std::string extent(const Index& index) { return index.kernel ? "?" : std::to_string(index.constant); }

}  // namespace

Index operator+(const Index& a, const Index& b) {
  if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
  return apply("addi", a, b, [](int64_t x, int64_t y) { return x + y; });
}
Index operator-(const Index& a, const Index& b) {
  return apply("subi", a, b, [](int64_t x, int64_t y) { return x - y; });
}
Index operator*(const Index& a, const Index& b) {
  if (a.is(0) || b.is(0)) return 0;
  if (b.is(1)) return a;
  return apply("muli", a, b, [](int64_t x, int64_t y) { return x * y; });
}
Index operator/(const Index& a, const Index& b) {
  return apply("divsi", a, b, [](int64_t x, int64_t y) { return x / y; });
}
Index operator%(const Index& a, const Index& b) {
  return apply("remsi", a, b, [](int64_t x, int64_t y) { return x % y; });
}
Index min(const Index& a, const Index& b) {
  return apply("minsi", a, b, [](int64_t x, int64_t y) { return std::min(x, y); });
}

void KernelText::line(std::string_view text) { body_ += fmt::format("{:{}}{}\n", "", 2 * depth_, text); }

std::string KernelText::fresh_name() { return fmt::format("%v{}", names_++); }

std::string KernelText::define(std::string_view expression) {
  std::string name = fresh_name();
  line(fmt::format("{} = {}", name, expression));
  return name;
}

std::string KernelText::name_of(const Index& index) {
  if (index.kernel) return index.name;
  constants_.insert(index.constant);
  return fmt::format("%c{}", index.constant);
}

GlobalMatrix KernelText::matrix(Element element, int64_t rows, int64_t cols, bool by_columns) {
  const std::string pointer = fresh_name();
  arguments_ +=
      fmt::format("{}{}: !pto.ptr<{}>", arguments_.empty() ? "" : ", ", pointer, kElementNames[element]);
  const std::string type = fmt::format("!pto.tensor_view<?x?x{}>", kElementNames[element]);
  const std::string name = define(fmt::format(
      "pto.make_tensor_view {}, shape = [{}, {}], strides = [{}, {}] {{layout = #pto.layout<{}>}} : {}",
      pointer, name_of(rows), name_of(cols), name_of(by_columns ? 1 : cols), name_of(by_columns ? rows : 1),
      by_columns ? "dn" : "nd", type));
  return {{name, type}, element};
}

Tile KernelText::tile(const TileShape& shape, int64_t address, const Index& valid_rows,
                      const Index& valid_cols) {
  constexpr PerSpace<std::string_view> kLocations{{"vec", "mat", "left", "right", "acc", "bias", "scaling"}};
  constexpr EnumArray<Boxes, std::string_view, 4> kLayouts{{"", ", blayout=col_major, slayout=row_major",
                                                            ", blayout=row_major, slayout=col_major",
                                                            ", blayout=row_major, slayout=row_major"}};
  const std::string type =
      fmt::format("!pto.tile_buf<{}, {}x{}x{}, valid={}x{}{}{}>", kLocations[shape.space], shape.rows,
                  shape.cols, kElementNames[shape.element], extent(valid_rows), extent(valid_cols),
                  kLayouts[shape.boxes], shape.space == Space::L0C ? ", fractal=1024" : "");
  const std::string place = scalar(Element::I64, std::to_string(address)).name;
  const std::string name = define(fmt::format(
      "pto.alloc_tile addr = {}{}{} : {}", place, valid_rows.kernel ? " valid_row = " + valid_rows.name : "",
      valid_cols.kernel ? " valid_col = " + valid_cols.name : "", type));
  return {{name, type}, valid_rows, valid_cols};
}

Operand KernelText::scalar(Element element, std::string_view literal) {
  return {define(fmt::format("arith.constant {} : {}", literal, kElementNames[element])),
          std::string(kElementNames[element])};
}

Index KernelText::identity(std::string_view name) {
  return {this,
          define(fmt::format("arith.index_cast {} : i64 to index", define(fmt::format("pto.get_{}", name))))};
}

void KernelText::block(std::string_view head, const std::function<void()>& body) {
  line(fmt::format("{} {{", head));
  ++depth_;
  body();
  --depth_;
  line("}");
}

void KernelText::loop(const Index& count, const std::function<void(const Index&)>& body) {
  if (count.is(1)) return body(0);
  const Index counter(this, fresh_name());
  block(fmt::format("scf.for {} = {} to {} step {}", counter.name, name_of(0), name_of(count), name_of(1)),
        [&] { body(counter); });
}

void KernelText::if_below(const Index& a, const Index& b, const std::function<void()>& body) {
  block("scf.if " + define(fmt::format("arith.cmpi slt, {}, {} : index", name_of(a), name_of(b))), body);
}

void KernelText::section(CoreKind kind, const std::function<void()>& body) {
  const size_t common = body_.size();
  body();
  end_function(kCoreKindNames[kind],
               fmt::format("pto.kernel_kind = #pto.kernel_kind<{}>", kCoreKindNames[kind]));
  body_.resize(common);
}

Operand KernelText::window(const GlobalMatrix& matrix, const Index& row, const Index& col, const Tile& tile) {
  const std::string type = fmt::format("!pto.partition_tensor_view<{}x{}x{}>", extent(tile.rows),
                                       extent(tile.cols), kElementNames[matrix.element]);
  return {define(fmt::format("pto.partition_view {}, offsets = [{}, {}], sizes = [{}, {}] : {} -> {}",
                             matrix.name, name_of(row), name_of(col), name_of(tile.rows), name_of(tile.cols),
                             matrix.type, type)),
          type};
}

void KernelText::load(const Tile& to, const GlobalMatrix& from, const Index& row, const Index& col,
                      bool l2_bypass) {
  op("tload", {window(from, row, col, to)}, to, l2_bypass ? "ptolab.l2_bypass" : "");
}

void KernelText::store(const Tile& from, const GlobalMatrix& to, const Index& row, const Index& col,
                       std::string_view attributes) {
  op("tstore", {from}, window(to, row, col, from), attributes);
}

void KernelText::op(std::string_view name, std::initializer_list<Operand> inputs, const Operand& output,
                    std::string_view attributes) {
  std::string names;
  std::string types;
  for (const Operand& input : inputs) {
    names += (names.empty() ? "" : ", ") + input.name;
    types += (types.empty() ? "" : ", ") + input.type;
  }
  line(fmt::format("pto.{} ins({} : {}) outs({} : {}){}", name, names, types, output.name, output.type,
                   attributes.empty() ? "" : fmt::format(" {{{}}}", attributes)));
}

void KernelText::flag(std::string_view verb, Pipe from, Pipe to, int64_t id) {
  line(fmt::format("pto.{}_flag[<PIPE_{}>, <PIPE_{}>, <EVENT_ID{}>]", verb, kPipeNames[from], kPipeNames[to],
                   id));
}

void KernelText::hand_over(Pipe from, Pipe to, int64_t id) {
  set(from, to, id);
  wait(from, to, id);
}

void KernelText::barrier(Pipe pipe) {
  if (pipe != Pipe::V || arch_ != Arch::A5) line(fmt::format("pto.barrier <PIPE_{}>", kPipeNames[pipe]));
}

void KernelText::end_function(std::string_view name, std::string_view attribute) {
  functions_ += fmt::format("  func.func @{}({}) attributes {{{}}} {{\n", name, arguments_, attribute);
  for (int64_t constant : constants_)
    functions_ += fmt::format("    %c{0} = arith.constant {0} : index\n", constant);
  functions_ += body_ + "    return\n  }\n";
}

std::string KernelText::finish() {
  if (functions_.empty()) end_function("kernel", "pto.entry");
  return fmt::format("module attributes {{pto.target_arch = \"{}\"}} {{\n{}}}\n", kArchNames[arch_],
                     functions_);
}

}  // namespace ptolab::validation
