// A task graph as the AICPU runtime sees it: what the orchestrator submits, in order.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "models/policy.h"
#include "support/limits.h"

namespace ptolab {

inline constexpr int kTaskRings = 4;

enum class ArgumentTag : uint8_t { Input, InOut, OutputExisting, Output, Untracked };
inline constexpr EnumNames<ArgumentTag, 5> kArgumentTagNames{
    {{"INPUT", "INOUT", "OUTPUT_EXISTING", "OUTPUT", "NO_DEP"}}};

struct RuntimeTensor {
  uint64_t id = 0;
  uint64_t address = 0;  ///< Tensors of one address are versions of one buffer.
  int64_t version = 0;
  int64_t elements = 0;
  std::string type;  ///< As the runtime spells it, such as "FLOAT32".
};

/// The bytes of an element of that type; 1 for one that we do not know.
int element_bytes_of(std::string_view type);
std::string_view runtime_type_of(Element element);

/// A view of a tensor. Offsets and strides count elements.
struct TaskArgument {
  static constexpr int kMostDimensions = 5;

  ArgumentTag tag = ArgumentTag::Untracked;
  uint8_t rank = 0;
  int tensor = -1;  ///< -1 if the capture does not say.
  int64_t start = 0;
  std::array<int64_t, kMostDimensions> shape{}, strides{};
  std::string type;

  int64_t elements() const;
  /// From its first element to the end of its last.
  int64_t span() const;
};

struct RuntimeTask {
  uint64_t id = 0;                         ///< Its ring, then 32 bits of sequence number.
  std::array<int, 3> kernels{-1, -1, -1};  ///< For a cluster's cube core and its two vector cores.
  int blocks = 1;
  int scope = -1;  ///< Tasks of one scope are kept until its last is submitted. -1 for a scope of its own.
  bool manual = false;      ///< It gets no edges from the overlap of tensors.
  bool sync_start = false;  ///< All its blocks start together.
  /// Its consumers may be staged on cores while it runs, if all their producers allow that.
  bool early_dispatch = false;
  std::vector<TaskArgument> arguments;
  /// For each core of each block, used in turn. Empty if the task runs on the core model.
  std::vector<double> durations_us;
  /// The vector cores after the second, on a chip that has them. They run the second's kernel.
  int further_vector_cores = 0;

  int ring() const { return static_cast<int>(std::min<uint64_t>(id >> 32, kTaskRings - 1)); }
  int slots() const { return 3 + further_vector_cores; }
  /// -1 if that core of the cluster has none.
  int kernel_in(int slot) const { return kernels[std::min(slot, 2)]; }
  int cores_per_block() const {
    return (kernels[0] >= 0) + (kernels[1] >= 0) + (kernels[2] >= 0) + further_vector_cores;
  }
  TaskShape shape() const;
  /// The blocks that so many records of it make, or 0 if they are not one for each core of each block.
  /// A task whose `blocks` is 0 may have any number.
  int64_t blocks_in(int64_t records) const;
};

enum class EdgeSource : uint8_t { Explicit, Creator, TensorMap };
inline constexpr EnumNames<EdgeSource, 3> kEdgeSourceNames{{{"explicit", "creator", "tensormap"}}};

/// Between places in RuntimeGraph::tasks, the earlier first. A pair may repeat.
struct RuntimeEdge {
  int from = 0;
  int to = 0;
  EdgeSource source = EdgeSource::Explicit;
  bool covered = false;  ///< The consumer's view contains the producer's.
  int argument = -1;     ///< The consumer's,
  int producer_argument = -1;
};

struct RuntimeGraph {
  std::vector<RuntimeTask> tasks;
  std::vector<RuntimeTensor> tensors;
  std::vector<RuntimeEdge> edges;
  std::map<int, std::string> kernel_names;
  /// Its time includes a launch, as that of a single kernel does. A capture's does not.
  bool launched = false;

  /// "kernel 7" for one without a name.
  std::string kernel_name(int kernel) const;
  /// Its kernels' names, joined by "+".
  std::string name_of(const RuntimeTask& task) const;
  /// As in "task 8589934600 (q_proj)".
  std::string describe(int task) const;
};

/// Adds the edges that the orchestrator finds from the tensors of tasks outside manual scopes, unless the
/// two tasks have one already. A ring holds `ring_tasks`, so writers further back are done. Returns how many.
int64_t add_overlap_edges(RuntimeGraph& graph, int64_t ring_tasks, const Limits& limits);

/// The edges by task, without repeats.
class TaskLinks {
 public:
  explicit TaskLinks(const RuntimeGraph& graph);

  std::span<const int> producers(int task) const { return producers_.of(task); }
  std::span<const int> consumers(int task) const { return consumers_.of(task); }
  size_t size() const { return producers_.items.size(); }

 private:
  struct Lists {
    void fill(std::vector<std::pair<int, int>> pairs, size_t tasks);
    std::span<const int> of(int task) const {
      return {items.data() + ends[task], items.data() + ends[task + 1]};
    }

    std::vector<int> items;
    std::vector<size_t> ends;
  };

  Lists producers_, consumers_;
};

/// The tasks that name the same kernels, in order of first use.
struct KernelGroups {
  KernelGroups() = default;
  explicit KernelGroups(const RuntimeGraph& graph);

  std::vector<std::string> names;
  std::vector<int> of_task;
};

}  // namespace ptolab
