#include "lifter/lift/kernel.h"

#include "compiler/ir/own_attributes.h"
#include "compiler/ir/strings.h"
#include "compiler/text/printer.h"
#include "lifter/lift/control.h"
#include "lifter/markers.h"
#include "lifter/prepare/parameters.h"

namespace ptolab::lifter {
namespace {

/// A word that one side takes for a pointer is one for both.
Parameters merged_parameters(const std::vector<Side>& sides, Places& places) {
  Parameters all;
  for (const Side& side : sides)
    for (const auto& [key, parameter] : side.parameters) {
      Parameter& merged = all.try_emplace(key, parameter).first->second;
      if (merged.name != parameter.name)
        fail_at(places.of(*side.function), "the parameter {} is called {} in the kernel's other half",
                parameter.name, merged.name);
      if (parameter.is_pointer && !merged.is_pointer) merged = parameter;
    }
  return all;
}

/// For each pointer, the element types of the tensors in it, or if it has none, those of its scalars.
std::map<std::string, std::set<Element>> uses_of_pointers(const std::vector<Side>& sides) {
  std::map<std::string, std::set<Element>> tensors, scalars;
  for (const Side& side : sides)
    for (llvm::Instruction& instruction : llvm::instructions(*side.function)) {
      llvm::Value* address = address_used_by(instruction);
      if (address == nullptr) continue;
      const bool is_tensor = llvm::isa<llvm::CallInst>(instruction);
      const llvm::Type* type = is_tensor ? nullptr : llvm::getLoadStoreType(&instruction);
      using enum Element;
      const Element element = is_tensor
                                  ? static_cast<Element>(std::max<int64_t>(
                                        stated(llvm::cast<llvm::CallInst>(instruction), kTensorElement), 1))
                              : type->isFloatTy()     ? F32
                              : type->isHalfTy()      ? F16
                              : type->isBFloatTy()    ? BF16
                              : type->isIntegerTy(64) ? I64
                              : type->isIntegerTy(32) ? I32
                              : type->isIntegerTy(16) ? I16
                                                      : U8;
      for (const llvm::Value* root : roots_of(address).pointers)
        (is_tensor ? tensors : scalars)[parameter_name(root)].insert(element);
    }
  tensors.merge(scalars);
  return tensors;
}

Type type_of(const Parameter& parameter, const std::set<Element>& uses) {
  if (!parameter.is_pointer) return Type::scalar(parameter.element.value());
  const Element declared = parameter.element.value_or(Element::U8);
  const Element bytes = declared == Element::I8 ? declared : Element::U8;
  return {TypeKind::Pointer, size_of(declared) > 1                                ? declared
                             : uses.size() == 1 && (*uses.begin() != Element::U8) ? *uses.begin()
                                                                                  : bytes};
}

std::optional<int> sync_parameter(const std::vector<Side>& sides, const Parameters& parameters) {
  for (const Side& side : sides)
    for (llvm::CallInst* call : calls_of("sync_address", *side.function)) {
      const Roots roots = roots_of(call->getArgOperand(0));
      const llvm::Value* root = roots.pointers.empty() ? roots.integer : roots.pointers[0];
      for (int place = 0; const auto& [key, parameter] : parameters) {
        if (root != nullptr && parameter.name == parameter_name(root)) return place;
        ++place;
      }
    }
  return std::nullopt;
}

/// Names in `.pto` are ASCII.
std::string plain_name(std::string_view name) {
  std::string plain(name);
  std::ranges::replace_if(
      plain, [](unsigned char c) { return c > 127 || (std::isalnum(c) == 0 && c != '_'); }, '_');
  return plain;
}

/// Also the branches that only chose a path.
void remove_unused(Function& function) {
  const auto is_idle = [](const Op& op) {
    return op.code() == OpCode::If && op.regions[0].ops.empty() && op.regions[1].ops.empty();
  };
  for (remove_unused_ops(function); any_op(function.body, is_idle); remove_unused_ops(function))
    erase_ops(function.body, is_idle);
}

std::vector<Location> locations_in(const Function& function) {
  std::vector<Location> locations{function.location};
  walk(function.body,
       [&](const Op& op) { locations.push_back(op.location.line > 0 ? op.location : function.location); });
  return locations;
}

void print(Module module, LiftedKernel& kernel) {
  const std::vector<Location> sources = locations_in(module.functions[0]);
  kernel.text = print_and_locate(module);
  kernel.places.assign(std::ranges::count(kernel.text, '\n') + 1, sources[0]);
  const std::vector<Location> printed = locations_in(module.functions[0]);
  for (size_t i = 0; i < sources.size(); ++i) kernel.places[printed[i].line - 1] = sources[i];
}

}  // namespace

void lift_kernel(std::vector<Side>& sides, const AsWritten& written, const LiftRequest& request,
                 const Tools& tools, LiftedKernel& kernel) {
  CppEntry& entry = kernel.entry;
  for (Side& side : sides) side.finish(entry.form == EntryForm::Runtime, entry.automatic);
  Parameters parameters = merged_parameters(sides, tools.places);
  parameters.insert(written.words.begin(), written.words.end());
  entry.sync_parameter = sync_parameter(sides, parameters);
  if (entry.form == EntryForm::Runtime)
    for (const auto& [key, parameter] : parameters)
      entry.words.push_back({static_cast<int>(key.first), parameter.in_record, parameter.dimension});

  Builder builder(request.arch, Builder::Author::User);
  std::map<std::string, std::set<Element>> uses = uses_of_pointers(sides);
  std::map<std::string, Operand> arguments;
  for (const auto& [key, parameter] : parameters)
    arguments.emplace(parameter.name,
                      builder.argument(parameter.name, type_of(parameter, uses[parameter.name])));
  for (const Side& side : sides) {
    Values values(builder, tools.places, side, arguments);
    const auto lift = [&] {
      lift_body(*side.function, values, tools.inliner, entry.automatic, request.most_nesting - 2);
    };
    builder.locate(tools.places.of(*side.function));
    sides.size() == 1 ? lift() : builder.section(side.core, lift);
  }

  NamedAttributes attributes;
  if (sides.size() == 1)
    attributes.push_back(
        {"pto.kernel_kind", fmt::format("#pto.kernel_kind<{}>", kCoreKindNames[sides[0].core])});
  if (written.blocks) attributes.push_back({kBlocksAttribute, fmt::format("{} : i64", *written.blocks)});
  const std::string_view qualified = std::string_view(entry.name).substr(0, entry.name.find('<'));
  Function function = builder.finish(plain_name(qualified.substr(qualified.rfind(':') + 1)), attributes);
  function.location = tools.places.of(*sides[0].function);
  for (Function::ValueInfo& value : function.values) value.name = plain_name(value.name);
  remove_unused(function);

  Module module;
  module.attributes.set("pto.target_arch", string_literal(kArchNames[request.arch]));
  module.attributes.set(kModeAttribute, string_literal(entry.automatic ? "auto" : "manual"));
  module.functions.push_back(std::move(function));
  print(std::move(module), kernel);
}

}  // namespace ptolab::lifter
