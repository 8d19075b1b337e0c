#include "hw/cpu/cpu_program.h"

#include <filesystem>

#include "compiler/cpp/written.h"
#include "compiler/emit/code.h"
#include "compiler/emit/cpp.h"
#include "compiler/ir/across_cores.h"
#include "compiler/ir/ops/transfer_limits.h"
#include "hw/cpu/host_spelling.h"
#include "hw/simulated/simulator.h"
#include "hw/toolchain/embedded_text.h"
#include "hw/toolchain/entry_call.h"

namespace ptolab {
namespace {

/// It calls a function `ptolab_on_CORE` for each core type.
std::string main_of(const Executable& executable) {
  const Kernel& kernel = executable.kernel;
  return fmt::format(
      "int main(int ptolab_count, char** ptolab_words) {{\n"
      "  return harness::run(ptolab_count, ptolab_words, {{{}, {}, {}, {}, pto::NPUArch::{}}});\n}}\n",
      kernel.program_for(CoreKind::Cube) != nullptr ? "ptolab_on_cube" : "nullptr",
      executable.vector_cores > 0 ? "ptolab_on_vector" : "nullptr", executable.vector_cores,
      executable.couples_blocks, kernel.arch == Arch::A5 ? "A5" : "A2A3");
}

/// A hint to the cache changes no value, and a CPU has no uncached copy of its memory.
Compiled without_cache_hints(Compiled compiled) {
  for (Program& program : compiled.kernel.programs)
    walk(program.function.body, [](Op& op) {
      op.attributes.erase(kBypassAttribute);
      op.attributes.erase("cache_policy");
      if (op.info->form != kCacheOffsetForm) return;
      op.info = &op_named(op.info->name);
      op.operands.erase(op.operands.begin() + 1);
    });
  return compiled;
}

/// The user's files as one type of core sees them, with the macros of the vendor's compiler.
std::string side_of(const Compiled& compiled, CoreKind core, const UserSources& sources) {
  const Kernel& kernel = compiled.kernel;
  const CppEntry& entry = compiled.cpp->entry();
  const bool a5 = kernel.arch == Arch::A5;
  std::vector<std::string> words;
  for (size_t i = 0; i < kernel.parameters.size(); ++i) words.push_back(fmt::format("ptolab_words[{}]", i));
  const EntryCall call = entry_call(kernel, entry, sources, words, "ptolab_bytes");
  Code code;
  code.append(kCpuSourcePreludeText);
  code.line("#define __CCE_AICORE__ {}\n#define __NPU_ARCH__ {}", a5 ? 310 : 220, a5 ? 3510 : 2201);
  code.line("#define __DAV_{0}__ 1\n#define __DAV_{1}_{0}__ 1", core == CoreKind::Cube ? "CUBE" : "VEC",
            a5 ? "C310" : "C220");
  if (a5) code.line("#define __DAV_C310__ 1");
  code.line("#ifndef {0}\n#define {0}\n#endif", a5 ? "REGISTER_BASE" : "MEMORY_BASE");
  code.append(
      fmt::format("#define main ptolab_users_main\n{}#undef main\n{}", kSourcesMark, call.definitions));
  code.line("void ptolab_on_{}(const uint64_t* ptolab_words) {{", kCoreKindNames[core]);
  code.line("block_idx = get_block_idx();");
  code.line("block_num = get_block_num();");
  if (task_bytes(entry) > 0) code.line("alignas(256) char ptolab_bytes[{}] = {{}};", task_bytes(entry));
  code.append(call.statements);
  code.line("}}");
  return code.text();
}

}  // namespace

CpuProgram emitted_program(const Compiled& compiled, const Chip& chip, const Arguments& arguments,
                           bool automatic) {
  const Kernel& kernel = compiled.kernel;
  Code code;
  code.append(emit_cpp(without_cache_hints(compiled), chip, {automatic}));
  for (const Program& program : kernel.programs) {
    std::vector<std::string> values;
    for (const int i : program.parameters) {
      const auto& [name, type] = kernel.parameters[i];
      const std::optional<LaunchParameter> bound = launch_parameter(name, type);
      values.push_back(bound && !arguments[i].given
                           ? std::string(kLaunchParameterCalls[*bound])
                           : fmt::format("harness::argument<{}>(words[{}])", cpp_type(type), i));
    }
    code.line("static void ptolab_on_{}(const uint64_t* words) {{ {}({}); }}", kCoreKindNames[program.core],
              cpp_function_name(kernel, program.core), comma_list(values));
  }
  return {.main = code.text() + main_of(Executable(kernel, chip)), .automatic = automatic};
}

CpuProgram source_program(const Compiled& compiled, const Chip& chip) {
  const std::vector<Program>& programs = compiled.kernel.programs;
  UserSources sources = gather_sources(*compiled.cpp->source);
  for (auto& [path, text] : sources.files) text = in_host_spelling(std::move(text));
  CpuProgram result{
      .main = side_of(compiled, programs.size() > 1 ? CoreKind::Vector : programs[0].core, sources),
      .automatic = compiled.cpp->entry().automatic};
  if (programs.size() > 1) {
    result.cube_side = side_of(compiled, CoreKind::Cube, sources);
    result.main += "void ptolab_on_cube(const uint64_t*);\n";
  }
  result.main += main_of(Executable(compiled.kernel, chip));
  result.user = std::move(sources);
  return result;
}

void write_cann_headers(const ScratchFolder& folder) {
  for (const char* part : {"acl", "runtime"}) std::filesystem::create_directory(folder.file(part));
  for (const char* name : {"acl/acl.h", "runtime/rt.h", "runtime/rt_ffts.h"}) folder.write(name, "");
  folder.write("kernel_operator.h", R"(#pragma once
#define GM_ADDR uint8_t*
namespace AscendC {
inline int64_t GetBlockNum() { return get_block_num(); }
}
)");
}

}  // namespace ptolab
