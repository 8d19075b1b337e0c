#include "compiler/cpp/cpp_source.h"

#include "compiler/cpp/cpp_files.h"
#include "compiler/cpp/lifter_process.h"
#include "compiler/text/parser.h"
#include "support/read_log.h"
#include "support/user_cache.h"

namespace ptolab {
namespace {

InputError refusal_in(const LiftAnswer& answer, const CppFile& file) {
  const std::string message = answer.refusal->what();
  // InputError::render shows a message as it is if that ends its line.
  InputError error(answer.refused_by_clang && !message.ends_with('\n') ? message + '\n' : message,
                   answer.refusal->location);
  error.attach(file.path, file.text);
  return error;
}

}  // namespace

Module CppSource::module(const Limits& limits) const {
  const auto place_of = [&](Location in_text) {
    return in_text.line >= 1 && in_text.line <= std::ssize(kernel.places) ? kernel.places[in_text.line - 1]
                                                                          : Location();
  };
  Module parsed;
  try {
    parsed = parse_module(kernel.text, limits);
  } catch (const InputError& error) {
    throw InputError(error.what(), place_of(error.location));
  }
  for (Function& function : parsed.functions) {
    function.location = place_of(function.location);
    walk(function.body, [&](Op& op) { op.location = place_of(op.location); });
  }
  return parsed;
}

std::string CppSource::fingerprint() const {
  return cache_key({encoded(LiftRequest{.files = files, .settings = settings}),
                    encoded(LiftAnswer{.kernels = {kernel}, .files_read = files_read})});
}

std::vector<CppSource> read_cpp(const Input& file, LiftRequest request, const Limits& limits) {
  for (const std::string& definition : request.settings.definitions) require_definition(definition);
  for (const std::string& folder : request.settings.include_folders)
    if (folder.empty()) fail("-I needs a folder, but has an empty name");
  for (const Input* half = &file; half != nullptr; half = half->other_half.get())
    request.files.push_back({half->path, half->text(limits.text_bytes, "--max-text-bytes")});
  request.most_nesting = limits.nesting;
  request.most_bytes = limits.cpp_bytes;
  request.most_text_bytes = limits.text_bytes;

  LiftAnswer answer = ask_lifter(request, limits.cpp_seconds);
  for (const auto& [path, hash] : answer.files_read)
    if (!hash.empty()) ReadLog::note(path);
  if (answer.refusal) throw refusal_in(answer, request.files[0]);
  if (answer.kernels.empty()) fail("{} holds no kernel", file.path);
  std::vector<CppSource> sources;
  for (LiftedKernel& kernel : answer.kernels)
    sources.push_back({request.files, request.settings, answer.files_read, std::move(kernel)});
  return sources;
}

}  // namespace ptolab
