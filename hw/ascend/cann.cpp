#include "hw/ascend/cann.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "hw/toolchain/build_cache.h"
#include "hw/toolchain/user_sources.h"
#include "support/files.h"

namespace ptolab {
namespace {

using Words = std::vector<std::string>;

constexpr std::chrono::minutes kCompileTimeout{20};
constexpr size_t kMostQuotedBytes = 2000;
constexpr std::string_view kSourceHint =
    "\nThis is your own source, so it needs -I for every header but CANN's and the PTO library's, also for "
    "the runtime's tensor.h.";
constexpr std::string_view kAutoModeProbe = R"(#if defined(__CCE_AICORE__) && !defined(__PTO_AUTO__)
#error auto mode is off
#endif
extern "C" __global__ [aicore] void ptolab_probe() {}
)";

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string find_root() {
  for (const char* variable : {"ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"}) {
    const std::optional<std::string> root = environment_variable(variable);
    if (root && !exists(*root))
      throw MissingError(
          fmt::format("--device ascend needs CANN, but {} names {}, which does not exist", variable, *root));
    if (root) return *root;
  }
  Words roots{"/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest"};
  if (const auto home = environment_variable("HOME")) roots.push_back(*home + "/Ascend/cann");
  const auto found = std::ranges::find_if(roots, exists);
  if (found != roots.end()) return *found;
  throw MissingError(
      fmt::format("--device ascend needs Huawei's CANN toolkit (bisheng and the ACL runtime), which is in "
                  "none of {}; source its set_env.sh, or set ASCEND_HOME_PATH",
                  fmt::join(roots, ", ")));
}

/// The user's folders come before ours, since they may hold the PTO library that the kernel was written for.
Words command_for(const Cann& cann, Arch arch, CoreMix cores, const Words& users = {}) {
  const bool a5 = arch == Arch::A5;
  Words words{cann.bisheng,
              "-fPIC",
              "-shared",
              "-xcce",
              "-O2",
              a5 ? "-std=gnu++17" : "-std=c++17",
              a5 ? "-DREGISTER_BASE" : "-DMEMORY_BASE",
              fmt::format("--cce-aicore-arch=dav-{}{}", a5 ? "c310" : "c220",
                          cores == CoreMix::Vector ? "-vec"
                          : cores == CoreMix::Cube ? "-cube"
                                                   : "")};
  if (a5)
    words.insert(words.end(), {"-mllvm", "-cce-aicore-stack-size=0x8000", "-mllvm",
                               "-cce-aicore-function-stack-size=0x8000"});
  words.insert(words.end(), users.begin(), users.end());
  words.push_back("-I" + cann.pto_root + "/include");
  for (const char* folder : {"include", "pkg_inc", "pkg_inc/runtime", "pkg_inc/profiling"})
    words.push_back(fmt::format("-I{}/{}", cann.root, folder));
  return words;
}

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

ProcessResult compile_in(const ScratchFolder& folder, const Words& command, std::string_view source) {
  folder.write("ptolab_kernel.cpp", source);
  return run_process(joined(command, {folder.file("ptolab_kernel.cpp"), "-o", folder.file("libkernel.so")}),
                     {.timeout = kCompileTimeout});
}

/// Releases of CANN differ in how auto mode is spelt, and say so nowhere.
Words auto_mode_flags(const Cann& cann, Arch arch) {
  const std::array<Words, 3> spellings{{{"--cce-pto-enable", "--cce-pto-auto-enable"},
                                        {"--cce-enable-pto-passes"},
                                        {"-mllvm", "-cce-enable-pto-passes"}}};
  const Words command = command_for(cann, arch, CoreMix::Vector);
  const auto probe = [&](const ScratchFolder& folder) {
    std::string answers;
    for (size_t i = 0; i < spellings.size(); ++i) {
      const ProcessResult result = compile_in(folder, joined(command, spellings[i]), kAutoModeProbe);
      if (result.succeeded()) return write_file(folder.file("spelling"), std::to_string(i));
      answers += fmt::format("\n  {}: {}", fmt::join(spellings[i], " "), line_of(result.errors, 1));
    }
    throw KernelBuildError(fmt::format("{} takes no known flag for auto mode:{}", cann.bisheng, answers));
  };
  const std::string path =
      cached_build(joined(command, {stamp_of(cann.bisheng), std::string(kAutoModeProbe)}), "spelling", probe);
  const auto chosen = static_cast<size_t>(read_text_file(path)[0] - '0');
  if (chosen >= spellings.size()) fail("the cache entry {} is damaged; remove its folder", path);
  return spellings[chosen];
}

}  // namespace

Cann find_cann() {
  const std::string root = find_root();
  std::optional<std::string> bisheng = find_program(root + "/bin/bisheng");
  if (!bisheng) bisheng = find_program("bisheng");
  if (!bisheng)
    throw MissingError(fmt::format(
        "--device ascend needs CANN's compiler, but bisheng is neither in {}/bin nor on PATH", root));
  return {root, *bisheng, environment_variable("PTO_LIB_PATH").value_or(root)};
}

Words bisheng_command(const Cann& cann, Arch arch, CoreMix cores) { return command_for(cann, arch, cores); }

std::string build_kernel_library(const Cann& cann, Arch arch, const KernelCode& code) {
  const Words mode = code.vendor_auto ? auto_mode_flags(cann, arch) : Words{};
  const auto command = [&](const Words& users) {
    return joined(command_for(cann, arch, code.cores, users), mode);
  };
  const std::string headers = cann.pto_root + "/include/pto";
  const auto build = [&](const ScratchFolder& folder) {
    std::optional<PlacedSources> placed;
    if (code.user) placed.emplace(*code.user);
    const ProcessResult result =
        placed ? compile_in(folder, command(placed->flags()), placed->included_in(code.source))
               : compile_in(folder, command({}), code.source);
    if (result.succeeded()) return;
    if (!exists(headers + "/pto-inst.hpp"))
      throw MissingError(
          fmt::format("the PTO headers are not in {}; set PTO_LIB_PATH to a checkout of pto-isa", headers));
    throw KernelBuildError(fmt::format(
        "bisheng {}: {}{}", result.ending(),
        result.errors.substr(0, std::min(result.errors.find_last_not_of('\n') + 1, kMostQuotedBytes)),
        placed ? kSourceHint : ""));
  };
  return cached_build(joined(command({}), {stamp_of(cann.bisheng), stamp_of(headers), code.source,
                                           code.user ? code.user->hash() : ""}),
                      "libkernel.so", build);
}

}  // namespace ptolab
