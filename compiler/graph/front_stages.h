// The five stages that no schedule and no chip has a say in.
#pragma once

#include "compiler/graph/contract.h"
#include "compiler/graph/dispatch_ir.h"
#include "compiler/graph/onnx/reader.h"
#include "compiler/graph/record.h"

namespace ptolab::graphs {

struct FrontOutput {
  Contract contract;
  Dispatch dispatch;  ///< With its workspace planned.
  /// One of each for every stage from semantic to memory.
  std::vector<StageRecord> records;
  std::vector<std::string> dumps;
};

FrontOutput run_front_stages(const OnnxFile& file, const DimensionValues& dimensions, const Limits& limits,
                             double work_factor);

}  // namespace ptolab::graphs
