#include <filesystem>
#include <queue>
#include <set>
#include <unordered_map>

#include "hw/capture/capture.h"
#include "support/json_input.h"

namespace ptolab {
namespace {

using Json = nlohmann::json;

/// Beyond any device's memory, and small enough for sums of sizes.
constexpr int64_t kMostElements = int64_t{1} << 44;

/// An edge without flags waits. One that only retains its producer orders nothing.
bool orders_tasks(const Json* flags) {
  if (flags == nullptr) return true;
  if (flags->is_string()) return json_text(*flags, "flags").find("wait") != std::string::npos;
  return std::ranges::any_of(json_list(*flags, "flags"), [](const Json& flag) { return flag == "wait"; });
}

void read_view(const Json& item, TaskArgument& view) {
  const Json* shape = find_member(item, "shape");
  if (shape == nullptr) return;
  const Json* strides = find_member(item, "strides");
  if (json_list(*shape, "shape").size() > view.shape.size())
    fail("a shape has at most {} dimensions, but this has {}", view.shape.size(), shape->size());
  if (strides != nullptr && json_list(*strides, "strides").size() != shape->size())
    fail("a shape of {} dimensions has {} strides", shape->size(), strides->size());
  view.rank = static_cast<uint8_t>(shape->size());
  if (const Json* start = find_member(item, "start_offset"))
    view.start = json_integer(*start, "start_offset", 0, kMostElements);
  double elements = 1, span = 0;
  for (int d = view.rank - 1; d >= 0; --d) {
    view.shape[d] = json_integer((*shape)[d], "a dimension", 0, kMostElements);
    view.strides[d] =
        strides ? json_integer((*strides)[d], "a stride", 0, kMostElements) : static_cast<int64_t>(elements);
    elements *= static_cast<double>(std::max<int64_t>(view.shape[d], 1));
    span += static_cast<double>(view.shape[d] - 1) * static_cast<double>(view.strides[d]);
    if (std::max(elements, span) > kMostElements) fail("a tensor has more than {} elements", kMostElements);
  }
}

class DepsReader {
 public:
  DepsReader(const std::string& path, const Limits& limits) : path_(path), limits_(limits) {}

  CapturedGraph read() {
    std::string runtime;
    const auto take_runtime = [&](const Json& name) {
      if (!name.is_null()) runtime = json_text(name, "it");
    };
    const std::vector<std::string> keys =
        read_json_items(path_, limits_,
                        {{"runtime", {0, take_runtime}},
                         {"tasks", {1, [this](const Json& item) { add_task(item); }}},
                         {"tensors", {1, [this](const Json& item) { add_tensor(item); }}},
                         {"edges", {1, [this](const Json& item) { add_edge(item); }}}});
    if (std::ranges::count(keys, "tasks") == 0) fail("{} has no \"tasks\", so it is not a deps.json", path_);
    if (graph_.tasks.empty()) fail("{} lists no task", path_);
    int64_t dangling = 0;
    for (auto [from, to, edge] : edges_) {
      const auto producer = tasks_.find(from);
      const auto consumer = tasks_.find(to);
      if (producer == tasks_.end() || consumer == tasks_.end()) {
        ++dangling;
        continue;
      }
      edge.from = producer->second;
      edge.to = consumer->second;
      graph_.edges.push_back(edge);
    }
    read_names();
    if (std::ranges::any_of(graph_.edges, [](const RuntimeEdge& edge) { return edge.from >= edge.to; }))
      put_producers_first();
    return {std::move(graph_), dangling, std::move(runtime)};
  }

 private:
  int tensor_number(const Json& id_value) {
    const uint64_t id = json_unsigned(id_value, "tensor_id");
    const auto [entry, fresh] = tensors_.try_emplace(id, static_cast<int>(graph_.tensors.size()));
    // The id stands in for the address of one that "tensors" does not list.
    if (fresh) graph_.tensors.push_back({.id = id, .address = id});
    return entry->second;
  }

