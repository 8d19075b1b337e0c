#include "experiments/replay/side_file.h"

#include <set>

#include "hw/workload/binding.h"
#include "sim/interpreter/run_state.h"
#include "support/json_input.h"

namespace ptolab {
namespace {

constexpr int kSideFileVersion = 1;

std::string text_of(const nlohmann::json& value, std::string_view what) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_number() && !value.is_boolean()) fail("{} must be a number or a .npy path", what);
  const std::string text = value.dump();
  return text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
}

template <class Visit>
JsonItems each_entry(Visit visit) {
  return {0, [visit](const nlohmann::json& table) {
            if (!table.is_object()) fail("it must be an object");
            for (const auto& [key, value] : table.items()) visit(key, value);
          }};
}

}  // namespace

SideFile::SideFile(const std::string& path, const RuntimeGraph& graph, const Limits& limits)
    : path_(path), graph_(graph), limits_(limits) {
  if (path.empty()) return;
  const auto values_of = [](const std::string& owner, const nlohmann::json& entry) {
    if (!entry.is_structured()) fail("{} needs an object of arguments, or a list of its scalars", owner);
    Values values;
    for (const auto& [name, value] : entry.items()) {
      if (entry.is_array())
        values.scalars.push_back(text_of(value, "a scalar of " + owner));
      else
        values.named.emplace_back(name, text_of(value, name));
    }
    return values;
  };
  std::set<std::string> names;
  std::set<uint64_t> tasks, tensors;
  for (const auto& [id, name] : graph.kernel_names) names.insert(name);
  for (const RuntimeTask& task : graph.tasks) tasks.insert(task.id);
  for (const RuntimeTensor& tensor : graph.tensors) tensors.insert(tensor.id);
  const auto known = [](const std::string& key, const std::set<uint64_t>& ids, std::string_view what) {
    const uint64_t id = json_unsigned(key, "an id");
    if (!ids.contains(id)) fail("the graph has no {} {}", what, key);
    return id;
  };

  const std::map<std::string, JsonItems> readers{
      {"version",
       {0,
        [](const nlohmann::json& version) {
          if (const int64_t number = json_integer(version, "it", 1, INT32_MAX); number > kSideFileVersion)
            fail("the file has version {}, and this ptolab reads version {}", number, kSideFileVersion);
        }}},
      {"kernels", each_entry([&](const std::string& name, const nlohmann::json& entry) {
         if (!names.contains(name)) fail("the graph has no kernel '{}'", name);
         kernels_[name] = values_of(name, entry);
       })},
      {"tasks", each_entry([&](const std::string& id, const nlohmann::json& entry) {
         tasks_[known(id, tasks, "task")] = values_of("task " + id, entry);
       })},
      {"tensors", each_entry([&](const std::string& id, const nlohmann::json& file) {
         tensors_[known(id, tensors, "tensor")] = json_text(file, "a tensor's .npy path");
       })}};
  for (const std::string& key : read_json_items(path, limits, readers))
    if (!readers.contains(key))
      fail("{} has the key \"{}\"; valid keys: version, kernels, tasks, tensors", path, key);
}

Argument SideFile::argument_for(const KernelParameter& parameter, const std::string& text) {
  const auto read = [&](const std::string& value) {
    return bind_arguments({{parameter.name, parameter.type}}, "", {{parameter.name + "=" + value}},
                          limits_)[0];
  };
  if (parameter.type.kind == TypeKind::Scalar) return read(text);
  Argument& loaded = loaded_[{text, parameter.type.element, 0}];
  if (!loaded.given)
    loaded = read(text.starts_with('/') ? text : path_.substr(0, path_.rfind('/') + 1) + text);
  return loaded;
}

void SideFile::apply(const Values& values, const Kernel& kernel, const Arguments& known,
                     Arguments& arguments) {
  std::vector<size_t> scalars;
  for (size_t i = 0; i < kernel.parameters.size(); ++i)
    if (kernel.parameters[i].type.kind == TypeKind::Scalar && !known[i].given &&
        !launch_value(kernel.parameters[i].name, {}, 1))
      scalars.push_back(i);
  if (!values.scalars.empty() && values.scalars.size() != scalars.size())
    fail("@{} takes {} scalars, but {} are given", kernel.name, scalars.size(), values.scalars.size());
  for (size_t i = 0; i < values.scalars.size(); ++i)
    arguments[scalars[i]] = argument_for(kernel.parameters[scalars[i]], values.scalars[i]);
  for (const auto& [name, text] : values.named) {
    const int parameter = find_parameter(kernel, name);
    arguments[parameter] = argument_for(kernel.parameters[parameter], text);
  }
}

Arguments SideFile::bind(const RuntimeTask& task, const Kernel& kernel,
                         const std::vector<const TaskArgument*>& views, const Arguments& known) {
  Arguments arguments = known;
  if (path_.empty()) return arguments;
  try {
    for (size_t i = 0; i < views.size(); ++i) {
      if (views[i] == nullptr || views[i]->tensor < 0) continue;
      const auto file = tensors_.find(graph_.tensors[views[i]->tensor].id);
      if (file == tensors_.end()) continue;
      // The file holds the whole buffer, and the kernel's pointer is at the view's start.
      const Element element = kernel.parameters[i].type.element;
      const Argument whole = argument_for(kernel.parameters[i], file->second);
      const int64_t start = views[i]->start * size_of(element);
      if (start > std::ssize(whole.tensor->bytes))
        fail("its view starts at byte {} of {}, which has {}", start, file->second,
             whole.tensor->bytes.size());
      Argument& part = loaded_[{file->second, element, start}];
      if (!part.given) {
        std::string bytes = whole.tensor->bytes.substr(start);
        const int64_t count = std::ssize(bytes) / size_of(element);
        part = {.given = true,
                .tensor = std::make_shared<Tensor>(Tensor{element, {count}, std::move(bytes)})};
      }
      arguments[i] = part;
    }
    for (const int id : task.kernels)
      if (const auto found = kernels_.find(graph_.kernel_name(id)); found != kernels_.end())
        apply(found->second, kernel, known, arguments);
    if (const auto found = tasks_.find(task.id); found != tasks_.end())
      apply(found->second, kernel, known, arguments);
  } catch (const InputError& error) {
    fail("{}: for task {}: {}", path_, task.id, error.what());
  }
  return arguments;
}

}  // namespace ptolab
