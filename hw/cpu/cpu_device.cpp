#include "hw/cpu/cpu_device.h"

#include <unistd.h>

#include <algorithm>

#include "compiler/emit/code.h"
#include "compiler/emit/cpp.h"
#include "compiler/ir/across_cores.h"
#include "compiler/ir/ops/transfer_limits.h"
#include "hw/simulated/simulator.h"
#include "hw/toolchain/build_cache.h"
#include "hw/toolchain/embedded_text.h"
#include "support/files.h"

namespace ptolab {
namespace {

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

/// What follows the kernel: a function for each core type that unpacks its arguments, and `main`.
std::string launcher_of(const Executable& executable, const Arguments& arguments) {
  const Kernel& kernel = executable.kernel;
  Code code;
  for (const Program& program : kernel.programs) {
    std::vector<std::string> values;
    for (const int i : program.parameters) {
      const auto& [name, type] = kernel.parameters[i];
      const std::optional<LaunchParameter> bound = launch_parameter(name, type);
      values.push_back(bound && !arguments[i].given
                           ? std::string(kLaunchParameterCalls[*bound])
                           : fmt::format("harness::argument<{}>(words[{}])", cpp_type(type), i));
    }
    code.line("static void Run_{}(const uint64_t* words) {{ {}({}); }}", kCoreKindNames[program.core],
              cpp_function_name(kernel, program.core), comma_list(values));
  }
  code.line(
      "int main(int argc, char** argv) {{ return harness::run(argc, argv, {{{}, {}, {}, {}, NPUArch::{}}}); "
      "}}",
      kernel.program_for(CoreKind::Cube) != nullptr ? "Run_cube" : "nullptr",
      executable.vector_cores > 0 ? "Run_vector" : "nullptr", executable.vector_cores,
      executable.couples_blocks, kernel.arch == Arch::A5 ? "A5" : "A2A3");
  return code.text();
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

class CpuDevice final : public Device {
 public:
  RunResult run(const Compiled& compiled, const Chip& chip, const RunRequest& request) override {
    const Kernel& kernel = compiled.kernel;
    const bool automatic = request.measure.vendor_auto;
    const std::string source = emit_cpp(without_cache_hints(compiled), chip, {automatic}) +
                               launcher_of(Executable(kernel, chip), request.arguments);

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

    command[0] = build(kernel.name, source, automatic, is_long_run(kernel, result));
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
  std::string build(const std::string& name, const std::string& source, bool automatic,
                    bool optimised) const {
    // The library's assertions refuse shapes that a chip takes, and our checker has seen the run.
    std::vector<std::string> command{clang_,
                                     "-std=c++20",
                                     "-D__CPU_SIM",
                                     "-DNDEBUG",
                                     "-pthread",
                                     "-w",
                                     "-fwrapv",
                                     "-fno-strict-aliasing",
                                     "-ffp-contract=off",
                                     "-I" + headers_,
                                     optimised ? "-O1" : "-O0"};
    if (automatic) command.emplace_back("-D__PTO_AUTO__");
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
      command.insert(command.end(), {"-mfma", "-mf16c"});
#endif
    const auto invoke = [&](const ScratchFolder& folder, std::initializer_list<std::string> rest) {
      std::vector<std::string> arguments = command;
      arguments.insert(arguments.end(), rest);
      return run_process(arguments, {.directory = folder.path()});
    };
    std::vector<std::string> inputs = command;
    inputs.insert(inputs.end(), {stamp_, std::string(kCpuHarnessText)});
    const std::vector<std::string> header_inputs = inputs;
    inputs.push_back(source);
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
      folder.write("kernel.cpp", source);
      // The header's folder has been renamed since, and `stamp_` vouches for the library's files.
      const ProcessResult made = invoke(folder, {"-include-pch", header, "-Xclang", "-fno-validate-pch",
                                                 "kernel.cpp", "-o", "kernel", "-ldl"});
      if (!made.succeeded()) fail("PTO's CPU mode cannot compile @{}: {}", name, first_error(made));
    });
  }

  std::string headers_ = find_headers();
  std::string clang_ = find_clang();
  std::string stamp_ = stamp_of(headers_ + "/pto") + stamp_of(clang_);
};

}  // namespace

std::unique_ptr<Device> open_cpu_device() { return std::make_unique<CpuDevice>(); }

}  // namespace ptolab
