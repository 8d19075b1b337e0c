#include "tests/kernels.h"

#include <map>
#include <set>
#include <sstream>

#include "compiler/text/printer.h"

namespace ptolab::testing {
namespace {

using Words = std::vector<std::string>;

struct Alias {
  std::string_view name;
  std::string_view fields;
  int rows;
  int cols;
};

constexpr Alias kAliases[] = {
    {"t", "vec, 8x64xf32", 8, 64},
    {"open", "vec, 8x64xf32, valid=?x?", 8, 64},
    {"top", "vec, 4x64xf32", 4, 64},
    {"side", "vec, 8x32xf32", 8, 32},
    {"row", "vec, 1x64xf32", 1, 64},
    {"ints", "vec, 1x64xi32", 1, 64},
    {"column", "vec, 8x1xf32, blayout=col_major", 8, 1},
    {"wide", "vec, 8x128xf32", 8, 128},
    {"big", "vec, 128x64xf32", 128, 64},
    {"mat", "mat, 16x16xf32, blayout=col_major, slayout=row_major", 16, 16},
    {"left", "left, 16x16xf32, slayout=row_major", 16, 16},
    {"right", "right, 16x16xf32, slayout=col_major", 16, 16},
    {"acc", "acc, 16x16xf32, blayout=col_major, slayout=row_major, fractal=1024", 16, 16},
    {"square", "vec, 16x16xf32", 16, 16},
    {"mat64", "mat, 64x64xf32, blayout=col_major, slayout=row_major", 64, 64},
    {"left64", "left, 64x64xf32, slayout=row_major", 64, 64},
    {"right64", "right, 64x64xf32, slayout=col_major", 64, 64},
    {"acc64", "acc, 64x64xf32, blayout=col_major, slayout=row_major, fractal=1024", 64, 64},
};

class Expander {
 public:
  std::string expand(const std::string& line) {
    std::istringstream stream(line);
    Words w;
    for (std::string word; stream >> word;) w.push_back(word);
    note_constants(line);
    if (w.empty()) return "";
    const std::string& head = w[0];
    // A handle that plain IR defines has the last type on its line.
    if (head[0] == '%') types_[head.substr(1)] = w.back();
    if (head == "tile") return tile(w);
    if (head == "load" || head == "store" || head == "atomic") return transfer(w);
    if (head == "sub") {
      types_[w[1]] = "!" + w[5];
      return fmt::format("%{} = pto.subview %{}[{}, {}] sizes [{}, {}] : {} -> !{}", w[1], w[2], value(w[3]),
                         value(w[4]), alias(w[1]).rows, alias(w[1]).cols, types_.at(w[2]), w[5]);
    }
    if (head == "for")
      return fmt::format("scf.for %{} = {} to {} step {} {{", w[1], value(w[2]), value(w[3]),
                         value(w[4] == "{" ? "1" : w[4]));
    if (head == "if") return fmt::format("scf.if %{} {{", w[1]);
    if (head == "set" || head == "wait")
      return fmt::format("pto.{}_flag[<PIPE_{}>, <PIPE_{}>, <EVENT_ID{}>]", head, w[1], w[2], w[3]);
    if (head == "barrier") return fmt::format("pto.barrier <PIPE_{}>", w[1]);
    return head[0] == 't' ? tile_op(w) : line;
  }

  std::string constants() const {
    std::string text = "%half = arith.constant 0.5 : f32 %seven = arith.constant 7 : i32 ";
    for (const std::string& number : indices_)
      text += fmt::format("%c{0} = arith.constant {0} : index ", number);
    for (const std::string& number : addresses_)
      text += fmt::format("%at{0} = arith.constant {0} : i64 ", number);
    return text;
  }

 private:
  static bool is_number(const std::string& word) {
    return word.find_first_not_of("0123456789") == std::string::npos;
  }

  void note_constants(const std::string& line) {
    for (const auto& [prefix, numbers] : {std::pair("%c", &indices_), std::pair("%at", &addresses_)}) {
      for (size_t at = line.find(prefix); at != std::string::npos; at = line.find(prefix, at + 1)) {
        const size_t first = at + std::string_view(prefix).size();
        const std::string digits = line.substr(first, line.find_first_not_of("0123456789", first) - first);
        if (!digits.empty()) numbers->insert(digits);
      }
    }
  }

  std::string value(const std::string& word) {
    if (!is_number(word)) return "%" + word;
    indices_.insert(word);
    return "%c" + word;
  }

  const Alias& alias(const std::string& tile) const {
    return *std::find_if(std::begin(kAliases), std::end(kAliases),
                         [&](const Alias& a) { return a.name == types_.at(tile).substr(1); });
  }

  std::string tile(const Words& w) {
    const bool placed = w.size() > 2 && is_number(w[2]);
    if (placed) addresses_.insert(w[2]);
    types_[w[1]] = "!" + (w.size() > (placed ? 3U : 2U) ? w.back() : "t");
    return fmt::format("%{} = pto.alloc_tile {}: {}", w[1], placed ? "addr = %at" + w[2] + " " : "",
                       types_[w[1]]);
  }

  static std::string tail(const Words& w, size_t first) {
    std::string text;
    for (size_t i = first; i < w.size(); ++i) text += " " + w[i];
    return text;
  }

