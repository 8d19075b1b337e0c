#include "hw/ascend/source_launch.h"

#include "compiler/cpp/written.h"
#include "compiler/emit/code.h"
#include "compiler/emit/cpp.h"
#include "hw/toolchain/entry_call.h"
#include "support/hash.h"

namespace ptolab {
namespace {

constexpr std::string_view kOnDevice = "#if defined(__DAV_CUBE__) || defined(__DAV_VEC__)";
constexpr std::string_view kSyncWord = "(uint64_t)ptolab_sync_address";
constexpr int kCoresInBlock = 1 + kVectorCoresPerBlock;

/// Files for Ascend C's build have no launcher, and hide their kernel from the host's pass, which a launch
/// needs.
bool may_hide_from_host(const CppSource& cpp) {
  const std::string& text = cpp.files[0].text;
  return text.find("__CCE_AICORE__") != std::string::npos && text.find("<<<") == std::string::npos;
}

/// Only the device's passes see the user's files: they were never meant for the host's.
void write_wrapper(const Task& task, const UserSources& sources, const std::string& symbol, size_t word_count,
                   Code& code) {
  const Kernel& kernel = task.compiled.kernel;
  const CppEntry& entry = task.compiled.cpp->entry();
  std::vector<std::string> words, parameters;
  for (size_t i = 0; i < word_count; ++i)
    parameters.push_back("uint64_t " + words.emplace_back(fmt::format("ptolab_{}", i)));
  const std::string own_task =
      task_bytes(entry) == 0 ? ""
                             : fmt::format("{} + {} * ({} * get_block_idx() + ptolab_core)",
                                           words[kernel.parameters.size()], task_bytes(entry), kCoresInBlock);
  const std::string sync_word = needs_sync_address(kernel) ? words.back() : "";
  words.resize(kernel.parameters.size());
  const EntryCall call = entry_call(kernel, entry, sources, words, own_task);
  // No kernel can call another one.
  const std::string included = entry.form != EntryForm::Global
                                   ? std::string(kSourcesMark)
                                   : fmt::format(
                                         "#pragma push_macro(\"__global__\")\n#undef __global__\n#define "
                                         "__global__\n{}#pragma pop_macro(\"__global__\")\n",
                                         kSourcesMark);

  code.append(
      fmt::format("#include <stdint.h>\n{0}\n{1}#endif\n#include <pto/pto-inst.hpp>\n\n{0}\n{2}#endif\n\n",
                  kOnDevice, included, call.definitions));
  if (symbol.ends_with("_mix_aiv"))
    code.line("#if defined(__CCE__)\nPTO_SYNCALL_AIV_KERNEL_META({});\n#endif", symbol);
  code.line("extern \"C\" __global__ AICORE void {}({}) {{", symbol, comma_list(parameters));
  for (const Program& program : kernel.programs) {
    const bool is_cube = program.core == CoreKind::Cube;
    code.line("#if defined(__DAV_{}__)", is_cube ? "CUBE" : "VEC");
    if (!own_task.empty())
      code.line("const int64_t ptolab_core = {};", is_cube ? "0" : "1 + get_subblockid()");
    if (!sync_word.empty()) code.line("set_ffts_base_addr({});", sync_word);
    code.append(call.statements);
    code.line("#endif");
  }
  code.line("}}");
}

}  // namespace

int64_t launcher_bytes(const Task& task) {
  return task_bytes(task.compiled.cpp->entry()) * kCoresInBlock * task.blocks;
}

PlanLaunch source_launch(const Task& task, CoreMix cores, std::string_view variant) {
  const Kernel& kernel = task.compiled.kernel;
  const CppEntry& entry = task.compiled.cpp->entry();
  const auto sources = std::make_shared<const UserSources>(gather_sources(*task.compiled.cpp->source));
  const bool is_wrapped = entry.form != EntryForm::Global || may_hide_from_host(*task.compiled.cpp->source);
  PlanLaunch launch{.symbol = entry.name,
                    .blocks = task.blocks,
                    .needs_sync_address = entry.sync_parameter || (is_wrapped && needs_sync_address(kernel))};
  std::vector<std::string> words;
  for (size_t i = 0; i < kernel.parameters.size() + (launcher_bytes(task) > 0 ? 1 : 0); ++i)
    words.push_back(fmt::format("ptolab_words[{}]", i));
  if (entry.sync_parameter) words.at(*entry.sync_parameter) = kSyncWord;

  Code code;
  code.line("// ptolab's launcher for {}.", as_comment(entry.name));
  if (is_wrapped) {
    if (needs_sync_address(kernel)) words.emplace_back(kSyncWord);
    const std::string suffix = "_" + hash_of(sources->hash().append(variant)).substr(0, 8);
    launch.symbol = "ptolab_" + cpp_entry_name(kernel, {.suffix = suffix});
    write_wrapper(task, *sources, launch.symbol, words.size(), code);
  } else {
    code.append(fmt::format("#include <stdint.h>\n{}\n{}", kSourcesMark, word_definition("")));
  }
  code.line(
      "\nextern \"C\" void {}(uint32_t ptolab_blocks, void* ptolab_stream, void* ptolab_sync_address, const "
      "uint64_t* ptolab_words) {{",
      kSourceLauncherName);
  code.line("{}<<<ptolab_blocks, nullptr, ptolab_stream>>>({});", launch.symbol,
            is_wrapped ? comma_list(words) : as_arguments(words));
  code.line("}}");
  launch.code = {code.text(), cores, entry.automatic, sources};
  return launch;
}

}  // namespace ptolab
