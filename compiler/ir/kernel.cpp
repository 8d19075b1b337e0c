#include "compiler/ir/kernel.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/ir/entry_arguments.h"
#include "compiler/ir/fifo_rules.h"
#include "compiler/ir/lowered_fifo.h"
#include "compiler/ir/specialise.h"
#include "compiler/ir/strings.h"
#include "compiler/ir/verifier.h"

namespace ptolab {
namespace {

std::string names_of(const std::vector<const Function*>& functions) {
  std::string names;
  for (const Function* function : functions) names += (names.empty() ? "" : ", ") + function->name;
  return names;
}

/// Appends the functions that those in `roots` share a FIFO's ring with, since they cannot run without them.
void add_peers(const Module& module, std::vector<const Function*>& roots) {
  for (size_t i = 0; i < roots.size(); ++i) {
    walk(roots[i]->body, [&](const Op& op) {
      for (const Function& other : module.functions) {
        const bool is_peer =
            op.code() == OpCode::ImportBuffer && op.attributes.word("peer_func") == other.name;
        const bool imports_ours =
            op.code() == OpCode::ReserveBuffer && any_op(other.body, [&](const Op& theirs) {
              return theirs.attributes.word("peer_func") == roots[i]->name;
            });
        if ((is_peer || imports_ours) && !other.is_declaration && std::ranges::count(roots, &other) == 0)
          roots.push_back(&other);
      }
    });
  }
}

std::vector<const Function*> entry_functions(const Module& module, std::string_view entry) {
  std::set<std::string_view> called;
  std::set<std::string_view> defined;
  for (const Function& function : module.functions) {
    if (!defined.insert(function.name).second)
      fail_at(function.location, "@{} is defined twice", function.name);
    walk(function.body, [&](const Op& op) {
      if (op.code() == OpCode::Call) called.insert(op.attributes.word("callee"));
    });
  }
  std::vector<const Function*> all;
  std::vector<const Function*> roots;
  for (const Function& function : module.functions) {
    if (function.is_declaration) continue;
    all.push_back(&function);
    const bool is_named = function.name == entry || function.name == symbol_name(entry);
    if (entry.empty() ? !called.contains(function.name) : is_named) roots.push_back(&function);
  }
  if (all.empty()) fail("the file holds no function");
  if (roots.empty() && !entry.empty()) fail("there is no function @{}; there are: {}", entry, names_of(all));
  if (roots.empty()) fail_at(all[0]->location, "every function is called by another, so none is the entry");

  const auto prefer = [&](auto&& matches) {
    if (std::any_of(roots.begin(), roots.end(), matches))
      std::erase_if(roots, [&](const Function* function) { return !matches(function); });
  };
  prefer([](const Function* function) { return !function->is_private; });
  prefer([](const Function* function) {
    return function->attributes.flag("pto.entry") || function->attributes.flag("pto.kernel");
  });
  add_peers(module, roots);
  return roots;
}

/// A cube and a vector function are, unless they disagree on an argument or either works on a caller's tile.
bool are_one_kernel(const Module& module, const std::vector<const Function*>& entries) {
  if (entries.size() != 2) return entries.size() == 1;
  const std::vector<CoreKind> first = cores_of(module, *entries[0]);
  if (first.size() > 1 || cores_of(module, *entries[1]) != std::vector{other_than(first[0])}) return false;
  std::map<std::string, Type> types;
  bool agree = true;
  for (const Function* function : entries) {
    if (any_op(function->body, [](const Op& op) {
          return op.code() == OpCode::InitializeFifo || op.code() == OpCode::LoweredFifo;
        }))
      return true;
    for (const Value argument : function->body.arguments) {
      const auto& [name, type] = function->values[argument];
      agree = agree && type.kind != TypeKind::Tile && types.try_emplace(name, type).first->second == type;
    }
  }
  return agree;
}

void bind_parameters(Kernel& kernel, Program& program) {
  const Function& function = program.function;
  for (const Value argument : function.body.arguments) {
    const auto& [name, type] = function.values[argument];
    if (type.kind != TypeKind::Scalar && type.kind != TypeKind::Pointer)
      fail_at(function.location, "a kernel's arguments are scalars, pointers, views and tiles, but %{} is {}",
              name, to_string(type));
    size_t place = 0;
    while (place < kernel.parameters.size() && kernel.parameters[place].name != name) ++place;
    if (place == kernel.parameters.size()) kernel.parameters.push_back({name, type});
    if (kernel.parameters[place].type != type)
      fail_at(function.location, "%{} is {} in the cube function, but {} in the vector function", name,
              to_string(kernel.parameters[place].type), to_string(type));
    program.parameters.push_back(static_cast<int>(place));
  }
}

void name_halves(Kernel& kernel) {
  const auto half = [&](CoreKind core) { return kernel.name + (core == CoreKind::Cube ? "_aic" : "_aiv"); };
  for (Program& program : kernel.programs) {
    program.function.name = half(program.core);
    program.function.is_private = true;
    program.function.attributes.erase("pto.entry");
    program.function.attributes.erase("pto.kernel");
    walk(program.function.body, [&](Op& op) {
      if (op.code() == OpCode::ImportBuffer)
        op.attributes.set("peer_func", symbol_attribute(half(other_than(program.core))));
    });
  }
}

Function common_entry(const std::string& name, const std::vector<Function>& halves) {
  Function entry{.name = name};
  entry.attributes.set("pto.entry");
  for (const Value argument : halves[0].body.arguments)
    entry.body.arguments.push_back(
        entry.add_value(halves[0].values[argument].name, halves[0].type_of(argument)));
  for (const Function& half : halves) {
    entry.body.ops.push_back({.info = &op_named("func.call"), .operands = entry.body.arguments});
    entry.body.ops.back().attributes.set("callee", symbol_attribute(half.name));
  }
  entry.body.ops.push_back({.info = &op_named("func.return")});
  return entry;
}

}  // namespace

const Program* Kernel::program_for(CoreKind core) const {
  for (const Program& program : programs)
    if (program.core == core) return &program;
  return nullptr;
}

std::optional<Arch> architecture_of(const Module& module) {
  const std::string_view target = module.attributes.word("pto.target_arch");
  if (target == "a2" || target == "a3" || target == "a2a3") return Arch::A2A3;
  if (target == "a5") return Arch::A5;
  if (!target.empty()) fail("pto.target_arch must be a2, a3, a2a3 or a5, but is '{}'", target);
  const std::string_view device = module.attributes.word("pto.device-spec");
  if (device.starts_with("Ascend950") || device.starts_with("Ascend910_95")) return Arch::A5;
  if (!device.empty()) return Arch::A2A3;
  for (const Function& function : module.functions)
    if (any_op(function.body, [](const Op& op) {
          return op.info->name == "pto.initialize_l2l_pipe" ||
                 (op.code() == OpCode::InitializeFifo && op.operands[0] == kNoValue);
        }))
      return Arch::A5;
  return std::nullopt;
}

Kernel extract_kernel(const Module& module, Arch arch, std::string_view entry, const Limits& limits) {
  for (const Function& function : module.functions)
    if (!function.is_declaration) verify(function, arch);
  const std::vector<const Function*> entries = entry_functions(module, entry);

  if (entries.size() == 2 && entry.empty() && kernel_names(module).size() > 1)
    fail_at(entries[1]->location, "the file holds several kernels; choose one with --entry: {}",
            names_of(entries));

  Kernel kernel{.name = entries[0]->name, .arch = arch, .attributes = module.attributes};
  kernel.attributes.set("pto.target_arch", fmt::format("\"{}\"", kArchNames[arch]));
  for (const Function* function : entries) {
    for (const CoreKind core : cores_of(module, *function)) {
      if (kernel.program_for(core) != nullptr)
        fail_at(function->location, "the file holds several kernels; choose one with --entry: {}",
                names_of(entries));
      kernel.programs.push_back({core, specialise(module, *function, core, limits)});
    }
  }
  if (kernel.programs[0].core == CoreKind::Vector) std::swap(kernel.programs.front(), kernel.programs.back());
  for (Program& program : kernel.programs) {
    raise_lowered_fifos(program.function, program.core);
    lower_arguments(program);
    verify(program.function, arch);
    bind_parameters(kernel, program);
  }
  kernel.has_common_entry = entries.size() < kernel.programs.size();
  if (kernel.has_common_entry) name_halves(kernel);
  for (const Function& function : module.functions)
    if (function.is_declaration &&
        any_op(kernel, [&](const Op& op) { return op.attributes.word("callee") == function.name; }))
      kernel.declarations.push_back(function);
  pair_fifos(kernel);
  verify_fifos(kernel);
  return kernel;
}

std::vector<std::string> kernel_names(const Module& module) {
  const std::vector<const Function*> entries = entry_functions(module, {});
  if (are_one_kernel(module, entries)) return {""};
  std::vector<std::string> names;
  std::set<const Function*> taken;
  for (const Function* entry : entries) {
    if (taken.contains(entry)) continue;
    std::vector<const Function*> group{entry};
    add_peers(module, group);
    taken.insert(group.begin(), group.end());
    names.push_back(entry->name);
  }
  return names;
}

void require_whole(const Kernel& kernel, std::string_view action) {
  if (kernel.declarations.empty()) return;
  for (const Program& program : kernel.programs)
    walk(program.function.body, [&](const Op& op) {
      if (op.code() == OpCode::Call)
        fail_at(op.location,
                "@{} is declared without a body, so a call of it cannot be {}; define it in this file",
                op.attributes.word("callee"), action);
    });
}

Module to_module(Kernel kernel) {
  Module module{kernel.attributes};
  std::vector<Function>& functions = module.functions;
  for (Program& program : kernel.programs) functions.push_back(raise_arguments(std::move(program)));
  if (kernel.has_common_entry) functions.insert(functions.begin(), common_entry(kernel.name, functions));
  functions.insert(functions.end(), kernel.declarations.begin(), kernel.declarations.end());
  return module;
}

}  // namespace ptolab