  std::string transfer(const Words& w) {
    const Alias& shape = alias(w[1]);
    const std::string window =
        fmt::format("%window{} : !pto.partition_tensor_view<{}x{}xf32>", ++windows_, shape.rows, shape.cols);
    const std::string tile = fmt::format("%{} : {}", w[1], types_.at(w[1]));
    return fmt::format(
        "%window{} = pto.partition_view %{}_view, offsets = [{}, %c0], sizes = [{}, {}] : !view pto.{} "
        "ins({}) outs({}){}{}",
        windows_, w[2], value(w[3]), value(std::to_string(shape.rows)), value(std::to_string(shape.cols)),
        w[0] == "load" ? "tload" : "tstore", w[0] == "load" ? window : tile, w[0] == "load" ? tile : window,
        w[0] == "atomic" ? " {atomicType = #pto<atomic_type atomic_add>}" : "", tail(w, 4));
  }

  std::string tile_op(const Words& w) {
    std::string names;
    std::string types;
    size_t i = 2;
    for (; i < w.size() && w[i][0] != '{'; ++i) {
      names += (i > 2 ? ", " : "") + value(w[i]);
      types += (i > 2 ? ", " : "") + (types_.contains(w[i]) ? types_[w[i]] : "index");
    }
    return fmt::format("pto.{} ins({} : {}) outs(%{} : {}){}", w[0], names, types, w[1], types_.at(w[1]),
                       tail(w, i));
  }

  std::map<std::string, std::string> types_{{"half", "f32"}, {"seven", "i32"}};
  std::set<std::string> indices_{"0", "1", "64", "256"};
  std::set<std::string> addresses_;
  int windows_ = 0;
};

void add_outline(const Block& block, std::string& text) {
  for (const Op& op : block.ops) {
    const auto pipe = [&](int index) { return kPipeNames[op.pipe_immediate(index)]; };
    if (op.code() == OpCode::Barrier)
      text += fmt::format("barrier({}) ", pipe(0));
    else if (op.synchronises())
      text += fmt::format("{}({}>{}) ", op.code() == OpCode::SetFlag ? "set" : "wait", pipe(0), pipe(1));
    else if (op.runs_on_pipe())
      text += fmt::format("{} ", op.info->name.substr(4));
    for (const Block& region : op.regions) {
      if (region.ops.empty()) continue;
      text += op.code() == OpCode::For ? "for{ " : &region == op.regions.data() ? "if{ " : "else{ ";
      add_outline(region, text);
      text += "} ";
    }
  }
}

}  // namespace

std::string kernel_text(const std::string& body, Arch arch) {
  Expander expander;
  std::string ops;
  std::istringstream lines(body.substr(body.starts_with('\n') ? 1 : 0));
  for (std::string line; std::getline(lines, line);) ops += expander.expand(line) + "\n";
  std::string text = "!view = !pto.tensor_view<?x?xf32> ";
  for (const Alias& alias : kAliases)
    text += fmt::format("!{} = !pto.tile_buf<{}> ", alias.name, alias.fields);
  text += fmt::format(
      "\nmodule attributes {{pto.target_arch = \"{}\"}} {{ func.func @test(%in: !pto.ptr<f32>, %out: "
      "!pto.ptr<f32>, "
      "%spare: !pto.ptr<f32>, %n: index, %m: index) {{ {}",
      kArchNames[arch], expander.constants());
  for (const std::string_view pointer : {"in", "out", "spare"})
    text += fmt::format(
        "%{0}_view = pto.make_tensor_view %{0}, shape = [%c256, %c64], strides = [%c64, %c1] : !view ",
        pointer);
  return text + "\n" + ops + "return } }\n";
}

KernelSource source_of(const std::string& body, Arch arch) {
  return parse_kernel("test.pto", kernel_text(body, arch));
}

std::string printed(const Compiled& compiled) { return print_module(to_module(compiled.kernel)); }

std::string outline(const Compiled& compiled) {
  std::string text;
  for (const Program& program : compiled.kernel.programs) add_outline(program.function.body, text);
  return text.substr(0, text.size() - 1);
}

RunRequest request_with(const KernelSource& source, int64_t n, int64_t m) {
  RunRequest request{.arguments = Arguments(source.kernel.parameters.size()), .outputs = {1, 2}};
  for (uint64_t i = 0; i < 3; ++i) request.arguments[i] = {.fill = {-1, 1, i << 32}, .seeded = true};
  request.arguments[3] = {.given = true, .scalar = n};
  request.arguments[4] = {.given = true, .scalar = m};
  return request;
}

RunResult run(const KernelSource& source, const CompileOptions& options, int64_t n, int64_t m) {
  return Simulator().run(compile(source.kernel, source.chip, options), source.chip,
                         request_with(source, n, m));
}

std::vector<std::string> faults(const KernelSource& source, const CompileOptions& options, int blocks) {
  const RunRequest request{.arguments = Arguments(source.kernel.parameters.size()), .blocks = blocks};
  std::vector<std::string> texts;
  for (const Finding& finding :
       check_kernel(compile(source.kernel, source.chip, options), source.chip, request).findings)
    texts.push_back(fmt::format("{}: {}", kFaultKindNames[finding.kind], finding.message));
  return texts;
}

std::string error_of(const std::string& text, const CompileOptions& options, const SourceOptions& reading) {
  try {
    const KernelSource source = parse_kernel("test.pto", text, reading);
    require_valid_addresses(compile(source.kernel, source.chip, options).kernel, source.chip);
  } catch (const InputError& error) {
    return fmt::format("{}: {}", error.location.line, error.what());
  }
  return "no error";
}

std::string example_path(const std::string& name) {
  return PTOLAB_SOURCE_DIR "/experiments/kernels/" + name + ".pto";
}

}  // namespace ptolab::testing
