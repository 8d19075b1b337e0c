#include "compiler/emit/cpp.h"

#include <algorithm>

#include "compiler/emit/cache_bypass.h"
#include "compiler/emit/program_writer.h"
#include "compiler/ir/across_cores.h"
#include "compiler/ir/block_cores.h"
#include "compiler/ir/edit.h"
#include "compiler/ir/entry_arguments.h"
#include "compiler/passes/synchronise.h"

namespace ptolab {
namespace {

constexpr std::string_view kFromBits = R"(template <class T>
static T from_bits(uint64_t bits) {
  T value;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}
)";

std::string stem_of(const Kernel& kernel, const CppOptions& options) {
  return Identifiers().fresh(kernel.name + options.suffix);
}

/// The host pass has no arithmetic on short floats, so a launch passes those as their bits.
bool passes_as_bits(const Type& type) {
  return type.kind == TypeKind::Scalar && is_float(type.element) && size_of(type.element) <= 2;
}

std::string launch_type(const Type& type, std::string_view pointer) {
  if (type.kind == TypeKind::Pointer) return std::string(pointer);
  return passes_as_bits(type) ? fmt::format("uint{}_t", 8 * size_of(type.element)) : cpp_type(type);
}

/// On A2/A3 a launch of one kind of core cannot signal unless it is set up like a mixed one
/// (pto-isa docs/isa/SYNCALL.md).
bool signals_among(CoreKind core, const Kernel& kernel) {
  return kernel.programs.size() == 1 && kernel.programs[0].core == core && needs_sync_address(kernel);
}

void write_entry(const Kernel& kernel, const CppOptions& options, Code& code) {
  Identifiers names;
  for (const Program& program : kernel.programs)
    names.numbered(cpp_function_name(kernel, program.core, options));
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  if (needs_sync_address(kernel)) parameters.emplace_back("__gm__ uint8_t* sync_address");
  if (needs_cache_offset(kernel)) parameters.emplace_back("uint64_t cache_offset");
  for (const auto& [hint, type] : kernel.parameters) {
    if (const std::optional<LaunchParameter> bound = launch_parameter(hint, type)) {
      arguments.emplace_back(kLaunchParameterCalls[*bound]);
      continue;
    }
    const std::string name = names.fresh(hint);
    parameters.push_back(fmt::format("{} {}", launch_type(type, "__gm__ uint8_t*"), name));
    arguments.push_back(type.kind == TypeKind::Pointer ? fmt::format("({}){}", cpp_type(type), name)
                        : passes_as_bits(type)
                            ? fmt::format("__builtin_bit_cast({}, {})", cpp_type(type), name)
                            : name);
  }
  if (signals_among(CoreKind::Vector, kernel))
    code.line("#if defined(__CCE__)\nPTO_SYNCALL_AIV_KERNEL_META({});\n#endif",
              cpp_entry_name(kernel, options));
  if (signals_among(CoreKind::Cube, kernel))
    code.line("// Compile this for dav-c220, as a mixed kernel. For dav-c220-cube its signals would hang.");
  code.line("extern \"C\" __global__ AICORE void {}({}) {{", cpp_entry_name(kernel, options),
            comma_list(parameters));
  for (const Program& program : kernel.programs) {
    std::vector<std::string> own;
    for (const int parameter : program.parameters) own.push_back(arguments[parameter]);
    if (needs_cache_offset(program.function)) own.emplace_back("cache_offset");
    const bool first_alone =
        program.core == CoreKind::Vector && kernel.programs.size() > 1 && vector_cores_per_block(kernel) == 1;
    code.line("#if defined(__DAV_{}__)", program.core == CoreKind::Cube ? "CUBE" : "VEC");
    if (needs_sync_address(kernel)) code.line("set_ffts_base_addr((uint64_t)sync_address);");
    code.line("{}{}({});", first_alone ? "if (get_subblockid() == 0) " : "",
              cpp_function_name(kernel, program.core, options), comma_list(own));
    code.line("#endif");
  }
  code.line("}}");
}

void require_launchable(const Kernel& kernel) {
  require_whole(kernel, "written as C++");
  if (!kernel.breaches.empty()) fail_at(kernel.breaches[0].location, "{}", kernel.breaches[0].message);
  for (const Program& program : kernel.programs) {
    const Function& function = program.function;
    if (const int cores = stated_vector_cores(function); cores != kVectorCoresPerBlock)
      fail(
          "{} is written for {} vector core(s) to a cube core, but the PTO library and every card have {}, "
          "so "
          "there is no C++ for it; only the simulator runs a chip with this ratio of vector_cores to "
          "cube_cores",
          kernel.name, cores, kVectorCoresPerBlock);
    for (const Function::ValueInfo& value : function.values)
      if (value.type.points_into)
        fail_at(function.location, "a launch cannot pass %{}, which points into a core's own memory",
                value.name);
    for (const Op& op : function.body.ops)
      if (allocates_argument(op))
        fail_at(op.location, "a launch cannot pass the tile %{}; call @{} from a kernel that allocates it",
                function.values[op.results[0]].name, kernel.name);
  }
}

void write_kernel(const Compiled& compiled, const Chip& chip, const CppOptions& options, Code& code) {
  const Kernel& kernel = compiled.kernel;
  if (compiled.choices.sync == SyncMode::Ideal && !options.automatic)
    fail("--sync ideal exists only in the simulator, so there is no C++ for it");
  require_launchable(kernel);
  code.line(
      "// {}: {}", as_comment(kernel.name),
      options.automatic ? "the vendor's compiler places and synchronises" : to_string(compiled.choices));
  for (const auto& [parameter, bytes] : lay_out_fifos(kernel).bytes_per_block)
    code.line("// {} must hold {} bytes of FIFO slots for each block.",
              as_comment(kernel.parameters[parameter].name), bytes);
  for (Program program : kernel.programs) {
    if (options.automatic) remove_synchronisation(program.function);
    remove_unused_ops(program.function);
    code.line("#if defined(__DAV_{}__)", program.core == CoreKind::Cube ? "CUBE" : "VEC");
    code.append(ProgramWriter(kernel, program, chip, options.automatic)
                    .write(cpp_function_name(kernel, program.core, options)));
    code.line("#endif\n");
  }
  write_entry(kernel, options, code);
  code.line("");
}

/// `values` has an expression for each of the kernel's parameters.
void write_launch(const Kernel& kernel, const CppOptions& options, std::string_view blocks,
                  const std::vector<std::string>& values, bool past_l2, Code& code) {
  std::vector<std::string> arguments;
  if (needs_sync_address(kernel)) arguments.emplace_back("(uint8_t*)sync_address");
  if (needs_cache_offset(kernel)) arguments.emplace_back(past_l2 ? "cache_offset" : "uint64_t{0}");
  for (size_t i = 0; i < values.size(); ++i) {
    const auto& [name, type] = kernel.parameters[i];
    if (!launch_parameter(name, type))
      arguments.push_back((type.kind == TypeKind::Pointer ? "(uint8_t*)" : "") + values[i]);
  }
  code.line("{}<<<{}, nullptr, stream>>>({});", cpp_entry_name(kernel, options), blocks,
            comma_list(arguments));
}

void write_kernel_launchers(const Kernel& kernel, const CppOptions& options, bool past_l2, Code& code) {
  const std::string_view ending = past_l2 ? kPastL2 : "";
  Identifiers names;
  names.numbered(cpp_entry_name(kernel, options));
  std::vector<std::string> parameters{"uint32_t blocks", "void* stream"};
  std::vector<std::string> unpacked{"blocks", "stream"};
  if (needs_sync_address(kernel)) {
    parameters.emplace_back("void* sync_address");
    unpacked.emplace_back("sync_address");
  }
  if (past_l2) {
    parameters.emplace_back("uint64_t cache_offset");
    unpacked.emplace_back("cache_offset");
  }
  std::vector<std::string> values;
  for (const auto& [hint, type] : kernel.parameters) {
    values.push_back(names.fresh(hint));
    if (launch_parameter(hint, type)) continue;
    parameters.push_back(fmt::format("{} {}", launch_type(type, "void*"), values.back()));
    unpacked.push_back(
        fmt::format("from_bits<{}>(words[{}])", launch_type(type, "void*"), values.size() - 1));
  }
  code.line("{}extern \"C\" void call_kernel{}({}) {{", past_l2 ? "\n" : "", ending, comma_list(parameters));
  write_launch(kernel, options, "blocks", values, past_l2, code);
  code.line("}}\n{}", past_l2 ? "" : fmt::format("\n{}", kFromBits));
  code.line(
      "extern \"C\" void {}{}(uint32_t blocks, void* stream, void* sync_address, {}const uint64_t* words) {{",
      kPackedLauncherName, ending, past_l2 ? "uint64_t cache_offset, " : "");
  code.line("call_kernel{}({});", ending, comma_list(unpacked));
  code.line("}}");
}

/// Tells the caller what to allocate: each tensor's shape, the bytes of workspace, and constants' contents.
void describe_parameters(const TaskGraph& graph, const std::vector<std::string>& values, Code& code) {
  std::map<std::string, std::string> symbols;
  std::vector<std::string> dimensions;
  for (size_t i = 0; i < values.size(); ++i)
    if (graph.parameters[i].role == ParameterRole::Dimension)
      dimensions.push_back("int64_t " + (symbols[graph.parameters[i].name] = values[i]));
  for (size_t i = 0; i < values.size(); ++i) {
    const GraphParameter& parameter = graph.parameters[i];
    if (!parameter.shape) continue;
    code.line("// {}: {}, {}{}", values[i], kParameterRoleNames[parameter.role],
              kElementNames[parameter.type.element], as_comment(to_string(*parameter.shape)));
    if (parameter.role != ParameterRole::Constant && parameter.role != ParameterRole::Workspace) continue;
    Term bytes = term_of(product_of(*parameter.shape) * size_of(parameter.type.element), symbols);
    code.line("extern \"C\" int64_t bytes_of_{}({}) {{ return {}; }}", values[i], comma_list(dimensions),
              bytes.text);
    if (parameter.contents)
      code.line("extern \"C\" const char contents_of_{}[] =\n    {};", values[i],
                as_string_literal(*parameter.contents));
  }
}

void write_graph_launcher(const TaskGraph& graph, const CppOptions& options, bool past_l2, Code& code) {
  Identifiers names;
  for (const Task& task : graph.tasks) names.numbered(cpp_entry_name(task.compiled.kernel, options));
  std::vector<std::string> parameters{"void* stream"};
  if (std::ranges::any_of(graph.tasks,
                          [](const Task& task) { return needs_sync_address(task.compiled.kernel); }))
    parameters.emplace_back("void* sync_address");
  if (past_l2) parameters.emplace_back("uint64_t cache_offset");
  std::vector<std::string> values;
  for (const GraphParameter& parameter : graph.parameters) {
    values.push_back(names.fresh(parameter.name));
    parameters.push_back(fmt::format("{} {}", launch_type(parameter.type, "void*"), values.back()));
  }
  if (!past_l2) describe_parameters(graph, values, code);
  code.line("\nextern \"C\" void call_graph{}({}) {{", past_l2 ? kPastL2 : "", comma_list(parameters));
  for (const Task& task : graph.tasks) {
    std::vector<std::string> own;
    for (const int parameter : task.parameters) own.push_back(values[parameter]);
    write_launch(task.compiled.kernel, options, std::to_string(task.blocks), own, past_l2, code);
  }
  code.line("}}");
}

}  // namespace

