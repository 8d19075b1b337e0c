#include "api/run_bound.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "compiler/driver/graph_source.h"
#include "hw/device/graph_arguments.h"
#include "hw/simulated/simulator.h"
#include "hw/workload/graph_needs.h"
#include "sim/aicpu/run.h"
#include "support/json_or_null.h"
#include "support/printable.h"

namespace ptolab::api {
namespace {

using Span = std::pair<double, double>;

Span around(const Span& a, const Span& b) {
  return {std::min(a.first, b.first), std::max(a.second, b.second)};
}

/// By task. Empty if the device does not tell.
std::vector<Span> spans_of_tasks(const TaskGraph& graph, const RunResult& result) {
  if (graph.tasks.size() == 1) return {{0, result.timing->time_us}};
  if (!result.graph_run) return result.task_spans;
  std::vector<Span> spans(graph.tasks.size(), {kNever, 0});
  for (const CoreDispatch& dispatch : result.graph_run->dispatches)
    spans[dispatch.task] = around(spans[dispatch.task], {dispatch.start, dispatch.end});
  return spans;
}

/// The names of the model's nodes that went into each fused kernel.
std::vector<std::vector<std::string>> nodes_by_kernel(const LoweredGraph& lowered) {
  const std::vector<graphs::OnnxNode>& nodes = lowered.contract.model.nodes;
  const std::vector<graphs::FusedKernel>& kernels = lowered.dispatch.kernels;
  std::vector<std::set<size_t>> kernels_of(nodes.size());
  std::map<std::string, size_t> node_of;
  for (size_t node = 0; node < nodes.size(); ++node)
    for (const std::string& output : nodes[node].outputs) node_of[output] = node;
  for (size_t kernel = 0; kernel < kernels.size(); ++kernel) {
    for (const int node : kernels[kernel].nodes) kernels_of[node].insert(kernel);
    // An output that is only another name for a value gets a kernel that copies it.
    for (const auto& [value, access] : kernels[kernel].stores()) {
      const auto maker = node_of.find(lowered.dispatch.buffers[access.buffer].name);
      if (maker != node_of.end() && kernels_of[maker->second].empty())
        kernels_of[maker->second].insert(kernel);
    }
  }

  // A node that left nothing to compute joins the first kernel that uses it, or else the last that feeds it.
  std::map<std::string, size_t> first_user, last_maker;
  for (size_t node = nodes.size(); node-- > 0;) {
    std::set<size_t> users;
    for (const std::string& output : nodes[node].outputs)
      if (!output.empty() && first_user.contains(output)) users.insert(first_user[output]);
    if (kernels_of[node].empty() && !users.empty()) kernels_of[node] = {*users.begin()};
    if (kernels_of[node].empty()) continue;
    for (const std::string& input : nodes[node].inputs) {
      size_t& first = first_user.try_emplace(input, SIZE_MAX).first->second;
      first = std::min(first, *kernels_of[node].begin());
    }
  }
  std::vector<std::vector<std::string>> names(kernels.size());
  for (size_t node = 0; node < nodes.size(); ++node) {
    for (const std::string& input : nodes[node].inputs)
      if (kernels_of[node].empty() && !input.empty() && last_maker.contains(input))
        kernels_of[node] = {last_maker[input]};
    if (kernels_of[node].empty()) continue;
    for (const std::string& output : nodes[node].outputs) last_maker[output] = *kernels_of[node].rbegin();
    for (const size_t kernel : kernels_of[node]) names[kernel].push_back(nodes[node].name);
  }
  return names;
}

/// What the kernels of like layers have in common: their sizes, and their nodes' names without numbers.
std::string likeness_of(const LoweredGraph& lowered, size_t index) {
  const graphs::FusedKernel& kernel = lowered.dispatch.kernels[index];
  std::set<std::string> names;
  for (const int node : kernel.nodes) {
    std::string name = lowered.contract.model.nodes[node].name;
    std::erase_if(name, [](char letter) { return letter == '_' || (letter >= '0' && letter <= '9'); });
    names.insert(std::move(name));
  }
  return fmt::format("{} {} {}", to_string(kernel.domain),
                     to_string(kernel.product ? kernel.product->depth : 0), fmt::join(names, " "));
}

/// As many of a kernel's nodes as fit in a line, from those that tell most about it.
std::string leading_nodes(const LoweredGraph& lowered, size_t kernel, std::vector<std::string> names) {
  constexpr size_t kWidth = 70;
  constexpr std::string_view kTelling =
      " MatMul MatMulInteger Gemm Einsum Conv Attention Softmax LayerNormalization RMSNormalization "
      "ReduceMean ";
  std::map<std::string, int> weights;
  for (const int place : lowered.dispatch.kernels[kernel].nodes) {
    const graphs::OnnxNode& node = lowered.contract.model.nodes[place];
    weights[node.name] = kTelling.find(" " + node.op + " ") != std::string_view::npos ? 2 : 1;
  }
  std::ranges::stable_sort(names, std::greater(), [&](const std::string& name) { return weights[name]; });
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0 && (weights[names[i]] == 0 || text.size() + names[i].size() > kWidth))
      return fmt::format("{} and {} more", text, names.size() - i);
    text += (i > 0 ? ", " : "") + names[i];
  }
  return text;
}

}  // namespace

