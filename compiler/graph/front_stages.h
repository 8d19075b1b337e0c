// The five stages that no schedule and no chip has a say in.
#pragma once

#include "compiler/graph/contract.h"
#include "compiler/graph/dispatch_ir.h"
#include "compiler/graph/onnx/reader.h"
#include "compiler/stages/record.h"

namespace ptolab::graphs {

struct FrontOutput {
  Contract contract;
  Dispatch dispatch;  ///< With its workspace planned.
  /// One of each for every stage from semantic to memory.
  std::vector<StageRecord> records;
  std::vector<std::string> dumps;
};

/// The semantic stage, which alone reads files. Its output has the model, a record and a dump.
FrontOutput run_semantic_stage(const OnnxFile& file, const Limits& limits, double work_factor);

/// The four stages after it.
FrontOutput run_front_stages(FrontOutput semantic, const DimensionValues& dimensions,
                             const Replacements& replacements, double work_factor);

}  // namespace ptolab::graphs