std::string cpp_entry_name(const Kernel& kernel, const CppOptions& options) {
  return stem_of(kernel, options) + (signals_among(CoreKind::Vector, kernel) ? "_kernel_mix_aiv" : "_kernel");
}

std::string cpp_function_name(const Kernel& kernel, CoreKind core, const CppOptions& options) {
  return fmt::format("{}_on_{}", stem_of(kernel, options), kCoreKindNames[core]);
}

std::string emit_cpp(const Compiled& compiled, const Chip& chip, const CppOptions& options) {
  return emit_cpp(single_task_graph(compiled, 1), chip, options);
}

std::string emit_cpp(const TaskGraph& graph, const Chip& chip, const CppOptions& options) {
  require_safe_bypass(graph, chip);
  Code kernels;
  Code host;
  std::set<std::string> written;
  for (const Task& task : graph.tasks)
    if (written.insert(task.compiled.kernel.name).second)
      locating_errors(task, [&] { write_kernel(task.compiled, chip, options, kernels); });
  const auto write_launchers = [&](bool past_l2) {
    if (is_bare_kernel(graph))
      write_kernel_launchers(graph.tasks[0].compiled.kernel, options, past_l2, host);
    else
      write_graph_launcher(graph, options, past_l2, host);
  };
  write_launchers(false);
  if (std::ranges::any_of(graph.tasks,
                          [](const Task& task) { return needs_cache_offset(task.compiled.kernel); }))
    write_launchers(true);
  // Only the vendor's compiler has it.
  constexpr std::string_view kTrap = "#if !defined(__CCE__)\n#define trap() __builtin_trap()\n#endif\n\n";
  return fmt::format(
      "// Written by ptolab for {} ({}){}.\n#include <pto/pto-inst.hpp>\n\nusing namespace pto;\n\n{}{}{}"
      "#if !defined(__CPU_SIM)\n{}#endif\n",
      as_comment(chip.name), kArchNames[chip.arch], options.automatic ? ", to be compiled in auto mode" : "",
      kernels.text().find(" trap();") == std::string::npos ? "" : kTrap,
      helpers_for(kernels.text(), "static PTO_INTERNAL"), kernels.text(), host.text());
}

bool is_built_as_mixed(const Kernel& kernel) {
  return kernel.programs.size() > 1 || signals_among(CoreKind::Cube, kernel);
}

bool needs_sync_address(const Kernel& kernel) {
  return kernel.arch == Arch::A2A3 && any_op(kernel, [](const Op& op) {
           return op.code() == OpCode::InitializeFifo ||
                  (op.code() >= OpCode::CrossSet && op.code() <= OpCode::GridBarrier);
         });
}

int64_t fifo_bytes_per_block(const Kernel& kernel, int parameter) {
  return lay_out_fifos(kernel).bytes_per_block[parameter];
}

}  // namespace ptolab
