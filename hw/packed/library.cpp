#include "hw/packed/library.h"

#include <algorithm>
#include <limits>

#include "compiler/emit/packed.h"
#include "compiler/emit/scalar_writer.h"
#include "compiler/text/parser.h"
#include "hw/packed/abi.h"
#include "hw/packed/stored_graph.h"
#include "hw/toolchain/build_cache.h"
#include "hw/toolchain/embedded_text.h"
#include "support/files.h"
#include "support/installation.h"

namespace ptolab {
namespace {

class LibraryBuilder {
 public:
  LibraryBuilder(const Chip& chip, const LibraryOptions& options) : chip_(chip), options_(options) {}

  void add_graph(TaskGraph graph) {
    const Signature signature = signature_of(graph);
    store_returned_scalar(graph);
    const std::string name = graph.name;
    const std::string bytes =
        store_graph({std::move(graph), chip_, options_.check, signature.result.has_value()});
    const std::string file = fmt::format("graph{}.cbor", symbols_.size());
    folder_.write(file, bytes);
    add(name, emit_packed_entry(name, signature, file, std::ssize(bytes)));
  }

  /// The kernel of a .pto file first, and then the file's other functions.
  void add_functions(const KernelSource& source, const TaskGraph& main) {
    const Module module = source.module(options_.limits);
    std::vector<std::string> names{source.kernel.name};
    const auto want = [&](std::string_view name) {
      if (std::count(names.begin(), names.end(), name) == 0) names.emplace_back(name);
    };
    if (options_.whole_file)
      for (const Function* function : separable_functions(module)) want(function->name);
    for (size_t i = 0; i < names.size(); ++i) {
      const Function& function = *std::find_if(module.functions.begin(), module.functions.end(),
                                               [&](const Function& other) { return other.name == names[i]; });
      // This also refuses recursion, and calls of the wrong types.
      Kernel kernel =
          i == 0 ? source.kernel : extract_kernel(module, chip_.arch, function.name, options_.limits);
      const bool has_peer = kernel.programs.size() > 1 && !kernel.has_common_entry;
      if (!has_peer && runs_on_host(module, function)) {
        add(function.name, emit_host_entry(function));
        walk(function.body, [&](const Op& op) {
          if (op.code() == OpCode::Call) want(op.attributes.word("callee"));
        });
      } else if (i == 0) {
        add_graph(main);
      } else {
        Compiled compiled = compile(std::move(kernel), chip_, options_.build.compile);
        require_valid_addresses(compiled.kernel, chip_);
        add_graph(single_task_graph(std::move(compiled), main.tasks[0].blocks));
      }
    }
  }

  PackedLibrary finish() {
    if (const std::string main = packed_symbol("main");
        std::count(symbols_.begin(), symbols_.end(), main) == 0)
      add("main", fmt::format("EXPORT int {}(void*, const Any* args, int32_t count, Any* result) {{\n"
                              "  return {}(nullptr, args, count, result);\n}}\n",
                              main, symbols_[0]));
    Code head;
    head.line("using namespace ptolab;");
    head.line("const char* const ptolab::kRuntimePath = {};",
              as_string_literal(installed_file(kRuntimeFileName)));
    for (const std::string& symbol : symbols_)
      head.line("EXPORT int {}(void*, const Any*, int32_t, Any*);", symbol);
    folder_.write("library.cpp", fmt::format("{}{}{}{}{}", kPackedAbiText, kPackedEntryText, head.text(),
                                             helpers_for(entries_, "static"), entries_));
    const std::string compiler = find_host_compiler("--emit lib");
    const ProcessResult result =
        run_process({compiler, "-std=c++17", "-O1", "-w", "-fwrapv", "-fPIC", "-shared",
                     "-fvisibility=hidden", "-Wl,-Bsymbolic", "library.cpp", "-o", "library.so", "-ldl"},
                    {.directory = folder_.path()});
    if (!result.succeeded())
      throw MissingError(
          fmt::format("{} {} on the library's entries:\n{}", compiler, result.ending(), result.errors));
    return {read_file(folder_.file("library.so"), std::numeric_limits<int64_t>::max() / 2, "the limit"),
            symbols_};
  }

 private:
  void add(const std::string& name, const std::string& definition) {
    const std::string symbol = packed_symbol(name);
    if (std::count(symbols_.begin(), symbols_.end(), symbol) > 0)
      fail("@{} and another function would both be exported as {}; rename one", name, symbol);
    symbols_.push_back(symbol);
    entries_ += definition;
  }

  const Chip& chip_;
  const LibraryOptions& options_;
  ScratchFolder folder_;
  std::vector<std::string> symbols_;
  std::string entries_;
};

}  // namespace

PackedLibrary build_packed_library(const Workload& workload, const TaskGraph& graph,
                                   const LibraryOptions& options) {
  for (const Task& task : graph.tasks)
    if (task.blocks < 1 || task.blocks > options.limits.blocks)
      fail("--blocks must be from 1 to {} (--max-blocks), but is {}", options.limits.blocks, task.blocks);
  LibraryBuilder builder(workload.chip(), options);
  if (const KernelSource* source = workload.kernel_source())
    source->locating_errors([&] { builder.add_functions(*source, graph); });
  else
    builder.add_graph(graph);
  return builder.finish();
}

std::string first_of_several_kernels(const Input& file, const SourceOptions& options) {
  if (!file.path.ends_with(".pto")) return {};
  Module module;
  try {
    module = parse_module(file.text(options.limits.text_bytes, "--max-text-bytes"), options.limits);
    extract_kernel(module, architecture_of(module).value_or(Arch::A2A3), {}, options.limits);
  } catch (const InputError&) {
    // Any other fault of the file shows again when it is loaded.
    if (const std::vector<const Function*> functions = separable_functions(module); functions.size() > 1)
      return functions[0]->name;
  }
  return {};
}

}  // namespace ptolab