  void add_tensor(const Json& item) {
    RuntimeTensor& tensor = graph_.tensors[tensor_number(member(item, "tensor_id"))];
    if (const Json* value = find_member(item, "buffer_addr"))
      tensor.address = json_unsigned(*value, "buffer_addr");
    if (const Json* value = find_member(item, "version"))
      tensor.version = json_integer(*value, "version", INT32_MIN, UINT32_MAX);
    if (const Json* value = find_member(item, "buffer_numel"))
      tensor.elements = json_integer(*value, "buffer_numel", 0, kMostElements);
    if (const Json* value = find_member(item, "dtype")) tensor.type = json_text(*value, "dtype");
  }

  std::vector<TaskArgument> arguments_of(const Json& list) {
    std::map<int64_t, TaskArgument> by_index;
    for (const Json& item : json_list(list, "args")) {
      const std::string& tag = json_text(member(item, "type"), "an argument's type");
      if (tag == "SCALAR") continue;
      const Json* index = find_member(item, "idx");
      const auto [entry, fresh] =
          by_index.try_emplace(index ? json_integer(*index, "idx", 0, INT32_MAX) : std::ssize(by_index));
      if (!fresh) fail("two arguments have idx {}", entry->first);
      TaskArgument& argument = entry->second;
      argument.tag = kArgumentTagNames.find(tag).value_or(ArgumentTag::Untracked);
      if (const Json* id = find_member(item, "tensor_id")) argument.tensor = tensor_number(*id);
      if (const Json* type = find_member(item, "dtype")) argument.type = json_text(*type, "dtype");
      read_view(item, argument);
    }
    std::vector<TaskArgument> arguments;
    arguments.reserve(by_index.size());
    for (auto& [index, argument] : by_index) arguments.push_back(std::move(argument));
    return arguments;
  }

  void add_task(const Json& item) {
    if (std::ssize(graph_.tasks) >= std::min<int64_t>(limits_.tasks, INT32_MAX))
      fail("there are more than {} tasks (--max-tasks)", limits_.tasks);
    RuntimeTask task{.id = json_unsigned(member(item, "task_id"), "task_id"), .blocks = 0};
    if (!tasks_.emplace(task.id, static_cast<int>(graph_.tasks.size())).second)
      fail("an earlier task has the id {} too", task.id);
    const Json& kernels = json_list(member(item, "kernel_ids"), "kernel_ids");
    if (kernels.size() != task.kernels.size())
      fail("kernel_ids must have 3 entries, for the cube core and the two vector cores, but has {}",
           kernels.size());
    for (size_t i = 0; i < kernels.size(); ++i)
      task.kernels[i] = static_cast<int>(json_integer(kernels[i], "a kernel id", -1, INT32_MAX));
    if (const Json* value = find_member(item, "scope")) {
      task.manual = *value == "manual";
      if (!task.manual && *value != "auto")
        fail("scope must be \"auto\" or \"manual\", but is \"{}\"", json_text(*value, "scope"));
    }
    if (const Json* value = find_member(item, "block_num"))
      task.blocks = static_cast<int>(json_integer(*value, "block_num", 0, INT32_MAX));
    if (const Json* value = find_member(item, "args")) task.arguments = arguments_of(*value);
    if (const Json* value = find_member(item, "scope_id"))
      task.scope = static_cast<int>(json_integer(*value, "scope_id", 0, INT32_MAX));
    for (const auto& [key, flag] :
         {std::pair{"sync_start", &task.sync_start}, {"early_dispatch", &task.early_dispatch}})
      if (const Json* value = find_member(item, key)) {
        if (value->is_string() && *value != "0" && *value != "1")
          fail("{} must be true or false, without quotes", key);
        *flag = value->is_boolean() ? value->get<bool>() : json_integer(*value, key, 0, 1) != 0;
      }
    if (const Json* value = find_member(item, "duration_us"))
      task.durations_us = {json_real(*value, "duration_us", 0, kLongestRunUs)};
    graph_.tasks.push_back(std::move(task));
  }

  void add_edge(const Json& item) {
    RuntimeEdge edge;
    if (const Json* value = find_member(item, "source"))
      edge.source = kEdgeSourceNames.find(json_text(*value, "source")).value_or(EdgeSource::Explicit);
    if (const Json* value = find_member(item, "arg"))
      edge.argument = static_cast<int>(json_integer(*value, "arg", -1, INT32_MAX));
    if (const Json* value = find_member(item, "overlap")) edge.covered = *value == "covered";
    const uint64_t from = json_unsigned(member(item, "pred"), "pred");
    const uint64_t to = json_unsigned(member(item, "succ"), "succ");
    if (orders_tasks(find_member(item, "flags"))) edges_.emplace_back(from, to, edge);
  }

