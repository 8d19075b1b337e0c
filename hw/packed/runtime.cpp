// libptolab_runtime.so: runs the graphs of the libraries that `--emit lib` writes.
#include <cstring>
#include <mutex>
#include <set>

#include "compiler/ir/across_cores.h"
#include "hw/ascend/resident_graph.h"
#include "hw/packed/abi.h"
#include "hw/packed/stored_graph.h"
#include "hw/simulated/simulator.h"
#include "sim/interpreter/data_flow.h"
#include "support/hash.h"

namespace ptolab {
namespace {

Word scalar_in(Element element, std::string_view bytes) {
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), std::min(bytes.size(), sizeof bits));
  return decode(element, bits);
}

/// Only the elements that changed, since the caller's tensors may overlap or have gaps that others own.
void copy_changes(const Tensor& before, const Tensor& after, char* into) {
  const size_t size = size_of(before.element);
  for (size_t at = 0; at + size <= std::min(before.bytes.size(), after.bytes.size()); at += size)
    if (std::memcmp(&before.bytes[at], &after.bytes[at], size) != 0)
      std::memcpy(into + at, &after.bytes[at], size);
}

bool overlap(const RuntimeArgument& a, const RuntimeArgument& b) {
  const auto start = [](const RuntimeArgument& tensor) { return reinterpret_cast<intptr_t>(tensor.data); };
  return a.data != nullptr && b.data != nullptr &&
         std::max(start(a), start(b)) < std::min(start(a) + a.value, start(b) + b.value);
}

/// The parameters whose contents may decide which bytes a kernel touches.
std::vector<bool> steering_parameters(const Kernel& kernel) {
  if (!depends_on_computed_data(kernel, written_parameters(kernel))) return scalar_read_parameters(kernel);
  std::vector<bool> all(kernel.parameters.size(), true);
  return all;
}

class LoadedEntry {
 public:
  explicit LoadedEntry(std::string_view bytes)
      : stored_(restore_graph(bytes)), written_(written_parameters(stored_.graph)) {
    const std::vector<GraphParameter>& parameters = stored_.graph.parameters;
    if (std::ranges::count(parameters, ParameterRole::Pointer, &GraphParameter::role) > 0)
      steering_ = steering_parameters(stored_.graph.tasks[0].compiled.kernel);
  }

  Word call(std::span<const RuntimeArgument> given, int card) {
    Arguments arguments(given.size());
    for (size_t i = 0; i < given.size(); ++i) {
      const GraphParameter& parameter = stored_.graph.parameters.at(i);
      const Element element = parameter.type.element;
      arguments[i].given = !launch_parameter(parameter.name, parameter.type);
      if (parameter.type.kind == TypeKind::Scalar)
        arguments[i].scalar =
            is_float(element) ? as_word(round_to(element, as_real(given[i].value))) : given[i].value;
    }
    require_distinct_results(given);
    return card < 0 ? simulate(given, std::move(arguments)) : launch(given, arguments, card);
  }

 private:
  int result_parameter() const { return static_cast<int>(stored_.graph.parameters.size()) - 1; }
  Element result_element() const { return stored_.graph.parameters.back().type.element; }

  bool is_tensor(int parameter) const {
    return stored_.graph.parameters[parameter].type.kind == TypeKind::Pointer;
  }

  /// A pointer's tensor may have gaps in which another lies, so of those only equal starts are sure to
  /// collide.
  void require_distinct_results(std::span<const RuntimeArgument> given) const {
    const std::vector<GraphParameter>& parameters = stored_.graph.parameters;
    for (int i = 0; i < std::ssize(given); ++i)
      for (int j = 0; written_[i] && j < i; ++j)
        if (written_[j] && overlap(given[i], given[j]) &&
            (parameters[i].role != ParameterRole::Pointer || given[i].data == given[j].data))
          fail("{} and {} are both written, so they must not overlap", parameters[j].name,
               parameters[i].name);
  }

  /// Without `contents` it holds zeros.
  std::shared_ptr<const Tensor> tensor_for(int parameter, int64_t bytes, const void* contents) const {
    const GraphParameter& declared = stored_.graph.parameters[parameter];
    if (bytes > Limits{}.tensor_bytes)
      fail("{} has {} bytes, more than half of the memory", declared.name, bytes);
    Tensor tensor{declared.type.element,
                  {bytes / size_of(declared.type.element)},
                  contents == nullptr ? std::string(bytes, '\0')
                                      : std::string(static_cast<const char*>(contents), bytes)};
    if (const size_t odd = declared.is_boolean && !written_[parameter]
                               ? tensor.bytes.find_first_not_of({"\0\1", 2})
                               : std::string::npos;
        odd != std::string::npos)
      fail("{} is boolean, so its element {} should be 0 or 1, but is {}", declared.name, odd,
           static_cast<uint8_t>(tensor.bytes[odd]));
    return std::make_shared<Tensor>(std::move(tensor));
  }

