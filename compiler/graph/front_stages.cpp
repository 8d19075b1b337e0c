#include "compiler/graph/front_stages.h"

#include "compiler/graph/arrange.h"
#include "compiler/graph/find_attention.h"
#include "compiler/graph/fold_constants.h"
#include "compiler/graph/fuse.h"
#include "compiler/graph/in_place.h"
#include "compiler/graph/lower.h"
#include "compiler/graph/narrow_floats.h"
#include "compiler/graph/share_loads.h"
#include "compiler/graph/workspace.h"

namespace ptolab::graphs {
namespace {

/// Holds the IR of whichever stage is running.
struct FrontState {
  const OnnxFile* file = nullptr;
  Limits limits;
  DimensionValues dimensions;
  Stage stage = Stage::Semantic;
  Contract contract;
  TensorGraph tensors;
  Dispatch dispatch;

  /// Bytes before the import, then values that are named or used, primitives, and fused values.
  int64_t parts() const {
    if (stage == Stage::Semantic) return std::ssize(file->bytes) + file->unread_bytes;
    const OnnxModel& model = contract.model;
    size_t count = model.inputs.size() + model.initialisers.size() + tensors.primitives.size();
    for (const OnnxNode& node : model.nodes) count += node.inputs.size() + node.outputs.size();
    for (const FusedKernel& kernel : dispatch.kernels) count += kernel.values.size();
    return static_cast<int64_t>(count);
  }

  void verify() const {
    if (stage <= Stage::Contract) return graphs::verify(contract.model);
    return stage == Stage::Tensor ? graphs::verify(tensors) : graphs::verify(dispatch);
  }

  std::string dump() const {
    if (stage <= Stage::Contract)
      return stage == Stage::Semantic ? to_string(contract.model) : to_string(contract);
    return stage == Stage::Tensor ? to_string(tensors) : to_string(dispatch);
  }
};

using FrontPass = Pass<FrontState>;

constexpr std::array kSemantic{
    FrontPass{{"read-onnx", 2, 100, 1},
              [](FrontState& s) { s.contract.model = read_onnx(*s.file, s.limits); }},
};

// An operator gives up to a hundred primitives, each with up to 256 known values. An Einsum also searches.
constexpr int64_t kLoweringWork = 50'000;

constexpr std::array kContract{
    FrontPass{{"fix-dimensions", 2, 10'000, 1000},
              [](FrontState& s) { fix_dimensions(s.contract.model, s.dimensions); }},
    FrontPass{{"drop-unused", 1, 100, 1}, [](FrontState& s) { drop_unused(s.contract.model); }},
    FrontPass{{"infer-types", 2, 0, kLoweringWork}, [](FrontState& s) { infer_types(s.contract); }},
    FrontPass{{"make-signature", 1, 100, 1}, [](FrontState& s) { make_signature(s.contract); }},
};

constexpr std::array kTensor{
    FrontPass{{"lower", 8, 0, kLoweringWork},
              [](FrontState& s) { s.tensors = lower(s.contract.model, s.contract.tied).graph; }},
    FrontPass{{"prune", 1, 100, 50}, [](FrontState& s) { prune(s.tensors); }},
    FrontPass{{"find-attention", 2, 1000, 1000}, [](FrontState& s) { find_attention(s.tensors); }},
    FrontPass{{"fold-constants", 1, 1000, 5000}, [](FrontState& s) { fold_constants(s.tensors); }},
    FrontPass{{"narrow-floats", 2, 1000, 5000},
              [](FrontState& s) {
                if (const std::optional<Element> dtype = s.contract.model.dtype)
                  narrow_floats(s.tensors, *dtype);
              }},
    FrontPass{{"keep-in-place", 1, 1000, 5000},
              [](FrontState& s) { keep_in_place(s.tensors, s.contract.signature); }},
};

constexpr std::array kDispatch{
    FrontPass{{"fuse", 4, 100'000, 5000},
              [](FrontState& s) { s.dispatch = fuse(std::move(s.tensors), s.contract.signature); }},
    FrontPass{{"share-loads", 1, 1000, 10'000},
              [](FrontState& s) {
                if (!s.contract.model.shows_inner_values) share_loads(s.dispatch);
              }},
    FrontPass{{"arrange-dimensions", 2, 0, 20'000},
              [](FrontState& s) {
                for (FusedKernel& kernel : s.dispatch.kernels) arrange_dimensions(kernel);
              }},
};

constexpr std::array kMemory{
    FrontPass{{"reuse-workspace", 1, 100, 64}, [](FrontState& s) { reuse_workspace(s.dispatch); }},
};

template <size_t N>
void run_stage(Stage stage, const std::array<FrontPass, N>& passes, FrontState& state, double work_factor,
               FrontOutput& output, RecordedOptions options = {}) {
  state.stage = stage;
  run_passes(passes, state, work_factor);
  output.dumps.push_back(state.dump());
  output.records.push_back(seal(stage, infos_of(passes), std::move(options),
                                output.records.empty() ? "" : output.records.back().hash,
                                output.dumps.back()));
}

}  // namespace

FrontOutput run_semantic_stage(const OnnxFile& file, const Limits& limits, double work_factor) {
  FrontState state{&file, limits};
  FrontOutput output;
  run_stage(Stage::Semantic, kSemantic, state, work_factor, output);
  output.contract = std::move(state.contract);
  return output;
}

FrontOutput run_front_stages(FrontOutput semantic, const DimensionValues& dimensions,
                             const Replacements& replacements, double work_factor) {
  FrontOutput output = std::move(semantic);
  FrontState state{.dimensions = dimensions, .contract = std::move(output.contract)};
  replace_defaults(state.contract.model, replacements);
  RecordedOptions fixed;
  for (const auto& [name, value] : dimensions) fixed["dim." + name] = std::to_string(value);
  for (const auto& [name, tensor] : replacements)
    fixed["given." + name] = fmt::format("{} #{}", to_string(tensor.type), tensor.contents.hash);
  if (const std::optional<Element> dtype = state.contract.model.dtype) fixed["dtype"] = kElementNames[*dtype];
  for (const OnnxValue& value : state.contract.model.outputs)
    if (!value.continues.empty()) fixed["in_place." + value.name] = value.continues;
  run_stage(Stage::Contract, kContract, state, work_factor, output, fixed);
  run_stage(Stage::Tensor, kTensor, state, work_factor, output);
  run_stage(Stage::Dispatch, kDispatch, state, work_factor, output);
  run_stage(Stage::Memory, kMemory, state, work_factor, output);
  output.contract = std::move(state.contract);
  output.dispatch = std::move(state.dispatch);
  return output;
}

}  // namespace ptolab::graphs