  void read_names() {
    namespace fs = std::filesystem;
    std::set<std::string> maps;
    std::error_code unreadable;
    const fs::path folder = fs::path(path_).parent_path();
    for (const fs::directory_entry& entry :
         fs::directory_iterator(folder.empty() ? "." : folder, unreadable)) {
      const std::string name = entry.path().filename();
      if (name.starts_with("name_map") && name.ends_with(".json")) maps.insert(entry.path());
    }
    const auto take = [&](const Json& names) {
      if (!names.is_object()) fail("it must be an object from kernel ids to names");
      for (const auto& [id, value] : names.items()) {
        if (value.is_null()) continue;
        const std::string& name = json_text(value, "a name");
        const auto [entry, fresh] =
            graph_.kernel_names.emplace(json_integer(id, "an id", -1, INT32_MAX), name);
        if (entry->second != name)
          fail("kernel {} is {} here, but {} in another name map of that folder", id, name, entry->second);
      }
    };
    for (const std::string& map : maps) read_json_items(map, limits_, {{"callable_id_to_name", {0, take}}});
  }

  void put_producers_first() {
    const TaskLinks links(graph_);
    const int count = static_cast<int>(graph_.tasks.size());
    std::vector<size_t> unplaced(count);
    std::priority_queue<int, std::vector<int>, std::greater<>> ready;
    for (int task = 0; task < count; ++task)
      if (unplaced[task] = links.producers(task).size(); unplaced[task] == 0) ready.push(task);
    std::vector<int> place(count, -1);
    int placed = 0;
    while (!ready.empty()) {
      const int task = ready.top();
      ready.pop();
      place[task] = placed++;
      for (const int consumer : links.consumers(task))
        if (--unplaced[consumer] == 0) ready.push(consumer);
    }
    if (placed < count) refuse_cycle(links, place);
    std::vector<RuntimeTask> tasks(count);
    for (int task = 0; task < count; ++task) tasks[place[task]] = std::move(graph_.tasks[task]);
    graph_.tasks = std::move(tasks);
    for (RuntimeEdge& edge : graph_.edges)
      std::tie(edge.from, edge.to) = std::pair{place[edge.from], place[edge.to]};
  }

  /// Every task without a place has a producer without one, so going back from any must come round.
  [[noreturn]] void refuse_cycle(const TaskLinks& links, const std::vector<int>& place) const {
    const auto stuck_producer = [&](int task) {
      const std::span<const int> producers = links.producers(task);
      return *std::ranges::find_if(producers, [&](int producer) { return place[producer] < 0; });
    };
    int task = static_cast<int>(std::ranges::find(place, -1) - place.begin());
    for (std::vector<bool> seen(place.size()); !seen[task]; task = stuck_producer(task)) seen[task] = true;
    const int producer = stuck_producer(task);
    fail("{}: the edges form a cycle: {} waits for {}", path_, graph_.describe(task),
         producer == task ? "itself" : graph_.describe(producer) + ", which comes after it");
  }

  const std::string& path_;
  const Limits& limits_;
  RuntimeGraph graph_;
  std::unordered_map<uint64_t, int> tasks_, tensors_;  ///< By id.
  std::vector<std::tuple<uint64_t, uint64_t, RuntimeEdge>> edges_;
};

}  // namespace

std::string find_capture_file(const std::string& path, std::span<const std::string_view> names) {
  namespace fs = std::filesystem;
  std::error_code unreadable;
  if (!fs::is_directory(path, unreadable)) return path;
  for (const fs::path& folder : {fs::path(path), fs::path(path) / "dfx_outputs"})
    for (const std::string_view name : names)
      if (fs::exists(folder / name, unreadable)) return folder / name;
  fail("the folder {} has no {}", path, names.front());
}

CapturedGraph read_deps(const std::string& path, const Limits& limits) {
  return DepsReader(find_capture_file(path, std::array<std::string_view, 1>{"deps.json"}), limits).read();
}

}  // namespace ptolab
