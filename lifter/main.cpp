#include <llvm/Support/ErrorHandling.h>
#include <sys/resource.h>

#include <cstdio>
#include <fstream>

#include "lifter/reading.h"
#include "support/files.h"

namespace {

[[noreturn]] void run_out_of_memory() { std::_Exit(ptolab::kLifterOutOfMemory); }

/// The libraries are mapped already, and do not count.
void limit_memory(int64_t bytes) {
  const rlimit limit{static_cast<rlim_t>(bytes), static_cast<rlim_t>(bytes)};
  setrlimit(RLIMIT_DATA, &limit);
  std::set_new_handler(run_out_of_memory);
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { run_out_of_memory(); });
}

}  // namespace

int main(int count, char** words) try {
  using namespace ptolab;
  if (count != 3) fail("usage: {} REQUEST ANSWER. ptolab starts this program itself", kLifterName);
  const LiftRequest request = decode_request(read_file(words[1], INT64_MAX, "the request"));
  limit_memory(request.most_bytes);
  std::ofstream out(words[2], std::ios::binary);
  if (!(out << encoded(lifter::answer(request)) << std::flush)) fail("cannot write {}", words[2]);
  std::_Exit(0);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
