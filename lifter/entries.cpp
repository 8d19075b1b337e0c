#include "lifter/entries.h"

#include <llvm/IR/Module.h>

#include <set>

#include "lifter/markers.h"
#include "support/number_in.h"

namespace ptolab::lifter {
namespace {

constexpr size_t kMostListed = 64;

/// Whether anything that it may call runs a tile instruction or signals.
bool does_work(const llvm::Function& entry) {
  std::set<const llvm::Function*> seen{&entry};
  for (std::vector<const llvm::Function*> open{&entry}; !open.empty();) {
    const llvm::Function* function = open.back();
    open.pop_back();
    for (const llvm::Instruction& instruction : llvm::instructions(*function)) {
      const std::string_view marker = marker_of(&instruction);
      if (marker == "call" || marker == "signal" || marker == "refuse") return true;
      for (const llvm::Value* operand : instruction.operands())
        if (const auto* callee = llvm::dyn_cast<llvm::Function>(operand);
            callee != nullptr && seen.insert(callee).second)
          open.push_back(callee);
    }
  }
  return false;
}

bool could_be_entry(const Definition& definition) {
  return definition.in_main_file &&
         llvm::none_of(definition.function->users(), llvm::IsaPred<llvm::Instruction>) &&
         llvm::all_of(definition.parameters,
                      [](const Parameter& each) { return each.is_pointer || each.element; });
}

std::string without_blanks(std::string name) {
  std::erase(name, ' ');
  return name;
}

bool answers_to(std::string_view name, const std::string& entry) {
  const std::string whole = without_blanks(std::string(name));
  const std::string bare = whole.substr(0, whole.find('<'));
  return llvm::any_of(std::array{whole, bare},
                      [&](const std::string& each) { return each == entry || each.ends_with("::" + entry); });
}

template <class Matches>
std::vector<std::string> names_where(const std::vector<const Unit*>& units, Matches&& matches) {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const Unit* unit : units)
    for (const Definition& definition : unit->definitions)
      if (matches(definition) && seen.insert(definition.name).second) names.push_back(definition.name);
  return names;
}

}  // namespace

EntryForm form_of(const Definition& definition) {
  const bool takes_words = definition.name == "kernel_entry" && definition.parameters.size() == 1 &&
                           definition.parameters[0].is_pointer &&
                           size_of(definition.parameters[0].element.value_or(Element::I8)) == 8;
  return takes_words ? EntryForm::Runtime : definition.is_global ? EntryForm::Global : EntryForm::Function;
}

std::vector<std::string> kernels_in(const std::vector<const Unit*>& units) {
  for (const EntryForm form : {EntryForm::Global, EntryForm::Runtime, EntryForm::Function}) {
    const auto has_form = [&](const Definition& each) {
      return form_of(each) == form && (form != EntryForm::Function || could_be_entry(each));
    };
    std::vector<std::string> names = names_where(
        units, [&](const Definition& each) { return has_form(each) && does_work(*each.function); });
    if (names.empty() && form != EntryForm::Function) names = names_where(units, has_form);
    if (!names.empty()) return names;
  }
  return {};
}

std::vector<std::string> named_by(const std::string& entry, const std::vector<std::string>& kernels,
                                  const std::vector<const Unit*>& units) {
  if (const std::optional<size_t> number = number_in<size_t>(entry))
    return number >= 1 && number <= kernels.size() ? std::vector{kernels[*number - 1]}
                                                   : std::vector<std::string>();
  const std::string wanted = without_blanks(entry);
  std::vector<std::string> names =
      names_where(units, [&](const Definition& each) { return without_blanks(each.name) == wanted; });
  if (!names.empty()) return names;
  std::ranges::copy_if(kernels, std::back_inserter(names),
                       [&](const std::string& each) { return answers_to(each, wanted); });
  return !names.empty()
             ? names
             : names_where(units, [&](const Definition& each) { return answers_to(each.name, wanted); });
}

std::string instantiation_of(const std::string& entry) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_<>,:+-*() ").find(c) != std::string_view::npos;
  };
  if (!std::ranges::all_of(entry, is_plain) || !entry.ends_with('>') ||
      std::ranges::count(entry, '(') != std::ranges::count(entry, ')'))
    fail("--entry must be a name, with or without template arguments, or a number, but is '{}'", entry);
  return fmt::format("\n\n#line 1 \"--entry\"\nextern \"C\" auto* const ptolab_chosen = &{};\n", entry);
}

std::string instantiated_in(const Unit& unit) {
  const llvm::GlobalVariable* chosen = unit.module->getNamedGlobal("ptolab_chosen");
  for (const Definition& definition : unit.definitions)
    if (chosen != nullptr && chosen->getInitializer() == definition.function) return definition.name;
  return {};
}

std::string numbered(const std::vector<std::string>& kernels, const std::vector<std::string>& shown) {
  std::string text;
  for (const std::string& name : llvm::ArrayRef(shown).take_front(kMostListed)) {
    const auto found = std::ranges::find(kernels, name);
    text += found == kernels.end() ? fmt::format("\n     {}", name)
                                   : fmt::format("\n{:3}  {}", found - kernels.begin() + 1, name);
  }
  return shown.size() > kMostListed ? fmt::format("{}\n     and {} more", text, shown.size() - kMostListed)
                                    : text;
}

}  // namespace ptolab::lifter
