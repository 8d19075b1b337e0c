#include "hw/cpu/cpu_device.h"

#include <unistd.h>

#include <algorithm>

#include "compiler/emit/cpp.h"
#include "hw/cpu/cpu_program.h"
#include "hw/device/built_code.h"
#include "hw/simulated/simulator.h"
#include "hw/toolchain/build_cache.h"
#include "hw/toolchain/embedded_text.h"
#include "support/files.h"

namespace ptolab {
namespace {

constexpr std::chrono::minutes kCompileTimeout{20};

std::string find_headers() {
  const std::optional<std::string> root = environment_variable("PTO_LIB_PATH");
  if (!root)
    throw MissingError(
        "--device cpu needs the PTO headers: set PTO_LIB_PATH to a checkout of pto-isa, or to CANN's root");
  if (access((*root + "/include/pto/common/cpu_stub.hpp").c_str(), R_OK) != 0)
    throw MissingError(fmt::format(
        "PTO_LIB_PATH is {}, but that has no include/pto/common/cpu_stub.hpp, the library's CPU mode",
        *root));
  return absolute_path(*root + "/include");
}

std::string find_clang() {
  if (const std::optional<std::string> chosen = environment_variable("PTOLAB_CLANG")) {
    if (const std::optional<std::string> path = find_program(*chosen)) return *path;
    throw MissingError(fmt::format("PTOLAB_CLANG is {}, but there is no such program", *chosen));
  }
  for (const char* name : {"clang++-19", "clang++-20", "clang++-21", "clang++-22", "clang++-18", "clang++"})
    if (const std::optional<std::string> path = find_program(name)) return *path;
  throw MissingError("--device cpu needs clang++ 18 or later in PATH, or named by PTOLAB_CLANG");
}

std::chrono::seconds time_limit() {
  const std::string text = environment_variable("PTOLAB_CPU_TIMEOUT_S").value_or("600");
  if (text.size() > 9 || text.find_first_not_of("0123456789") != std::string::npos)
    fail("PTOLAB_CPU_TIMEOUT_S must be a whole number of seconds, but is '{}'", text);
  return std::chrono::seconds(std::stoi(text));
}

/// The compiler's first error, without the folders of its file.
std::string first_error(const ProcessResult& result) {
  const std::string& text = result.errors;
  const size_t error = text.find("error: ");
  if (error == std::string::npos) return "the compiler " + result.ending();
  const size_t start = text.find_last_of("/\n", error) + 1;
  return text.substr(start, text.find('\n', error) - start);
}

class CpuDevice final : public Device {
 public:
  RunResult run(const Compiled& compiled, const Chip& chip, const RunRequest& request) override {
    const Kernel& kernel = compiled.kernel;
    const bool automatic = request.measure.vendor_auto;
    std::optional<BuiltCode> built = code_to_build(compiled, automatic);
    const CpuProgram program = built && built->is_source
                                   ? source_program(compiled, chip)
                                   : emitted_program(compiled, chip, request.arguments, automatic);

    // The interpreter finds the sizes of made-up tensors, and the faults that would crash or hang the child.
    RunRequest sizing = request;
    sizing.outputs.clear();
    for (int i = 0; i < std::ssize(kernel.parameters); ++i)
      if (kernel.parameters[i].type.kind == TypeKind::Pointer) sizing.outputs.push_back(i);
    RunResult result = starting_contents(compiled, chip, sizing);
    if (!result.findings.empty()) return result;

    const ScratchFolder folder;
    std::vector<std::string> command{"", std::to_string(request.blocks)};
    for (size_t i = 0; i < kernel.parameters.size(); ++i)
      command.push_back(
          std::to_string(encode(kernel.parameters[i].type.element, request.arguments[i].scalar)));
    std::map<int, Tensor> tensors;
    std::map<int, size_t> sizes;
    for (size_t k = 0; k < sizing.outputs.size(); ++k) {
      const int i = sizing.outputs[k];
      std::string bytes = std::move(result.outputs[k].bytes);
      sizes[i] = bytes.size();
      bytes.resize(std::max<size_t>(sizes[i], fifo_bytes_per_block(kernel, i) * request.blocks));
      folder.write(command[2 + i] = fmt::format("tensor{}", i), bytes);
      tensors[i] = std::move(result.outputs[k]);
    }
    result.outputs.clear();

    const bool optimised = is_long_run(kernel, result);
    try {
      command[0] = build(program.user ? "it" : "@" + kernel.name, program, optimised);
    } catch (const InputError& error) {
      if (!program.user) throw;
      built = {false, error.what()};
      command[0] =
          build("@" + kernel.name, emitted_program(compiled, chip, request.arguments, automatic), optimised);
    }
    result.built = std::move(built);
    const ProcessResult child = run_process(command, {.timeout = time_limit(), .directory = folder.path()});
    if (!child.succeeded()) {
      result.findings.push_back(
          {child.timed_out ? FaultKind::Hung : FaultKind::Crashed,
           fmt::format("in PTO's CPU mode the kernel {}{}{}", child.ending(),
                       child.timed_out ? " (PTOLAB_CPU_TIMEOUT_S)" : "",
                       child.errors.empty() ? "" : ": " + std::string(line_of(child.errors, 1))),
           as_reported(kernel.programs[0].function.location)});
      return result;
    }
    for (const int i : request.outputs) {
      Tensor& tensor = result.outputs.emplace_back(tensors.at(i));
      tensor.bytes =
          read_file(folder.file(command[2 + i]), request.limits.tensor_bytes, "--max-tensor-bytes");
      tensor.bytes.resize(sizes[i]);
    }
    return result;
  }

