#include "lifter/front/own_headers.h"

#include <set>
#include <span>

#include "compiler/cpp/cpp_files.h"
#include "compiler/ir/ops/op_def.h"
#include "support/error.h"

namespace ptolab::lifter {

extern const std::span<const std::pair<std::string_view, std::string_view>> kOwnHeaders;

namespace {

/// Each of the vendor's paths is served by the first row that it starts with.
constexpr std::pair<std::string_view, std::string_view> kStandIns[]{
    {"/library/pto/comm/", "multi_device"},
    {"/library/pto/npu/a2a3/custom/", "core_pairs"},
    {"/library/pto/npu/a5/custom/", "core_pairs"},
    {"/library/pto/npu/kernels/", "host"},
    {"/library/pto/", "library"},
    {"/library/acl/", "host"},
    {"/library/runtime/rt", "host"},
    {"/library/kernel_operator.h", "kernel_operator"},
    {"/runtime/tensor.h", "runtime"},
    {"/runtime/intrinsic.h", "runtime"},
    {"/runtime/pipe_sync.h", "pipe_sync"},
};

std::optional<std::string> embedded(std::string_view stem) {
  for (const auto& [name, text] : kOwnHeaders)
    if (name == stem) return std::string(text);
  return std::nullopt;
}

/// So that a new op of the usual form needs no line in any header.
std::string plain_calls() {
  const std::string special = embedded("special_calls").value();
  std::set<std::string_view> functions;
  for (const OpDef& def : op_table())
    if (def.code == OpCode::Tile && !def.cpp.empty() && def.call != CallStyle::Element)
      functions.insert(def.cpp);
  std::string text;
  for (const std::string_view function : functions) {
    if (special.find(fmt::format("FORMS({})", function)) == std::string::npos)
      text += fmt::format("PTOLAB_PLAIN({})\n", function);
    text += fmt::format("#define {0}_IMPL {0}\n", function);
  }
  return text;
}

}  // namespace

std::optional<std::string> own_header(std::string_view path) {
  path.remove_prefix(kOwnRoot.size());
  if (!path.ends_with(".h") && !path.ends_with(".hpp")) return std::nullopt;
  if (constexpr std::string_view kOwn = "/library/ptolab/"; path.starts_with(kOwn)) {
    const std::string_view stem = path.substr(kOwn.size(), path.rfind('.') - kOwn.size());
    return stem == "plain_calls" ? plain_calls() : embedded(stem);
  }
  for (const auto& [start, stem] : kStandIns)
    if (path.starts_with(start)) return fmt::format("#include <ptolab/{}.hpp>\n", stem);
  return std::nullopt;
}

std::string hidden_from(const std::vector<std::string>& definitions, const std::string& header) {
  std::string before, after;
  for (const std::string& definition : definitions) {
    const std::string name = macro_name(definition);
    // These are meant for the headers.
    if (name.starts_with('_') || name.starts_with("PTO_") || name == "AICORE") continue;
    before += fmt::format("#pragma push_macro(\"{0}\")\n#undef {0}\n", name);
    after += fmt::format("#pragma pop_macro(\"{}\")\n", name);
  }
  return before + header + after;
}

}  // namespace ptolab::lifter