RunBound::RunBound(const Build& build, const Chip& chip, RunRequest& request) : build_(build), chip_(chip) {
  if (!build.lowered) request.timing.on_transfer = [this](const Transfer& moved) { bytes_.add(moved); };
}

void RunBound::conclude(const RunRequest& request, const RunResult& result) {
  time_us_ = result.timing->time_us;
  build_.lowered ? take_from_graph(request, result) : take_from_run(request, *result.timing);
  bound_ = bound_of(needs_, chip_, request.timing.l2);
  const DimensionValues sizes = dimensions_of(build_.graph.parameters, request.arguments);
  for (const GraphParameter& parameter : build_.graph.parameters)
    if (parameter.role == ParameterRole::Workspace) workspace_bytes_ += stated_bytes(parameter, sizes);
}

void RunBound::take_from_run(const RunRequest& request, const Timing& timing) {
  PerCoreKind<CoreUsage> cores = timing.cores;
  if (cores[CoreKind::Cube].count + cores[CoreKind::Vector].count == 0) {
    // Neither a card nor a sum of formulas tells what the cores did.
    bytes_ = {};
    const RunRequest plain{.arguments = request.arguments,
                           .blocks = request.blocks,
                           .check = false,
                           .timing = {.on_transfer = request.timing.on_transfer},
                           .limits = request.limits};
    cores = Simulator().run_graph(build_.graph, chip_, plain).timing.value_or(timing).cores;
  }
  const auto peak = [&](CoreKind kind, Pipe pipe) {
    return cores[kind].pipes[pipe].peak * cores[kind].count;
  };
  needs_ = {.read_bytes = bytes_.read_bytes(),
            .written_bytes = bytes_.written_bytes(),
            .cube_cycles = peak(CoreKind::Cube, Pipe::M),
            .vector_cycles = peak(CoreKind::Vector, Pipe::V)};
}

void RunBound::take_from_graph(const RunRequest& request, const RunResult& result) {
  const GraphNeeds needs = needs_of(build_, chip_, request.arguments);
  needs_ = needs.whole;
  // Among several kernels, one's stores may take the place of clean lines that another has loaded.
  const bool shares_l2 = needs.kernels.size() > 1 && request.timing.l2 == L2State::Dirty;
  for (std::vector<std::string>& nodes : nodes_by_kernel(*build_.lowered)) {
    const Bound own =
        bound_of(needs.kernels[kernels_.size()], chip_, shares_l2 ? L2State::Cold : request.timing.l2);
    kernels_.push_back({.nodes = std::move(nodes), .bound_us = own.us()});
  }
  const std::vector<Span> spans = spans_of_tasks(build_.graph, result);
  std::vector<Span> of_kernels(kernels_.size(), {kNever, 0});
  for (size_t task = 0; task < build_.kernel_of_task.size(); ++task) {
    const int kernel = build_.kernel_of_task[task];
    KernelRow& row = kernels_[kernel];
    if (row.name.empty()) row.name = build_.graph.tasks[task].compiled.kernel.name;
    if (task >= spans.size()) continue;
    const Span& span = of_kernels[kernel] = around(of_kernels[kernel], spans[task]);
    row.time_us = span.second - span.first;
  }
}

