#include "hw/device/built_code.h"

#include <nlohmann/json.hpp>

#include "compiler/cpp/written.h"

namespace ptolab {

std::optional<BuiltCode> code_to_build(const Compiled& compiled, bool vendor_auto) {
  if (!compiled.cpp) return std::nullopt;
  if (!compiled.cpp->is_unchanged) return BuiltCode{false, "the options ask for ptolab's passes"};
  if (vendor_auto && !compiled.cpp->entry().automatic)
    return BuiltCode{false, "--vendor-auto needs the kernel without its addresses and flags"};
  return BuiltCode{true};
}

bool builds_source(const Compiled& compiled, bool vendor_auto) {
  return code_to_build(compiled, vendor_auto).value_or(BuiltCode{}).is_source;
}

std::string_view built_name(bool is_source) { return is_source ? "source" : "emitted"; }

std::string to_text(const BuiltCode& built) {
  return built.is_source ? "built from your own source\n"
                         : fmt::format("built from ptolab's emitted C++, not from your source, because {}\n",
                                       built.because);
}

void add_to_json(const BuiltCode& built, nlohmann::ordered_json& object) {
  object["built"] = built_name(built.is_source);
  if (!built.is_source) object["built_because"] = built.because;
}

}  // namespace ptolab