 private:
  /// Whether optimising, which takes seconds, is likely to save more than that.
  static bool is_long_run(const Kernel& kernel, const RunResult& counts) {
    constexpr int64_t kLong = 10'000;
    const bool multiplies = any_op(kernel, [](const Op& op) { return op.info->cost == CostClass::Matmul; });
    return multiplies || counts.instructions > kLong;
  }

  /// Returns the path of the program. The library's header takes longer than a kernel, so it is precompiled.
  std::string build(const std::string& name, const CpuProgram& program, bool optimised) const {
    // The library's assertions refuse shapes that a chip takes, and our checker has seen the run.
    std::vector<std::string> command{clang_,
                                     "-std=c++20",
                                     "-D__CPU_SIM",
                                     "-DNDEBUG",
                                     "-pthread",
                                     "-fPIC",
                                     "-w",
                                     "-fwrapv",
                                     "-fno-strict-aliasing",
                                     "-ffp-contract=off",
                                     "-I" + headers_,
                                     optimised ? "-O1" : "-O0"};
    if (program.automatic) command.emplace_back("-D__PTO_AUTO__");
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
      command.insert(command.end(), {"-mfma", "-mf16c"});
#endif
    const auto invoke = [&](const ScratchFolder& folder, std::initializer_list<std::string> rest) {
      std::vector<std::string> arguments = command;
      arguments.insert(arguments.end(), rest);
      return run_process(arguments, {.timeout = kCompileTimeout, .directory = folder.path()});
    };
    std::vector<std::string> inputs = command;
    inputs.insert(inputs.end(), {stamp_, std::string(kCpuHarnessText)});
    const std::vector<std::string> header_inputs = inputs;
    inputs.insert(inputs.end(), {program.main, program.cube_side, program.user ? program.user->hash() : ""});
    return cached_build(inputs, "kernel", [&](const ScratchFolder& folder) {
      const std::string header = cached_build(header_inputs, "harness.pch", [&](const ScratchFolder& place) {
        place.write("harness.hpp", kCpuHarnessText);
        const ProcessResult made =
            invoke(place, {"-x", "c++-header", "-Xclang", "-fmodules-embed-all-files",
                           "-fpch-instantiate-templates", "harness.hpp", "-o", "harness.pch"});
        if (!made.succeeded())
          throw MissingError(fmt::format("{} cannot compile the PTO headers in {}: {}", clang_, headers_,
                                         first_error(made)));
      });
      // The header's folder has been renamed since, and `stamp_` vouches for the library's files.
      command.insert(command.end(), {"-include-pch", header, "-Xclang", "-fno-validate-pch"});
      const ScratchFolder cann;
      std::optional<PlacedSources> placed;
      if (program.user) {
        write_cann_headers(cann);
        placed.emplace(*program.user);
        command.push_back("-I" + cann.path());
        command.insert(command.end(), placed->flags().begin(), placed->flags().end());
      }
      const auto compile = [&](const std::string& text, std::initializer_list<std::string> words) {
        folder.write("ptolab_kernel.cpp", placed ? placed->included_in(text) : text);
        const ProcessResult made = invoke(folder, words);
        if (!made.succeeded()) fail("PTO's CPU mode cannot compile {}: {}", name, first_error(made));
      };
      if (program.cube_side.empty())
        return compile(program.main, {"ptolab_kernel.cpp", "-o", "kernel", "-ldl"});
      // Each side calls its own functions, and both share the library's variables.
      compile(program.cube_side,
              {"ptolab_kernel.cpp", "-shared", "-Wl,-Bsymbolic-functions", "-o", "libcube.so"});
      compile(program.main,
              {"ptolab_kernel.cpp", "-o", "kernel", "-L.", "-lcube", "-Wl,-rpath,$ORIGIN", "-ldl"});
    });
  }

  std::string headers_ = find_headers();
  std::string clang_ = find_clang();
  std::string stamp_ = stamp_of(headers_ + "/pto") + stamp_of(clang_);
};

}  // namespace

std::unique_ptr<Device> open_cpu_device() { return std::make_unique<CpuDevice>(); }

}  // namespace ptolab
