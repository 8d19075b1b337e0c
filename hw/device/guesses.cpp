#include "hw/device/guesses.h"

#include <fmt/format.h>

#include "compiler/ir/across_cores.h"

namespace ptolab {
namespace {

[[noreturn]] void refuse(std::string_view what, const std::set<int>& missing,
                         const std::vector<GraphParameter>& parameters) {
  std::vector<std::string> names;
  std::vector<std::string> options;
  for (const int place : missing) {
    const GraphParameter& parameter = parameters[place];
    names.push_back(fmt::format("'{}'", parameter.name));
    options.push_back(parameter.role == ParameterRole::Dimension ? fmt::format("--dim {}=N", parameter.name)
                      : parameter.type.kind == TypeKind::Scalar
                          ? fmt::format("--arg {}=VALUE", parameter.name)
                          : fmt::format("--arg {}=FILE.npy", parameter.name));
  }
  const bool several = missing.size() > 1;
  fail("{} on {}, which {} not given; add {}, or let --seed N make {} up", what, fmt::join(names, ", "),
       several ? "were" : "was", fmt::join(options, " "), several ? "them" : "it");
}

}  // namespace

std::set<int> guesses_among(Taint taint, const Arguments& arguments) {
  std::set<int> guesses;
  for (int i = 0; i < std::ssize(arguments); ++i)
    if (arguments[i].is_guess() && (taint & taint_of(i)) != 0) guesses.insert(i);
  return guesses;
}

std::set<int> guesses_in_time(const RunRecord& record, const Kernel& kernel, const Arguments& arguments) {
  std::set<int> guesses = guesses_among(record.address_taint, arguments);
  std::erase_if(guesses, [&](int i) { return kernel.parameters[i].type.kind == TypeKind::Pointer; });
  guesses.merge(guesses_among(
      record.control_taint | record.shape_taint | record.repeat_taint | record.fault_taint, arguments));
  return guesses;
}

GuessTrail::GuessTrail(const TaskGraph& graph, const Arguments& arguments)
    : graph_(graph), origins_(arguments.size()), consumed_(arguments.size()) {
  for (int i = 0; i < std::ssize(arguments); ++i)
    if (arguments[i].is_guess() && !launch_parameter(graph.parameters[i].name, graph.parameters[i].type))
      origins_[i] = {graph.parameters[i].continues.value_or(i)};
}

std::set<int> GuessTrail::origins_of(const Task& task, const std::set<int>& places) const {
  std::set<int> all;
  for (const int place : places) {
    const std::set<int>& origins = origins_[task.parameters[place]];
    all.insert(origins.begin(), origins.end());
  }
  return all;
}

void GuessTrail::follow(const Task& task, const RunResult& result) {
  steering_.merge(origins_of(task, result.guessed));
  std::map<int, std::set<int>> written;
  for (const auto& [place, guesses] : result.guessed_in_output)
    written[task.parameters[place]] = origins_of(task, guesses);
  for (auto& [parameter, origins] : written) {
    // Several tasks may each write a part. But an output that was left out is as good as zeros, and a
    // workspace that has been read holds another tensor from here on.
    origins_[parameter].erase(parameter);
    if (consumed_[parameter]) origins_[parameter].clear();
    origins_[parameter].merge(origins);
  }
  for (const int parameter : task.reads)
    consumed_[parameter] = graph_.parameters[parameter].role == ParameterRole::Workspace;
  for (const int parameter : task.writes) consumed_[parameter] = false;
}

void GuessTrail::conclude(const std::vector<int>& outputs, RunResult& result) const {
  result.guessed = steering_;
  result.guessed_in_output.clear();
  for (const int parameter : outputs)
    if (result.findings.empty()) result.guessed_in_output[parameter] = origins_[parameter];
}

void refuse_guessed_dimensions(const TaskGraph& graph, const Arguments& arguments) {
  const std::vector<GraphParameter>& parameters = graph.parameters;
  std::set<std::string> used;
  const auto use = [&](const GraphParameter& parameter) {
    if (parameter.role == ParameterRole::Dimension) used.insert(parameter.name);
    for (const Extent& length : parameter.shape.value_or(Extents{}))
      for (const auto& [symbols, coefficient] : length.terms()) used.insert(symbols.begin(), symbols.end());
  };
  for (const Task& task : graph.tasks)
    for (const int place : task.parameters) use(parameters[place]);
  for (const GraphParameter& parameter : parameters)
    if (parameter.role == ParameterRole::Output) use(parameter);
  std::set<int> missing;
  for (int i = 0; i < std::ssize(parameters); ++i)
    if (parameters[i].role == ParameterRole::Dimension && arguments[i].is_guess() &&
        used.contains(parameters[i].name))
      missing.insert(i);
  if (!missing.empty()) refuse("the graph's sizes depend", missing, parameters);
}

void refuse_guesses(const std::vector<GraphParameter>& parameters, const RunResult& result) {
  if (!result.guessed.empty())
    refuse("the kernel's loops, branches or addresses depend", result.guessed, parameters);
  for (const auto& [output, missing] : result.guessed_in_output)
    if (!missing.empty())
      refuse(fmt::format("the values of '{}' depend", parameters[output].name), missing, parameters);
}

void refuse_idle_run(const std::vector<GraphParameter>& parameters, const Arguments& arguments) {
  std::vector<std::string> sizes;
  for (size_t i = 0; i < parameters.size(); ++i)
    if (parameters[i].type.is_integer() && !arguments[i].is_guess() &&
        !launch_parameter(parameters[i].name, parameters[i].type))
      sizes.push_back(fmt::format("{} = {}", parameters[i].name, arguments[i].scalar));
  fail("no tile op did any work{}{}, so there is no time; give other arguments, or leave them to --seed N",
       sizes.empty() ? "" : " with ", fmt::join(sizes, ", "));
}

}  // namespace ptolab