void RunBound::add_to_json(nlohmann::ordered_json& object) const {
  using Json = nlohmann::ordered_json;
  object["bound_us"] = bound_.us();
  object["bound"] = {{"cube_us", bound_.cube_us},       {"vector_us", bound_.vector_us},
                     {"hbm_us", bound_.hbm_us},         {"l2_us", bound_.l2_us},
                     {"bytes_read", needs_.read_bytes}, {"bytes_written", needs_.written_bytes}};
  if (!is_bare_kernel(build_.graph)) object["workspace_bytes"] = workspace_bytes_;
  if (!build_.lowered) return;
  Json& rows = object["nodes"] = Json::array();
  for (const KernelRow& row : kernels_)
    rows.push_back({{"kernel", row.name},
                    {"nodes", row.nodes},
                    {"time_us", or_null(row.time_us)},
                    {"bound_us", row.bound_us}});
}

std::string RunBound::text() const {
  const double us = bound_.us();
  std::string text = us < 0.001 ? "bound: below 0.001 us for this problem"
                                : fmt::format("bound: {:.3f} us for this problem", us);
  if (us > time_us_ * (1 + 1e-9))
    text += fmt::format(", at {}, which the time does not heed", bound_.limit());
  else if (us > 0)
    text += fmt::format(", at {}; that is {:.0f}% of the time", bound_.limit(), 100 * us / time_us_);
  else
    text = "bound: none, since this problem has no arithmetic that counts";
  if (!chip_.effects[Effect::SharedBandwidth])
    text += "; memory sets no bound while effects.shared_bandwidth is false";
  else if (us == 0)
    text += " and moves no bytes";
  text += workspace_bytes_ > 0 ? fmt::format("\nworkspace: {} bytes\n", workspace_bytes_) : "\n";
  return text;
}

std::string RunBound::kernel_table() const {
  constexpr size_t kMostRows = 12;
  struct Group {
    size_t first = 0;
    int count = 0;
    double time_us = 0;
    double bound_us = 0;
  };
  std::vector<Group> groups;
  std::map<std::string, size_t> places;
  for (size_t kernel = 0; kernel < kernels_.size(); ++kernel) {
    const auto [place, added] = places.emplace(likeness_of(*build_.lowered, kernel), groups.size());
    Group& group = added ? groups.emplace_back(Group{kernel}) : groups[place->second];
    ++group.count;
    group.time_us += kernels_[kernel].time_us.value_or(0);
    group.bound_us += kernels_[kernel].bound_us;
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const Group& group) { return std::pair(group.time_us, group.bound_us); });
  std::string text = "     time us  share    bound us  count  first of them, and its nodes\n";
  const auto add_row = [&](const Group& group, const std::string& what) {
    const bool is_timed = group.time_us > 0;
    text +=
        fmt::format("{:>12}{:>7}{:>12.2f}{:>7}  {}\n", is_timed ? fmt::format("{:.2f}", group.time_us) : "",
                    is_timed ? fmt::format("{:.0f}%", 100 * group.time_us / time_us_) : "", group.bound_us,
                    group.count, printable(what));
  };
  Group rest;
  for (size_t row = 0; row < groups.size(); ++row) {
    const Group& group = groups[row];
    if (row < kMostRows)
      add_row(group, fmt::format("k{}: {}", group.first,
                                 leading_nodes(*build_.lowered, group.first, kernels_[group.first].nodes)));
    else
      rest = {0, rest.count + group.count, rest.time_us + group.time_us, rest.bound_us + group.bound_us};
  }
  if (rest.count > 0) add_row(rest, "the others, which --json lists");
  return text;
}

}  // namespace ptolab::api
