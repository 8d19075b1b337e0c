// Advice on the kernels of a captured task graph, by the time of the whole graph.
#pragma once

#include "experiments/advice/advisor.h"
#include "experiments/replay/replay.h"

namespace ptolab::advice {

struct LayerSubject {
  ReplayOptions replay;
  std::function<BuildOptions(const Words&)> options_with;  ///< As for Subject.
  WorkloadOptions loading;
};

struct LayerAdvice {
  struct Row {
    Advice advice;  ///< Its options are those of `replay`, and its time is the layer's.
    std::string path;
    std::vector<std::string> kernels;  ///< Empty if it is for all.
    std::optional<double> alone_gain;  ///< The share that one task saves in a launch of its own.
  };

  double time_us = 0;
  double noise_us = 0;       ///< How far replays lie apart that differ only by a trace of clock rate.
  std::vector<Row> rows;     ///< Largest gain first.
  std::vector<Row> no_gain;  ///< Changes that pay in a kernel by itself, but not in the layer.
  double combined_us = 0;
  std::string limit;               ///< Of the combined layer.
  std::vector<TaskGraph> kernels;  ///< Every kernel that the combined layer simulates.
  Chip chip;
  int tried = 0, untried = 0;
  std::vector<std::string> notes;
};

/// The layer must replay without findings. Throws InputError if it simulates no kernel.
LayerAdvice advise_layer(const LayerSubject& subject);

void add_to_json(const LayerAdvice& result, nlohmann::ordered_json& object);
std::string to_text(const LayerAdvice& result);

}  // namespace ptolab::advice