  /// Throws for a fault.
  RunResult evaluate(const RunRequest& request) const {
    RunResult result = Evaluator().run_graph(stored_.graph, stored_.chip, request);
    if (!result.findings.empty()) {
      const Task& task = stored_.graph.tasks[result.faulty_task];
      const Finding& finding = result.findings[0];
      fail("{}: {}: {}", file_and_line(finding.where, task.path), kFaultKindNames[finding.kind],
           finding.message);
    }
    return result;
  }

  Word simulate(std::span<const RuntimeArgument> given, Arguments arguments) const {
    RunRequest request{.check = stored_.check};
    for (int i = 0; i < std::ssize(given); ++i) {
      if (!is_tensor(i)) continue;
      arguments[i].tensor = tensor_for(i, given[i].value, given[i].data);
      if (written_[i]) request.outputs.push_back(i);
    }
    const size_t tensors = request.outputs.size();
    if (stored_.returns) request.outputs.push_back(result_parameter());
    request.arguments = std::move(arguments);

    const RunResult result = evaluate(request);
    for (size_t k = 0; k < tensors; ++k) {
      const int i = request.outputs[k];
      copy_changes(*request.arguments[i].tensor, result.outputs[k], static_cast<char*>(given[i].data));
    }
    return stored_.returns ? scalar_in(result_element(), result.outputs.back().bytes) : 0;
  }

  /// A card checks nothing, and only a run tells how far a .pto kernel reaches through its pointers. So the
  /// checker runs first, once for each set of scalars, sizes and contents that steer the kernel.
  void check_launch(std::span<const CardTensor> tensors, Arguments arguments, ResidentGraph& resident) {
    constexpr size_t kMostRemembered = 1 << 16;
    std::map<int, std::string> contents;
    std::string key;
    for (int i = 0; i < std::ssize(tensors); ++i) {
      key += fmt::format("{} {} ", arguments[i].scalar, tensors[i].bytes);
      if (is_tensor(i) && steering_[i]) key += hash_of(contents[i] = resident.contents(tensors[i]));
    }
    if (passed_.contains(key)) return;
    for (int i = 0; i < std::ssize(tensors); ++i)
      if (is_tensor(i))
        arguments[i].tensor = tensor_for(i, tensors[i].bytes, steering_[i] ? contents[i].data() : nullptr);
    evaluate({.arguments = std::move(arguments)});
    if (passed_.size() == kMostRemembered) passed_.clear();
    passed_.insert(std::move(key));
  }

  Word launch(std::span<const RuntimeArgument> given, const Arguments& arguments, int card) {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<ResidentGraph>& resident = residents_[card];
    if (!resident) resident = std::make_unique<ResidentGraph>(stored_.graph, stored_.chip, card);
    std::vector<CardTensor> tensors(given.size());
    for (int i = 0; i < std::ssize(given); ++i) {
      if (!is_tensor(i)) continue;
      tensors[i] = {given[i].data, given[i].value};
      for (int j = 0; !written_[i] && j < std::ssize(given); ++j)
        tensors[i].needs_copy |= written_[j] && overlap(given[i], given[j]);
    }
    if (stored_.check && !steering_.empty()) check_launch(tensors, arguments, *resident);
    resident->call(arguments, tensors);
    return stored_.returns ? scalar_in(result_element(), resident->workspace(result_parameter())) : 0;
  }

  const StoredGraph stored_;
  const std::vector<bool> written_;
  std::vector<bool> steering_;  ///< Empty for an ONNX graph, whose shapes say all.
  std::mutex mutex_;
  std::set<std::string> passed_;
  std::map<int, std::unique_ptr<ResidentGraph>> residents_;
};

/// Never destroyed: the vendor's runtime must not be called from a static destructor.
LoadedEntry& entry_of(const RuntimeCall& call) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (*call.state == nullptr)
    *call.state = new LoadedEntry({call.graph, static_cast<size_t>(call.graph_bytes)});
  return *static_cast<LoadedEntry*>(*call.state);
}

}  // namespace

extern "C" const char* ptolab_runtime_call_v1(RuntimeCall* call) {
  thread_local std::string message;
  try {
    call->result =
        entry_of(*call).call({call->arguments, static_cast<size_t>(call->argument_count)}, call->card);
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace ptolab
