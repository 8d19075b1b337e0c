// libptolab_runtime.so: runs the graphs of the libraries that `--emit lib` writes.
#include <cstring>
#include <mutex>

#include "compiler/ir/across_cores.h"
#include "hw/ascend/resident_graph.h"
#include "hw/packed/abi.h"
#include "hw/packed/stored_graph.h"
#include "hw/simulator.h"
#include "sim/interpreter/data_flow.h"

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

class LoadedEntry {
 public:
  explicit LoadedEntry(std::string_view bytes)
      : stored_(restore_graph(bytes)), written_(written_parameters(stored_.graph)) {}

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
    return card < 0 ? simulate(given, std::move(arguments)) : launch(given, arguments, card);
  }

 private:
  int result_parameter() const { return static_cast<int>(stored_.graph.parameters.size()) - 1; }
  Element result_element() const { return stored_.graph.parameters.back().type.element; }

  Word simulate(std::span<const RuntimeArgument> given, Arguments arguments) const {
    RunRequest request{.check = stored_.check};
    for (int i = 0; i < std::ssize(given); ++i) {
      const Type& type = stored_.graph.parameters[i].type;
      if (type.kind != TypeKind::Pointer) continue;
      if (given[i].value > request.limits.tensor_bytes)
        fail("{} has {} bytes, more than half of the memory", stored_.graph.parameters[i].name,
             given[i].value);
      Tensor tensor{type.element, {given[i].value / size_of(type.element)}};
      if (given[i].value > 0) tensor.bytes.assign(static_cast<const char*>(given[i].data), given[i].value);
      arguments[i].tensor = std::make_shared<Tensor>(std::move(tensor));
      if (written_[i]) request.outputs.push_back(i);
    }
    const size_t tensors = request.outputs.size();
    if (stored_.returns) request.outputs.push_back(result_parameter());
    request.arguments = std::move(arguments);

    const RunResult result = Evaluator().run_graph(stored_.graph, stored_.chip, request);
    if (!result.findings.empty()) {
      const Task& task = stored_.graph.tasks[result.faulty_task];
      const Finding& finding = result.findings[0];
      fail("{}:{}: {}: {}", task.path, finding.line, kFaultKindNames[finding.kind], finding.message);
    }
    for (const Finding& finding : result.warnings)
      if (finding.kind == FaultKind::Bounds || finding.kind == FaultKind::Arithmetic)
        fail("{}: {}", kFaultKindNames[finding.kind], finding.message);
    for (size_t k = 0; k < tensors; ++k) {
      const int i = request.outputs[k];
      copy_changes(*request.arguments[i].tensor, result.outputs[k], static_cast<char*>(given[i].data));
    }
    return stored_.returns ? scalar_in(result_element(), result.outputs.back().bytes) : 0;
  }

  Word launch(std::span<const RuntimeArgument> given, const Arguments& arguments, int card) {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<ResidentGraph>& resident = residents_[card];
    if (!resident) resident = std::make_unique<ResidentGraph>(stored_.graph, stored_.chip, card);
    std::vector<void*> addresses;
    for (const RuntimeArgument& argument : given) addresses.push_back(argument.data);
    resident->call(arguments, addresses);
    return stored_.returns ? scalar_in(result_element(), resident->workspace(result_parameter())) : 0;
  }

  const StoredGraph stored_;
  const std::vector<bool> written_;
  std::mutex mutex_;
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
