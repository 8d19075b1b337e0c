#include "compiler/cpp/lifter_process.h"

#include <algorithm>
#include <cmath>
#include <csignal>

#include "compiler/cpp/answer_cache.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/limits.h"
#include "support/process.h"
#include "support/read_log.h"

namespace ptolab {
namespace {

/// The exit status of a program whose libraries cannot be loaded.
constexpr int kLoaderFailed = 127;

std::string lifter_path() try { return installed_file(kLifterName); } catch (const MissingError&) {
  throw MissingError(fmt::format(
      "reading C++ needs {}, which is built only where clang and LLVM 19 are found; install clang-19, "
      "llvm-19-dev, libclang-19-dev and libclang-cpp19-dev, and build ptolab again",
      kLifterName));
}

std::string failure_of(const ProcessResult& result, const LiftRequest& request, double most_seconds) {
  if (result.timed_out)
    return fmt::format(
        "reading this C++ took more than {} s (--max-cpp-seconds); look for a template, macro or loop that "
        "expands without end",
        most_seconds);
  if (result.exit_status == kLifterOutOfMemory)
    return fmt::format("reading this C++ needs more than {} bytes of memory (--max-cpp-bytes)",
                       request.most_bytes);
  if (result.signal == SIGKILL)
    return fmt::format(
        "{} {}, perhaps since the machine has less than {} bytes of memory free (--max-cpp-bytes)",
        kLifterName, result.ending(), request.most_bytes);
  const std::string said = result.last_error_line();
  if (result.signal == 0) return fmt::format("{} {} on this C++: {}", kLifterName, result.ending(), said);
  return fmt::format(
      "{} {} on this C++; clang does that if expressions or templates nest too deeply for its stack, or if "
      "{} "
      "bytes of memory are too few (--max-cpp-bytes){}{}",
      kLifterName, result.ending(), request.most_bytes, said.empty() ? "" : ". It said: ", said);
}

std::string run_lifter(const std::string& lifter, const LiftRequest& request, double most_seconds) {
  constexpr double kLongestSeconds = 1e9;
  const ScratchFolder folder;
  folder.write("request", encoded(request));
  const ProcessResult result =
      run_process({lifter, folder.file("request"), folder.file("answer")},
                  {.timeout = std::chrono::milliseconds(
                       static_cast<int64_t>(std::ceil(std::min(most_seconds, kLongestSeconds) * 1000))),
                   // clang would search these folders, of which the cache knows nothing.
                   .environment = {"CPATH=", "CPLUS_INCLUDE_PATH="}});
  if (result.exit_status == kLoaderFailed)
    throw MissingError(fmt::format(
        "reading C++ needs the libraries of clang and LLVM 19; install clang-19 and libclang-cpp19 ({})",
        result.last_error_line()));
  if (!result.succeeded()) {
    InputError error(failure_of(result, request, most_seconds));
    error.attach(request.files[0].path, {});
    throw InputError(error);
  }
  // The answer is no input of the user's.
  const ReadLog unlisted;
  return read_file(folder.file("answer"), half_of_memory(), "half of the memory");
}

}  // namespace

LiftAnswer ask_lifter(const LiftRequest& request, double most_seconds) {
  if (!(most_seconds > 0)) fail("--max-cpp-seconds must be above 0, but is {}", most_seconds);
  if (request.most_bytes <= 0) fail("--max-cpp-bytes must be above 0, but is {}", request.most_bytes);
  const std::string lifter = lifter_path();
  const AnswerCache cache(request, lifter);
  if (std::optional<LiftAnswer> stored = cache.find()) return std::move(*stored);
  const std::string bytes = run_lifter(lifter, request, most_seconds);
  LiftAnswer answer = decode_answer(bytes);
  // clang may have stopped before it looked at all that matters.
  if (!answer.refused_by_clang) cache.store(bytes);
  return answer;
}

}  // namespace ptolab
