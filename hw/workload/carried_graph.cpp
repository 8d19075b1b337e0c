#include "hw/workload/carried_graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <set>

#include "compiler/emit/pto.h"
#include "compiler/ir/own_attributes.h"
#include "compiler/ir/strings.h"
#include "hw/device/graph_arguments.h"
#include "hw/workload/graph_json.h"
#include "models/chip/chip_text.h"
#include "support/json_input.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;

/// Version 2 has outputs that continue an input. A graph without any is written as version 1.
constexpr int kVersion = 2;

Json json_of(const graphs::IndexUse& use) {
  Json object{{"input", use.input},
              {"limit", extent_json(use.limit)},
              {"first", use.first},
              {"step", use.step},
              {"user", use.user}};
  if (use.ignored) object["ignored"] = *use.ignored;
  return object;
}

Json json_of(const TaskGraph& graph) {
  Json object{
      {"version", 1}, {"name", graph.name}, {"fixed", graph.fixed_dimensions}, {"indices", Json::array()}};
  for (const GraphParameter& parameter : graph.parameters) {
    object["parameters"].push_back(parameter_json(parameter));
    if (parameter.continues) object["version"] = kVersion;
    if (parameter.contents) object["parameters"].back()["bytes"] = parameter.contents->size();
  }
  for (const Task& task : graph.tasks) {
    object["tasks"].push_back(task_json(task));
    const Kernel& kernel = task.compiled.kernel;
    std::set<std::string> functions{kernel.name};
    for (const Program& program : kernel.programs) functions.insert(program.function.name);
    object["kernels"][kernel.name] = functions;
  }
  if (graph.index_uses)
    for (const graphs::IndexUse& use : *graph.index_uses) object["indices"].push_back(json_of(use));
  return object;
}

bool can_continue(const GraphParameter& output, const GraphParameter& input) {
  return output.role == ParameterRole::Output && input.role == ParameterRole::Input &&
         output.type == input.type &&
         std::ranges::equal(input.shape.value(), output.shape.value(), std::mem_fn(&Extent::never_exceeds));
}

class GraphReader {
 public:
  GraphReader(ModuleSource source, const Limits& limits) : source_(std::move(source)), limits_(limits) {}

  TaskGraph read() try {
    const Json object = parsed(take(kGraphAttribute));
    if (const int version = object.at("version"); version < 1 || version > kVersion)
      fail("its graph has version {}, but this ptolab reads versions 1 to {}", version, kVersion);
    graph_.name = object.at("name");
    graph_.fixed_dimensions = object.at("fixed");
    read_parameters(object.at("parameters"));
    read_index_uses(object.at("indices"));
    read_tasks(object.at("tasks"), object.at("kernels"));
    return std::move(graph_);
  } catch (const Json::exception& error) {
    damaged(error.what());
  } catch (const boost::algorithm::hex_decode_error&) {
    damaged("its constants are not pairs of hexadecimal digits");
  } catch (InputError& error) {
    error.attach(source_.path, source_.text);
    throw;
  }

 private:
  [[noreturn]] void damaged(std::string_view how) const {
    fail("{} in {} is damaged: {}; compile the graph again, or run one kernel with --entry", kGraphAttribute,
         source_.path, how);
  }

  Json parsed(std::string_view text) const try {
    return parse_json(text, "it");
  } catch (const InputError& error) {
    damaged(error.what());
  }

  std::string take(std::string_view attribute) {
    const std::string* text = source_.module.attributes.find(attribute);
    std::string bytes = text == nullptr ? "" : bytes_of_literal(*text);
    source_.module.attributes.erase(attribute);
    return bytes;
  }

  const GraphParameter& parameter_at(int place) const {
    if (place < 0 || place >= std::ssize(graph_.parameters))
      damaged(fmt::format("it has no parameter {}", place));
    return graph_.parameters[place];
  }

  void read_parameters(const Json& list) {
    const std::string constants = boost::algorithm::unhex(take(kConstantsAttribute));
    std::vector<std::string> missing;
    size_t used = 0;
    for (const Json& object : list) {
      const bool follows_hidden = !graph_.parameters.empty() && !is_users(graph_.parameters.back());
      GraphParameter& parameter = graph_.parameters.emplace_back(parameter_from(object));
      const bool is_tensor = parameter.role != ParameterRole::Dimension;
      if (is_tensor != parameter.shape.has_value() ||
          is_tensor != (parameter.type.kind == TypeKind::Pointer) || (follows_hidden && is_users(parameter)))
        damaged(fmt::format("'{}' does not suit its role", parameter.name));
      if (parameter.continues && !can_continue(parameter, parameter_at(*parameter.continues)))
        damaged(fmt::format("'{}' cannot hold the input that it continues", parameter.name));
      if (parameter.role != ParameterRole::Constant && !object.contains("bytes")) continue;
      const size_t bytes = object.at("bytes");
      if (parameter.role == ParameterRole::Constant && std::cmp_not_equal(bytes, stated_bytes(parameter, {})))
        damaged(fmt::format("the shape of '{}' does not give {} bytes", parameter.name, bytes));
      if (bytes > constants.size() - used) {
        missing.push_back(parameter.name);
        continue;
      }
      parameter.contents = std::make_shared<std::string>(constants, used, bytes);
      used += bytes;
    }
    require_symbols();
    if (missing.empty() && used != constants.size()) damaged("it has more data than constants");
    if (missing.empty()) return;
    fail(
        "it lacks the contents of {} constant(s), from '{}' on; run the graph itself, or compile and run it "
        "with a larger --max-text-bytes",
        missing.size(), missing[0]);
  }

  /// Each symbol of a shape is a parameter.
  void require_symbols() const {
    const DimensionValues zeros = dimensions_of(graph_.parameters, Arguments(graph_.parameters.size()));
    for (const GraphParameter& parameter : graph_.parameters) stated_bytes(parameter, zeros);
  }

