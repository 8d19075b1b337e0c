#include "compiler/emit/pto.h"

#include "compiler/emit/code.h"
#include "compiler/emit/ptoas_form.h"
#include "compiler/ir/own_attributes.h"
#include "compiler/text/printer.h"

namespace ptolab {
namespace {

std::string describe_launch(const TaskGraph& graph, const Task& task) {
  std::vector<std::string> arguments;
  for (const int parameter : task.parameters) arguments.push_back(graph.parameters[parameter].name);
  return as_comment(fmt::format("@{}({}) on {} block(s), {}", task.compiled.kernel.name,
                                comma_list(arguments), task.blocks, to_string(task.compiled.choices)));
}

}  // namespace

std::string emit_pto(std::span<const TaskGraph> graphs, const Attributes& carried) {
  const Compiled& first = graphs[0].tasks[0].compiled;
  std::string text = fmt::format("// Compiled by ptolab: {}\n", to_string(first.choices));
  Module module{first.kernel.attributes};
  for (const auto& [name, value] : carried.entries) module.attributes.set(name, value);
  std::set<std::string> printed;
  std::set<std::string> declared;
  for (const TaskGraph& graph : graphs) {
    const bool is_graph = !is_bare_kernel(graph);
    for (const Task& task : graph.tasks) {
      if (is_graph) text += fmt::format("// {}\n", describe_launch(graph, task));
      if (!printed.insert(task.compiled.kernel.name).second) continue;
      for (Function& function : to_module(task.compiled.kernel).functions) {
        if (function.is_declaration && !declared.insert(function.name).second) continue;
        if (task.blocks != 1 && !function.is_declaration)
          function.attributes.set(kBlocksAttribute, std::to_string(task.blocks));
        if (!function.is_declaration) put_in_ptoas_form(function, task.compiled.kernel.arch);
        module.functions.push_back(std::move(function));
      }
    }
  }
  return text + print_module(module);
}

std::optional<int> take_blocks(Kernel& kernel) {
  const Function& first = kernel.programs[0].function;
  const std::optional<int64_t> blocks = first.attributes.integer(kBlocksAttribute, first.location);
  if (blocks && (*blocks < 1 || *blocks > INT32_MAX))
    fail_at(first.location, "{} must be from 1 to {}, but is {}", kBlocksAttribute, INT32_MAX, *blocks);
  for (Program& program : kernel.programs) program.function.attributes.erase(kBlocksAttribute);
  return blocks;
}

}  // namespace ptolab
