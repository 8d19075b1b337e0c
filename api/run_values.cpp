#include "api/run_values.h"

#include <fmt/format.h>

#include "compiler/cpp/lifted_pointers.h"

namespace ptolab::api {
namespace {

std::vector<int64_t> without_ones(std::vector<int64_t> shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

RunValues::RunValues(const RunOptions& options, const Workload& workload, RunReport& report)
    : options_(options), workload_(workload), report_(report), said_(report, workload.path()) {
  if (options.max_prints < 0) fail("--max-prints must be from 0 on, but is {}", options.max_prints);
  for (const std::string& name : options.outputs) want(name);
  for (const std::string& save : options.saves) {
    const Wanted& wanted = want("--save", save);
    FileClaims::name_output("--save " + wanted.name, wanted.path);
    files_.emplace_back(wanted.path);
  }
  for (const std::string& expected : options.expected) {
    Wanted& wanted = want("--expect", expected);
    std::string bytes =
        read_file(wanted.path, options.loading.source.limits.tensor_bytes, "--max-tensor-bytes");
    try {
      wanted.reference = parse_npy(std::move(bytes));
    } catch (const InputError& error) {
      fail("cannot compare '{}' with {}: {}", wanted.name, wanted.path, error.what());
    }
  }
  if (!inner_names_.empty()) opened_.emplace(options, inner_names_);
  for (const Wanted& wanted : wanted_)
    if (!wanted.parameter && options.device != "sim")
      fail("only the simulator can show '{}', which is no argument; it needs --device sim", wanted.name);
}

RunValues::Wanted& RunValues::want(std::string name) {
  const std::vector<GraphParameter>& parameters = workload_.parameters();
  Wanted wanted{std::move(name)};
  const bool is_parameter = std::ranges::count(parameters, wanted.name, &GraphParameter::name) > 0;
  if (!is_parameter && is_graph_file(workload_.path())) {
    if (std::ranges::count(inner_names_, wanted.name) == 0) inner_names_.push_back(wanted.name);
  } else if (!is_parameter && names_tile(wanted.name)) {
    wanted.tile = parse_tile_choice(wanted.name);
  } else {
    wanted.parameter = find_parameter(parameters, owner_name(workload_), wanted.name);
    if (parameters[*wanted.parameter].type.kind != TypeKind::Pointer)
      fail("{} needs a pointer, but %{} is a scalar",
           wanted_.size() < options_.outputs.size() + options_.saves.size() ? "--save" : "--expect",
           wanted.name);
  }
  return wanted_.emplace_back(std::move(wanted));
}

RunValues::Wanted& RunValues::want(std::string_view option, const std::string& assignment) {
  auto [name, path] = split_assignment(option, assignment);
  // A parameter's name may hold '=' too.
  if (std::ranges::any_of(workload_.parameters(), [&](const GraphParameter& each) {
        return assignment.starts_with(each.name + "=");
      })) {
    const auto split = split_argument(workload_.parameters(), owner_name(workload_), option, assignment);
    name = workload_.parameters()[split.first].name;
    path = split.second;
  }
  Wanted& wanted = want(name);
  wanted.path = path;
  return wanted;
}

std::vector<int> RunValues::parameters() const {
  std::vector<int> places;
  for (const Wanted& wanted : wanted_)
    if (wanted.parameter) places.push_back(*wanted.parameter);
  return places;
}

/// Reordering changes no value, but it moves and drops ops, whose iterations would then not be the source's.
InspectedRun RunValues::inspected() {
  if (!in_written_order_ && !build_->lowered &&
      std::ranges::any_of(build_->graph.tasks,
                          [](const Task& task) { return task.compiled.choices.reorder; })) {
    BuildOptions options = build_options(options_);
    options.compile.reorder = false;
    in_written_order_ = workload_.compilation(request_->arguments)->build(options);
  }
  return {in_written_order_ ? in_written_order_->graph : build_->graph, workload_.chip(), *request_};
}

void RunValues::conclude(const Build& build, const RunRequest& request) {
  build_ = &build;
  request_ = &request;
  for (size_t i = 0; Wanted & wanted : wanted_)
    if (wanted.parameter) wanted.tensor = std::move(report_.result.outputs.at(i++));
  take_tiles();
  if (opened_) take_inner_values();
  compare();
  explain_non_finite();
}

void RunValues::take_tiles() {
  std::vector<TileChoice> choices;
  for (const Wanted& wanted : wanted_)
    if (wanted.tile) choices.push_back(*wanted.tile);
  if (choices.empty() && (options_.max_prints == 0 || options_.device != "sim" || !has_prints(build_->graph)))
    return;
  const InspectedRun run = inspected();
  SeenTiles seen = see_tiles(run, choices, options_.max_prints);
  said_.add_prints(run.graph, seen);
  std::set<std::string> named;
  for (size_t i = 0; Wanted & wanted : wanted_) {
    if (!wanted.tile) continue;
    SeenTile& tile = seen.chosen[i++];
    if (!tile.missing.empty())
      fail("the values of '{}' depend on what was not given: {}; add --arg, or --seed N", wanted.name,
           fmt::join(tile.missing, ", "));
    if (named.insert(wanted.name).second) said_.add_tile(run.graph, wanted.name, tile);
    wanted.author.op = tile.run;
    wanted.tensor = std::move(tile.tensor);
  }
}

void RunValues::take_inner_values() {
  opened_->bind(workload_, *request_);
  const std::vector<Tensor> tensors = opened_->compute(inner_names_);
  for (Wanted& wanted : wanted_)
    if (!wanted.parameter)
      wanted.tensor = tensors[std::ranges::find(inner_names_, wanted.name) - inner_names_.begin()];
  said_.add_inner_values(inner_names_);
}

Tensor RunValues::reference_for(Wanted& wanted) try {
  Tensor& tensor = wanted.tensor;
  const KernelSource* source = workload_.kernel_source();
  // A pointer that was given no array has just the size that the kernel shows, and in C++ perhaps no type.
  const bool is_open =
      source != nullptr && wanted.parameter && !request_->arguments[*wanted.parameter].tensor;
  const bool is_untyped = is_open && untyped_pointers(source->kernel).contains(wanted.name);
  Tensor reference = is_untyped ? to_untyped_tensor(std::move(*wanted.reference))
                                : to_reference(std::move(*wanted.reference), tensor.element);
  if (is_open && tensor.bytes.size() <= reference.bytes.size()) {
    tensor = {reference.element, reference.shape, std::move(tensor.bytes)};
    tensor.bytes.resize(reference.bytes.size());
  }
  const std::vector<int64_t> own = without_ones(tensor.shape), given = without_ones(reference.shape);
  if (tensor.bytes.size() != reference.bytes.size() || (own != given && own.size() > 1 && given.size() > 1))
    fail("its shape is [{}], but that of the reference is [{}]", fmt::join(tensor.shape, ", "),
         fmt::join(reference.shape, ", "));
  return reference;
} catch (const InputError& error) {
  fail("cannot compare '{}' with {}: {}", wanted.name, wanted.path, error.what());
}

void RunValues::compare() {
  for (Wanted& wanted : wanted_) {
    if (!wanted.reference) continue;
    const Tensor reference = reference_for(wanted);
    const Mismatch mismatch =
        find_mismatch(reference.element, wanted.tensor.bytes, reference.bytes, options_.measure.tolerance);
    any_differs_ = any_differs_ || mismatch.wrong > 0;
    if (build_->lowered) {
      if (const graphs::OnnxNode* node =
              node_giving(wanted.parameter ? *build_ : opened_->build(), wanted.name))
        wanted.author.nodes = {*node};
    } else if (mismatch.wrong > 0 && wanted.parameter) {
      wanted.author.op = last_store(inspected(), *wanted.parameter,
                                    static_cast<int64_t>(mismatch.first) * size_of(reference.element));
    }
    said_.add_comparison(build_->graph, wanted.name, wanted.tensor, reference, mismatch, wanted.author);
  }
}

void RunValues::explain_non_finite() {
  std::map<int, const Tensor*> spoilt;
  for (const Wanted& wanted : wanted_)
    if (wanted.parameter && count_non_finite(wanted.tensor) > 0)
      spoilt.emplace(*wanted.parameter, &wanted.tensor);
  if (spoilt.empty()) return;
  const InspectedRun run = inspected();
  for (const auto& [parameter, origin] : trace_non_finite(run, spoilt)) {
    const std::string& name = workload_.parameters()[parameter].name;
    const std::vector<graphs::OnnxNode> nodes =
        build_->lowered ? nodes_making(name, origin) : std::vector<graphs::OnnxNode>{};
    said_.add_non_finite(run.graph, name, *spoilt.at(parameter), origin, nodes);
  }
}

/// A fused kernel's ops do not tell their nodes, so its nodes are kept apart in one more run. All of them
/// are given if that run rounds differently and makes no such value.
std::vector<graphs::OnnxNode> RunValues::nodes_making(const std::string& output, const NonFinite& origin) {
  std::vector<graphs::OnnxNode> nodes;
  std::vector<std::string> names;
  for (const graphs::OnnxNode* node : nodes_of_task(*build_, origin.made_by.task)) {
    nodes.push_back(*node);
    if (!node->outputs[0].empty()) names.push_back(node->outputs[0]);
  }
  if (nodes.size() < 2) return nodes;
  try {
    OpenedGraph apart(options_, names);
    apart.bind(workload_, *request_);
    const Tensor tensor = std::move(apart.compute({output})[0]);
    for (const auto& [parameter, again] : trace_non_finite(apart.run(), {{apart.place_of(output), &tensor}}))
      if (const auto own = nodes_of_task(apart.build(), again.made_by.task); !own.empty())
        return {*own.back()};
  } catch (const InputError&) {
    // Apart, they may pass a limit that the graph itself keeps.
  }
  return nodes;
}

void RunValues::deliver() {
  std::vector<Tensor>& outputs = report_.result.outputs;
  outputs.clear();
  for (Wanted& wanted : wanted_) {
    if (wanted.reference) continue;
    said_.json["saved"][wanted.name] = kElementNames[wanted.tensor.element];
    if (outputs.size() >= options_.outputs.size()) {
      files_.front().write(to_npy(wanted.tensor));
      files_.front().commit();
      files_.pop_front();
    }
    outputs.push_back(std::move(wanted.tensor));
  }
}

}  // namespace ptolab::api
