#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include "compiler/ir/block_cores.h"
#include "compiler/ir/own_attributes.h"
#include "compiler/ir/strings.h"
#include "compiler/ir/verifier.h"
#include "models/chip/core_ratio.h"

namespace ptolab {
namespace {

using Words = std::vector<std::string_view>;

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool differs = std::tolower(letter & 0xff) != std::tolower(to[j - 1]);
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (differs ? 1 : 0)}));
    }
  }
  return row.back();
}

std::string_view nearest(std::string_view word, const Words& known) {
  return std::ranges::min(known, {}, [&](std::string_view other) { return edit_distance(word, other); });
}

/// An enum's word, or the settings of a compound such as `#pto.epilogue<a = b, c = d>` without their spaces.
std::string choice_in(std::string_view text) {
  if (text.find('=') == std::string_view::npos) return std::string(payload_of(text));
  std::string settings(text.substr(text.find('<') + 1));
  std::erase_if(settings, [](unsigned char letter) { return letter == '>' || std::isspace(letter) != 0; });
  return settings;
}

void verify_choice(const Op& op, const AttributeDef& def, std::string_view text) {
  if (def.values.empty()) fail_at(op.location, "unsupported attribute '{}' of {}", def.name, op.info->name);
  const std::string value = choice_in(text);
  if (std::ranges::count(def.values, value) > 0) return;
  if (def.values.size() == 1 || std::ranges::count(def.unsupported, value) > 0)
    fail_at(op.location, "unsupported {} '{}' of {}; it must be {}", def.name, value, op.info->name,
            alternatives(def.values));
  fail_at(op.location, "{} must be {}, but is '{}'; the nearest is '{}'", def.name, alternatives(def.values),
          value, nearest(value, def.values));
}

void verify_value(const Op& op, const AttributeDef& def, std::string_view text) {
  switch (def.kind) {
    case AttributeKind::Choice: return verify_choice(op, def, text);
    case AttributeKind::Flag:
      if (!text.empty() && text != "true" && text != "false" && text != "unit")
        fail_at(op.location, "{} must be true or false, but is '{}'", def.name, text);
      return;
    case AttributeKind::Integer: op.attributes.integer(def.name, op.location); return;
    case AttributeKind::Text: return;
  }
}

/// Another tool's note, or MLIR's own count of the operands.
bool is_annotation(std::string_view name) {
  const size_t dot = name.find('.');
  return (dot != std::string_view::npos && dot > 0 && !name.starts_with("ptolab.")) ||
         name == "operandSegmentSizes";
}

void verify_own_names(const Attributes& attributes, const Words& known, std::string_view owner,
                      Location where) {
  for (const auto& [name, text] : attributes.entries)
    if (name.starts_with("ptolab.") && std::ranges::count(known, name) == 0)
      fail_at(where, "a {} has no attribute '{}'; the nearest is '{}'", owner, name, nearest(name, known));
}

}  // namespace

void verify_module_attributes(const Attributes& attributes, Location where) {
  verify_own_names(attributes,
                   {kCompiledAttribute, kChipAttribute, kGraphAttribute, kConstantsAttribute, kModeAttribute},
                   "module", where);
  if (const std::string_view mode = attributes.word(kModeAttribute);
      attributes.find(kModeAttribute) != nullptr && mode != "manual" && mode != "auto")
    fail_at(where, "{} must be manual or auto, but is '{}'", kModeAttribute, mode);
  if (const std::string_view backend = attributes.word("pto.backend");
      !backend.empty() && backend != "emitc" && backend != "vpto")
    fail_at(where, "pto.backend must be emitc or vpto, but is '{}'", backend);
}

void verify_function_attributes(const Function& function) {
  verify_own_names(function.attributes, {kBlocksAttribute, kTileAddressesAttribute, kVectorCoresAttribute},
                   "function", function.location);
  if (const auto cores = function.attributes.integer(kVectorCoresAttribute, function.location);
      cores && (*cores < 1 || *cores > kMostVectorCoresPerCube))
    fail_at(function.location, "{} must be from 1 to {}, but is {}", kVectorCoresAttribute,
            kMostVectorCoresPerCube, *cores);
}

void verify_attributes(const Op& op) {
  const std::vector<AttributeDef>& known = op.info->attributes;
  for (const auto& [name, text] : op.attributes.entries) {
    if (const auto def = std::ranges::find(known, name, &AttributeDef::name); def != known.end()) {
      verify_value(op, *def, text);
    } else if (!is_annotation(name)) {
      Words names;
      for (const AttributeDef& other : known) names.push_back(other.name);
      fail_at(op.location, "{} has no attribute '{}'; {}", op.info->name, name,
              names.empty() ? "it takes none" : fmt::format("the nearest is '{}'", nearest(name, names)));
    }
  }
}

}  // namespace ptolab