  void read_index_uses(const Json& list) {
    std::vector<graphs::IndexUse> uses;
    for (const Json& object : list) {
      graphs::IndexUse& use = uses.emplace_back(graphs::IndexUse{.input = object.at("input"),
                                                                 .limit = extent_from(object.at("limit")),
                                                                 .first = object.at("first"),
                                                                 .step = object.at("step"),
                                                                 .user = object.at("user")});
      if (object.contains("ignored")) use.ignored = object["ignored"].get<int64_t>();
      if (parameter_at(use.input).role != ParameterRole::Input || use.first < 0 || use.step < 1)
        damaged(fmt::format("{} takes impossible indices", use.user));
    }
    graph_.index_uses = std::make_shared<std::vector<graphs::IndexUse>>(std::move(uses));
  }

  void read_tasks(const Json& list, const Json& functions_by_kernel) {
    if (list.empty()) damaged("it has no task");
    if (std::ssize(list) > limits_.tasks)
      fail("the graph has {} tasks, but the limit is {} (--max-tasks)", list.size(), limits_.tasks);
    for (const Function& function : source_.module.functions) functions_[function.name] = &function;
    for (size_t at = 0; at != std::string::npos; at = source_.text.find('\n', at + 1))
      line_starts_.push_back(at == 0 ? 0 : at + 1);
    for (const Json& object : list) {
      Task task = task_from(object);
      const std::string name = object.at("name");
      take_kernel(functions_by_kernel.at(name), functions_by_kernel.size() == 1, task);
      const std::vector<KernelParameter>& own = task.compiled.kernel.parameters;
      const auto type_at = [&](int place) { return parameter_at(place).type; };
      if (!std::ranges::equal(own, task.parameters, {}, &KernelParameter::type, type_at))
        damaged(fmt::format("@{} has other arguments than its launch", name));
      for (const std::vector<int>* used : {&task.reads, &task.writes})
        for (const int place : *used)
          if (std::ranges::count(task.parameters, place) == 0)
            damaged(fmt::format("@{} uses the parameter {}, which it is not given", name, place));
      for (const int earlier : task.after)
        if (earlier < 0 || earlier >= std::ssize(graph_.tasks))
          damaged(fmt::format("@{} waits for task {}, which is not an earlier one", name, earlier));
      graph_.tasks.push_back(std::move(task));
    }
  }

  /// Each task holds its text, so of several kernels each gets only its own lines, numbered from 1.
  void take_kernel(const Json& names, bool is_only, Task& task) const {
    Module module{source_.module.attributes};
    for (const Json& name : names) {
      const auto found = functions_.find(name.get<std::string>());
      if (found == functions_.end()) damaged(fmt::format("there is no function {}", name.dump()));
      module.functions.push_back(*found->second);
    }
    std::ranges::sort(module.functions, {}, [](const Function& function) { return function.location.line; });
    Kernel& kernel = task.compiled.kernel = extract_kernel(module, source_.chip.arch, {}, limits_);
    take_blocks(kernel);
    task.path = is_only ? source_.path : fmt::format("{} ({})", source_.path, kernel.name);
    const int first = is_only ? 1 : module.functions[0].location.line;
    int last = first;
    for (Program& program : kernel.programs) {
      program.function.location.line -= first - 1;
      walk(program.function.body, [&](Op& op) {
        last = std::max(last, op.location.line);
        op.location.line = std::max(op.location.line - (first - 1), 0);
      });
    }
    task.text = source_.text.substr(start_of(first), start_of(last + 1) - start_of(first));
  }

  size_t start_of(int line) const {
    return line <= std::ssize(line_starts_) ? line_starts_[line - 1] : source_.text.size();
  }

  ModuleSource source_;
  const Limits& limits_;
  TaskGraph graph_;
  std::map<std::string, const Function*> functions_;
  std::vector<size_t> line_starts_;
};

Attributes carrying(const Chip& chip) {
  Attributes carried;
  if (const std::string text = chip_text(chip); text != default_chip_name(chip.arch))
    carried.set(kChipAttribute, string_literal(text));
  return carried;
}

}  // namespace

std::string emit_runnable_pto(std::span<const TaskGraph> kernels, const Chip& chip) {
  return emit_pto(kernels, carrying(chip));
}

std::string emit_runnable_pto(const TaskGraph& graph, const Chip& chip, const Limits& limits,
                              std::vector<std::string>& warnings) {
  Attributes carried = carrying(chip);
  if (is_bare_kernel(graph)) return emit_pto(graph, carried);
  carried.set(kGraphAttribute, string_literal(json_text_of(json_of(graph))));

  carried.set(kConstantsAttribute, "\"\"");
  std::string text = emit_pto(graph, carried);
  size_t size = text.size();
  for (const GraphParameter& parameter : graph.parameters)
    if (parameter.contents) size += 2 * parameter.contents->size();
  if (size == text.size()) return text;
  if (std::cmp_greater(size, limits.text_bytes)) {
    warnings.push_back(fmt::format(
        "with the graph's constants the text would have {} bytes, but --max-text-bytes is {}; they are left "
        "out, so it runs only with --entry",
        size, limits.text_bytes));
    return text;
  }
  std::string digits = "\"";
  for (const GraphParameter& parameter : graph.parameters)
    if (parameter.contents) boost::algorithm::hex(*parameter.contents, std::back_inserter(digits));
  carried.set(kConstantsAttribute, std::move(digits) + '"');
  return emit_pto(graph, carried);
}

TaskGraph read_carried_graph(ModuleSource source, const Limits& limits) {
  return GraphReader(std::move(source), limits).read();
}

}  // namespace ptolab
