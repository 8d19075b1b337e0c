#include "sim/interpreter/executable.h"

#include <algorithm>

#include "compiler/analysis/vector_calls.h"
#include "compiler/ir/entry_arguments.h"
#include "compiler/ir/fifo_rules.h"
#include "compiler/ir/ops/rules.h"
#include "compiler/ir/ops/synchronising_rules.h"
#include "compiler/ir/ops/token_rules.h"
#include "compiler/ir/scalar_op.h"
#include "models/chip/core_ratio.h"
#include "sim/interpreter/code_layout.h"
#include "sim/interpreter/data_flow.h"
#include "sim/interpreter/signal_scope.h"

namespace ptolab {
namespace {

class Decoder {
 public:
  Decoder(Executable& executable, const Program& program)
      : executable_(executable),
        kernel_(executable.kernel),
        program_(program),
        function_(program.function),
        fifos_(program, kernel_.arch),
        layouts_(function_),
        constant_(function_.values.size()),
        varies_at_(function_.values.size()) {}

  Bytecode run() {
    code_.program = &program_;
    code_.registers.resize(function_.values.size());
    for (const Function::ValueInfo& value : function_.values) {
      TypeKind kind = value.type.kind;
      if (kind == TypeKind::Pointer) kind = TypeKind::View;
      if (kind == TypeKind::MultiTile) kind = TypeKind::Tile;
      code_.slots.push_back(code_.slot_counts[kind]++);
    }
    decode_block(function_.body, nullptr);
    const Op& last = function_.body.ops.back();
    emit(StepCode::End, last, 0, &describe(last, nullptr));
    lay_out_code(executable_, code_);
    return std::move(code_);
  }

 private:
  int32_t here() const { return static_cast<int32_t>(code_.steps.size()); }

  Step& emit(StepCode code, const Op& op, uint32_t cost, const DecodedOp* decoded = nullptr) {
    Step step{.code = code, .op_code = op.code(), .cost = cost, .decoded = decoded};
    if (!op.results.empty()) {
      step.result = op.results[0];
      step.element = function_.type_of(step.result).element;
    }
    for (size_t i = 0; i < step.operands.size() && !op.operands.empty(); ++i)
      step.operands[i] = op.operands[std::min(i, op.operands.size() - 1)];
    return code_.steps.emplace_back(step);
  }

  DecodedOp& describe(const Op& op, const DecodedOp* parent) {
    const int index = static_cast<int>(executable_.ops.size());
    return executable_.ops.emplace_back(
        DecodedOp{{op.info->name, as_reported(op.location), &op}, index, parent});
  }

  void copy(std::span<const Value> from, std::span<const Value> to) {
    for (size_t i = 0; i < to.size(); ++i) {
      const TypeKind kind = function_.type_of(to[i]).kind;
      const StepCode code = kind == TypeKind::Scalar   ? StepCode::CopyScalar
                            : kind == TypeKind::Tile   ? StepCode::CopyTile
                            : kind == TypeKind::Window ? StepCode::CopyWindow
                                                       : StepCode::CopyView;
      code_.steps.push_back({.code = code, .result = to[i], .operands = {from[i]}});
    }
  }

  int deepest(std::span<const Value> values) const {
    int depth = 0;
    for (const Value value : values) depth = std::max(depth, varies_at_[value]);
    return depth;
  }

  /// Returns a lower bound on the steps that one pass through the block takes.
  int64_t decode_block(const Block& block, const DecodedOp* parent) {
    int64_t steps = 0;
    for (const Op& op : block.ops) {
      const int32_t first = here();
      if (op.code() == OpCode::For)
        steps += decode_loop(op, describe(op, parent));
      else if (op.code() == OpCode::While)
        decode_while(op, describe(op, parent));
      else if (op.code() == OpCode::If)
        decode_branch(op, describe(op, parent));
      else if (op.code() == OpCode::Yield)
        copy(op.operands, parent->op().results);
      else if (op.code() != OpCode::Return)
        decode_op(op, parent);
      steps = std::min(steps + (here() > first ? 1 : 0), kManySteps);
      for (const Value result : op.results)
        varies_at_[result] = constant_[result]           ? 0
                             : op.code() <= OpCode::NegF ? deepest(op.operands)
                                                         : depth_;
    }
    return steps;
  }

  // The loop's results hold the carried values between iterations, so that swapping two of them is safe.
  int64_t decode_loop(const Op& op, DecodedOp& decoded) {
    const Block& body = op.regions[0];
    copy(std::span(op.operands).subspan(3), op.results);
    const int32_t entry = here();
    emit(StepCode::EnterLoop, op, 1, &decoded).result = body.arguments[0];
    copy(op.results, std::span(body.arguments).subspan(1));
    decoded.steady_within = depth_ - deepest(std::span(op.operands).first(3));
    ++depth_;
    for (const Value argument : body.arguments) varies_at_[argument] = depth_;
    decoded.least_steps = decode_block(body, &decoded) + 1;
    --depth_;
    Step& repeat = emit(StepCode::RepeatLoop, op, 2);
    repeat.result = body.arguments[0];
    repeat.target = entry + 1;
    code_.steps[entry].target = here();

    const auto value = [&](int i) { return static_cast<double>(code_.registers[op.operands[i]]); };
    if (!constant_[op.operands[0]] || !constant_[op.operands[1]] || !constant_[op.operands[2]] ||
        value(2) <= 0)
      return 0;
    const double steps = (value(1) - value(0)) / value(2) * static_cast<double>(decoded.least_steps);
    return static_cast<int64_t>(std::clamp(steps, 0.0, static_cast<double>(kManySteps)));
  }

  void decode_while(const Op& op, DecodedOp& decoded) {
    const Block& body = op.regions[0];
    const std::span<const Value> carried = std::span(op.results).last(op.operands.size());
    decoded.endless = EndlessLoopTest(op, function_);
    // The register after it stays 0.
    decoded.trip_register = static_cast<Value>(code_.registers.size());
    code_.registers.resize(code_.registers.size() + 2);
    code_.steps.push_back({.code = StepCode::CopyScalar,
                           .result = decoded.trip_register,
                           .operands = {decoded.trip_register + 1}});
    copy(op.operands, carried);
    const int32_t entry = here();
    copy(carried, body.arguments);
    ++depth_;
    for (const Value argument : body.arguments) varies_at_[argument] = depth_;
    decoded.least_steps = decode_block(body, &decoded) + 1;
    --depth_;
    Step& repeat = emit(StepCode::RepeatWhile, op, 1, &decoded);
    repeat.operands = {condition_of_while(op)};
    repeat.target = entry;
  }

  void decode_branch(const Op& op, const DecodedOp& decoded) {
    int32_t pending = here();
    emit(StepCode::Branch, op, 1, &decoded);
    decode_block(op.regions[0], &decoded);
    if (!op.regions[1].ops.empty()) {
      emit(StepCode::Jump, op, 0);
      code_.steps[pending].target = here();
      pending = here() - 1;
      decode_block(op.regions[1], &decoded);
    }
    code_.steps[pending].target = here();
  }

  void set_constant(const Op& op, Word value) {
    code_.registers[op.results[0]] = value;
    constant_[op.results[0]] = true;
  }

  void decode_op(const Op& op, const DecodedOp* parent) {
    const OpCode code = op.code();
    const bool wide = !op.results.empty() && size_of(function_.type_of(op.results[0]).element) == 8;
    if (wide && (code == OpCode::AddI || code == OpCode::MulI)) {
      emit(code == OpCode::AddI ? StepCode::AddIndex : StepCode::MultiplyIndex, op, 1);
    } else if (code == OpCode::MinSI && op.attributes.flag(kIndexAttribute)) {
      emit(StepCode::LimitIndex, op, 1, &describe(op, parent));
    } else if (code <= OpCode::ShrUI) {
      emit(StepCode::Integer, op, 1,
           code >= OpCode::DivSI && code <= OpCode::RemUI ? &describe(op, parent) : nullptr);
    } else if (code <= OpCode::NegF) {
      emit(StepCode::Real, op, 1);
    } else if (code == OpCode::CmpI) {
      emit(StepCode::Compare, op, 1).variant = static_cast<uint8_t>(op.immediates[0]);
    } else if (code >= OpCode::Cast && code <= OpCode::CastBits) {
      emit(StepCode::Cast, op, 0).variant = static_cast<uint8_t>(function_.type_of(op.operands[0]).element);
    } else if (code == OpCode::Select) {
      emit(StepCode::Select, op, 1, &describe(op, parent));
    } else if (code == OpCode::Constant) {
      set_constant(op, op.immediates[0]);
    } else if (code == OpCode::ReserveBuffer || code == OpCode::ImportBuffer) {
      const Op& reserve = code == OpCode::ReserveBuffer ? op : reserved_by_peer(kernel_, program_.core, op);
      set_constant(op, reservation_of(reserve).base.value());
    } else if (op.info->name == "pto.cmo.cacheinvalid") {
      DecodedOp& decoded = describe(op, parent);
      decoded.traits.cleans_cache = true;
      emit(StepCode::Other, op, 0, &decoded);
    } else if (code != OpCode::NoEffect && (code < OpCode::InitializeFifo || code > OpCode::DeclareView)) {
      decode_with_details(op, describe(op, parent));
    }
  }

  void note_breaches(const DecodedOp& decoded) {
    Call call(decoded.traits.tile, decoded.traits.window);
    judge_types(call);
    if (call.breach) executable_.breaches.push_back({&decoded.site, *call.breach});
    if (call.warning) executable_.breaches.push_back({&decoded.site, *call.warning, true});
  }

  void decode_fifo(const Op& op, DecodedOp& decoded) {
    const Fifo& fifo = decoded.fifo = fifos_.of(op);
    if (op.code() != OpCode::Push) return;
    decoded.storage.element = function_.type_of(op.operands[0]).element;
    if (!fifo.epilogue) return;
    if (fifo.epilogue->mode != nullptr) decoded.storage.element = fifo.epilogue->mode->to;
    if (const Type* popped = popped_type(kernel_, fifo)) decoded.storage = popped->storage(kernel_.arch);
    decoded.traits.relu = fifo.epilogue->relu;
    decoded.traits.quantisation = fifo.epilogue->quantisation();
  }

  void decode_with_details(const Op& op, DecodedOp& decoded) {
    const OpCode code = op.code();
    const Arch arch = kernel_.arch;
    if (const auto breach = synchronising_breach(op, program_.core, kernel_))
      executable_.breaches.push_back({&decoded.site, *breach});
    if (op.runs_on_pipe()) decoded.pipe = pipe_of(op, function_, arch);
    if (!op.results.empty()) {
      const Type& type = function_.type_of(op.results[0]);
      if (type.kind == TypeKind::Tile || type.kind == TypeKind::MultiTile) {
        decoded.storage = type.storage(arch);
        if (type.tile.valid_rows != kDynamic) decoded.storage.rows = type.tile.valid_rows;
        if (type.tile.valid_cols != kDynamic) decoded.storage.cols = type.tile.valid_cols;
      }
    }
    if (code == OpCode::Tile) {
      OpTraits& traits = decoded.traits;
      traits.tile = TileOp(op, function_, arch);
      for (int i = 0; const TileOperand& destination : traits.tile.destinations())
        traits.updated |= uint32_t{destination.def->is_updated} << i++;
      traits.reads_table = std::ranges::any_of(op.info->operands, &OperandDef::is_table);
      traits.accumulates = op.info->count(OperandRole::Accumulator) > 0;
      traits.relu = applies_relu(op);
      traits.quantisation = quantisation_of(*op.info);
      traits.library_scratch = traits.tile.uses_library_scratch();
      traits.library_flags = traits.tile.library_flags();
      decoded.work = work_of(op);
      if (decoded.pipe == Pipe::V) vector_calls_.describe(op, decoded.work);
      traits.window = layouts_.form_for(traits.tile);
      decoded.window_flipped = !traits.window.is_stacked && traits.tile.window_flipped();
      note_breaches(decoded);
      executable_.takes_tiles |= hands_over_tile(op);
      if (op.info->indexes_global()) {
        // Its own flags are executed, and checked like any others.
        traits.library_flags = LibraryFlags::None;
        for (int step = 0; step < kIndexedSteps; ++step) emit(StepCode::Other, op, 0, &decoded);
      } else {
        emit(hands_over_tile(op) || crosses_cores(op, function_) ? StepCode::Other : StepCode::Tile, op, 0,
             &decoded);
      }
    } else if (code == OpCode::Partition) {
      emit(StepCode::Partition, op, static_cast<uint32_t>(op.operands.size() / 2), &decoded);
    } else if (code >= OpCode::GetBuffer && code <= OpCode::Unrunnable) {
      if (const auto breach = token_breach(op, program_.core, arch))
        executable_.breaches.push_back({&decoded.site, *breach});
      if (code != OpCode::Unrunnable) emit(StepCode::Other, op, 0, &decoded);
    } else if (op.synchronises()) {
      emit(StepCode::Flag, op, 0, &decoded);
    } else {
      if (uses_fifo(op)) decode_fifo(op, decoded);
      if (code >= OpCode::CrossSet && code <= OpCode::GridBarrier) {
        decoded.scope = signal_scope_of(op, kernel_);
        executable_.couples_blocks |=
            decoded.scope == SignalScope::Grid || decoded.scope == SignalScope::SameKind;
      }
      const bool computes = code == OpCode::Subview || code == OpCode::Slot || code == OpCode::AddPointer ||
                            code == OpCode::ArrayGet || code == OpCode::ArraySet || code == OpCode::CmpF;
      emit(StepCode::Other, op, computes ? 1 : 0, &decoded);
    }
  }

  static constexpr int64_t kManySteps = int64_t{1} << 60;

  Executable& executable_;
  const Kernel& kernel_;
  const Program& program_;
  const Function& function_;
  VectorCalls vector_calls_{function_, kernel_.arch};
  FifoTable fifos_;
  ViewLayouts layouts_;
  std::vector<bool> constant_;
  std::vector<int> varies_at_;  ///< For each value, the depth of the innermost loop in which it can change.
  int depth_ = 0;
  Bytecode code_;
};

}  // namespace

Executable::Executable(const Kernel& compiled, const Chip& target)
    : kernel(compiled),
      chip(target),
      vector_cores(vector_cores_per_block(compiled)),
      written(written_parameters(compiled)),
      needs_values(depends_on_computed_data(compiled, written)) {
  require_whole(kernel, "checked or run");
  if (vector_cores > vector_cores_per_cube(chip))
    fail(
        "{} is written for {} vector cores to a cube core, but this chip has {} (vector_cores = {}, "
        "cube_cores = {})",
        kernel.name, vector_cores, vector_cores_per_cube(chip), chip.vector_cores, chip.cube_cores);
  for (const Program& program : kernel.programs) code.push_back(Decoder(*this, program).run());
  const Op& last = kernel.programs[0].function.body.ops.back();
  for (const auto& [location, message] : kernel.breaches)
    breaches.push_back(
        {&sites_as_written.emplace_back(Site{kernel.name, as_reported(location), &last}), message});
  for (const auto& [op, message] : judge_fifos(kernel))
    breaches.push_back(
        {&sites_as_written.emplace_back(Site{op->info->name, as_reported(op->location), op}), message});
}

LaunchShape Executable::shape(int blocks) const {
  return {blocks, kernel.program_for(CoreKind::Cube) != nullptr, vector_cores};
}

}  // namespace ptolab
