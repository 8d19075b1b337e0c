#include "sim/interpreter/interpreter.h"

#include <numeric>

#include "compiler/ir/across_cores.h"
#include "compiler/ir/block_cores.h"
#include "compiler/ir/scalar_op.h"
#include "sim/cores.h"
#include "support/interrupt.h"

namespace ptolab {

std::optional<int> launch_value(std::string_view parameter, CoreId core, int blocks) {
  const std::optional<LaunchParameter> which = kLaunchParameterNames.find(parameter);
  if (!which) return std::nullopt;
  return EnumArray<LaunchParameter, int, 3>{{core.block, blocks, core.subblock}}[*which];
}

Interpreter::Interpreter(RunState& run, CoreId core)
    : run_(run),
      core_(core),
      own_reach_{uint64_t{1} << dense_number_of(core, run.executable.vector_cores) % 64},
      code_(run.executable.code_for(core.kind)),
      step_(code_.steps.data()),
      registers_(code_.registers),
      taints_(registers_.size()),
      views_(code_.slot_counts[TypeKind::View]),
      windows_(code_.slot_counts[TypeKind::Window]),
      handles_(code_.slot_counts[TypeKind::Tile]),
      arrays_(code_.slot_counts[TypeKind::Array]) {
  bind_arguments();
}

void Interpreter::bind_arguments() {
  const Program& program = *code_.program;
  for (size_t i = 0; i < program.parameters.size(); ++i) {
    const Value value = program.function.body.arguments[i];
    const int parameter = program.parameters[i];
    const Argument& argument = run_.arguments[parameter];
    const std::optional<int> from_launch = launch_value(name_of(value), core_, run_.blocks);
    if (type_of(value).kind == TypeKind::Pointer)
      view(value).buffer = parameter;
    else if (argument.given)
      assign(value, argument.scalar, 0);
    else if (from_launch)
      assign(value, *from_launch, 0);
    else
      assign(value, argument.scalar, taint_of(parameter));
  }
}

Taint Interpreter::taint_of_operands(const Op& op) const {
  Taint taint = 0;
  for (const Value operand : op.operands)
    if (operand != kNoValue) taint |= taints_[operand];
  return taint;
}

[[gnu::always_inline]] inline void Interpreter::count_steps(int64_t steps, const Step& at) {
  if (steps > run_.step_limit - run_.record.steps)
    throw StepLimitError(run_.step_limit, run_.record.steps + run_.record.value_steps,
                         at.decoded != nullptr ? at.decoded->op().location : Location{});
  // At a run's first step, and then every 1024.
  if (((run_.record.steps - 1) ^ (run_.record.steps + steps - 1)) >> 10 != 0) check_interrupt();
  run_.record.steps += steps;
}

void Interpreter::decide(const DecodedOp& decoded, Taint taint, int outcome) {
  run_.record.control_taint |= taint;
  note_reached(decoded);
  run_.record.outcomes[decoded.index] |= 1 << outcome | (taint != 0 ? kOpenOutcome : 0);
}

void Interpreter::note_compared(Word number) {
  constexpr size_t kMostCompared = 16;
  if (run_.record.compared.size() < kMostCompared) run_.record.compared.insert(number);
}

void Interpreter::check_index(const DecodedOp& decoded, Word index, Word last, Taint taint) {
  note_reached(decoded);
  if (index >= 0 && index <= last) return;
  const Op& op = decoded.op();
  // The kernel has added the length to a negative index, and one that is still negative shows that.
  const Word written = index < 0 ? multiply_add(last, -1, index) - 1 : index;
  if (written == op.attributes.integer(kIgnoredIndexAttribute, op.location)) return;
  fault(FaultKind::Bounds, decoded, taint, [&] {
    return fmt::format("the index {} of a gather, scatter or loss lies outside an axis of length {}", written,
                       last + 1);
  });
}

/// A lower bound on how often a loop is yet to be entered with the same bounds, this time included.
double Interpreter::entries_left(const DecodedOp& loop) const {
  double entries = 1;
  int reach = loop.steady_within;
  for (const DecodedOp* outer = loop.parent; reach > 0 && outer->op().code() == OpCode::For;
       outer = outer->parent) {
    const Op& op = outer->op();
    const uint64_t ahead =
        static_cast<uint64_t>(registers_[op.operands[1]]) - registers_[op.regions[0].arguments[0]];
    entries *= std::max(static_cast<double>(ahead) / static_cast<double>(registers_[op.operands[2]]), 1.0);
    reach = std::min(reach - 1, outer->steady_within);
  }
  return entries;
}

bool Interpreter::enter_loop(const Step& step) {
  const auto [lower, upper, stride] = step.operands;
  const Word first = registers_[lower];
  const Taint taint = taints_[lower] | taints_[upper] | taints_[stride];
  uint64_t trips = 0;
  // In C++, a loop that is never entered may have any step.
  if (registers_[stride] <= 0 && (first < registers_[upper] || step.decoded->site.where.origin == nullptr)) {
    fault(FaultKind::Arithmetic, *step.decoded, taint,
          [&] { return fmt::format("the loop's step must be positive, but is {}", registers_[stride]); });
  } else if (first < registers_[upper]) {
    trips = (static_cast<uint64_t>(registers_[upper]) - first - 1) / registers_[stride] + 1;
  }
  decide(*step.decoded, taint, static_cast<int>(std::min<uint64_t>(trips, kManyTrips)));
  constexpr size_t kMostOpenLoops = 4;
  if (taint != 0 && run_.record.open_loops.size() < kMostOpenLoops)
    run_.record.open_loops.emplace(first, registers_[stride]);
  // A loop that cannot finish within the limit is refused now, not after the limit has been spent.
  if (static_cast<double>(trips) * static_cast<double>(step.decoded->least_steps) *
          entries_left(*step.decoded) >
      static_cast<double>(run_.step_limit - run_.record.steps))
    count_steps(std::numeric_limits<int64_t>::max(), step);
  assign(step.result, first, taints_[lower]);
  return trips > 0;
}

bool Interpreter::reached_by_assumption(const DecodedOp& decoded) const {
  bool assumed = false;
  bool repeated = core_.block > 0;
  for (const DecodedOp* outer = decoded.parent; outer != nullptr; outer = outer->parent) {
    const Op& op = outer->op();
    if (op.code() == OpCode::If) {
      assumed = assumed || taints_[op.operands[0]] != 0;
    } else if (op.code() == OpCode::While) {
      assumed = assumed || taints_[outer->trip_register] != 0;
      repeated = repeated || registers_[outer->trip_register] > 0;
    } else {
      repeated = repeated || registers_[op.regions[0].arguments[0]] != registers_[op.operands[0]];
    }
  }
  return assumed && repeated;
}

const ExecutedOp* Interpreter::next() {
  if (yielded_ < queued_.size()) return &queued_[yielded_++];
  Word* const r = registers_.data();
  Taint* const t = taints_.data();
  uint32_t cost = 0;
  uint32_t floats = 0;
  int64_t steps = 0;
  for (const Step* next = step_;;) {
    const Step& step = *next++;
    const auto [a, b, c] = step.operands;
    const auto yield = [&](ExecutedOp& op) {
      count_steps(steps, step);
      step_ = next;
      op.scalar_operations = cost;
      op.float_operations = floats;
      return &op;
    };
    const auto result = [&](Word word, Taint taint) {
      r[step.result] = word;
      t[step.result] = taint;
    };
    cost += step.cost;
    ++steps;
    switch (step.code) {
      case StepCode::AddIndex: result(multiply_add(r[a], 1, r[b]), t[a] | t[b]); break;
      case StepCode::MultiplyIndex: result(multiply_add(r[a], r[b]), t[a] | t[b]); break;
      case StepCode::Integer: {
        const std::optional<int64_t> value = evaluate_integer(step.op_code, step.element, r[a], r[b]);
        if (step.decoded != nullptr) note_reached(*step.decoded);
        if (!value) fault(FaultKind::Arithmetic, *step.decoded, t[b], [] { return "division by zero"; });
        result(value.value_or(0), t[a] | t[b]);
        break;
      }
      case StepCode::LimitIndex:
        check_index(*step.decoded, r[a], r[b], t[a] | t[b]);
        result(std::min(r[a], r[b]), t[a] | t[b]);
        break;
      case StepCode::Real:
        ++floats;
        result(as_word(evaluate_real(step.op_code, step.element, as_real(r[a]), as_real(r[b]))), t[a] | t[b]);
        break;
      case StepCode::Compare:
        if ((t[a] == 0) != (t[b] == 0)) note_compared(r[t[a] == 0 ? a : b]);
        result(evaluate_predicate(static_cast<Predicate>(step.variant), r[a], r[b]) ? 1 : 0, t[a] | t[b]);
        break;
      case StepCode::Cast:
        result(evaluate_cast(step.op_code, static_cast<Element>(step.variant), step.element, r[a]), t[a]);
        break;
      case StepCode::Select:
        if (t[a] != 0) run_.record.outcomes[step.decoded->index] |= r[a] != 0 ? 2 : 1;
        result(r[r[a] != 0 ? b : c], t[a] | t[r[a] != 0 ? b : c]);
        break;
      case StepCode::CopyView: view(step.result) = view(a); [[fallthrough]];
      case StepCode::CopyScalar: result(r[a], t[a]); break;
      case StepCode::CopyWindow:
        window(step.result) = window(a);
        result(0, t[a]);
        break;
      case StepCode::CopyTile:
        handle(step.result) = handle(a);
        result(0, t[a]);
        break;
      case StepCode::RepeatWhile:
        count_steps(std::exchange(steps, 0), step);
        if (repeat_while(step)) next = &code_.steps[step.target];
        break;
      case StepCode::EnterLoop:
        if (!enter_loop(step)) next = &code_.steps[step.target];
        break;
      case StepCode::RepeatLoop:
        // That a further iteration runs at all is the doing of the bounds.
        if (static_cast<uint64_t>(r[b]) - r[step.result] > static_cast<uint64_t>(r[c])) {
          result(r[step.result] + r[c], t[a] | t[b] | t[c]);
          next = &code_.steps[step.target];
          count_steps(std::exchange(steps, 0), step);
        }
        break;
      case StepCode::Branch:
        decide(*step.decoded, t[a], r[a] != 0 ? 1 : 0);
        if (r[a] == 0) next = &code_.steps[step.target];
        break;
      case StepCode::Jump: next = &code_.steps[step.target]; break;
      case StepCode::Partition: partition(step.decoded->op()); break;
      case StepCode::Flag: run_flag(*step.decoded, current_); return yield(current_);
      case StepCode::Tile: run_tile_op(*step.decoded, current_); return yield(current_);
      case StepCode::Other:
        queued_.clear();
        yielded_ = 0;
        run_other(*step.decoded);
        if (!queued_.empty()) return yield(queued_[yielded_++]);
        break;
      case StepCode::End:
        count_steps(steps, step);
        step_ = &step;
        report_held_tokens();
        // Trailing scalar work takes time too, so something must carry it.
        if (cost == 0) return nullptr;
        queued_.clear();
        yielded_ = 1;
        enqueue(*step.decoded, InstructionKind::Work, Pipe::S).scalar_operations = cost;
        queued_.back().float_operations = floats;
        return queued_.data();
    }
  }
}

void Interpreter::access_array(const DecodedOp& decoded) {
  const Op& op = decoded.op();
  std::vector<Word>& array = arrays_[code_.slots[op.operands[0]]];
  Word index = 0;
  bool inside = true;
  for (size_t d = 1; const int64_t side : type_of(op.operands[0]).shape) {
    const Value along = op.operands[d++];
    if (registers_[along] < 0 || registers_[along] >= side) {
      inside = false;
      fault(FaultKind::Bounds, decoded, taints_[along],
            [&] { return fmt::format("index {} is outside an array of {}", registers_[along], side); });
    }
    index = multiply_add(index, side, registers_[along]);
  }
  if (op.code() == OpCode::ArrayGet)
    return assign(op.results[0], inside ? array[index] : 0, taint_of_operands(op));
  if (inside) array[index] = registers_[op.operands.back()];
  taints_[op.operands[0]] = taint_of_operands(op);
}

void Interpreter::run_other(const DecodedOp& decoded) {
  const Op& op = decoded.op();
  const auto operand = [&](int index) { return op.operands[index]; };
  const Value result = op.results.empty() ? kNoValue : op.results[0];
  const bool mixed_vector = core_.kind == CoreKind::Vector && run_.executable.code.size() > 1;
  if (!op.runs_on_pipe() || op.code() == OpCode::Claim || op.code() == OpCode::Free) note_reached(decoded);
  switch (op.code()) {
    case OpCode::BlockIndex: return assign(result, core_.block, 0);
    case OpCode::BlockCount: return assign(result, run_.blocks, 0);
    case OpCode::SubblockIndex: return assign(result, core_.subblock, 0);
    case OpCode::SubblockCount:
      return assign(
          result, mixed_vector ? stated_vector_cores(run_.executable.kernel.programs.back().function) : 1, 0);
    case OpCode::CmpF: {
      const bool holds = evaluate_float_predicate(op.immediates[0], as_real(registers_[operand(0)]),
                                                  as_real(registers_[operand(1)]));
      return assign(result, holds ? 1 : 0, taint_of_operands(op));
    }
    case OpCode::Trap: {
      // The lifter's check for what C++ leaves undefined.
      if (const std::string_view what = op.attributes.word("cpp.unset"); !what.empty())
        return run_.record.log.add(FaultKind::Uninitialised, &decoded.site, nullptr, false,
                                   [&] { return fmt::format("this uses {}", what); });
      Taint reached_by = 0;
      for (const DecodedOp* outer = decoded.parent; outer != nullptr; outer = outer->parent)
        reached_by |= outer->op().code() == OpCode::While ? taints_[outer->trip_register]
                                                          : taint_of_operands(outer->op());
      // A trap that made-up values lead to is the kernel's own guard against such arguments.
      return (reached_by != 0 ? run_.record.warnings : run_.record.log)
          .add(FaultKind::Crashed, &decoded.site, nullptr, false, [] { return "pto.trap stops the kernel"; });
    }
    case OpCode::CastPointer: return cast_pointer(op);
    case OpCode::Tile:
      if (op.info->call == CallStyle::Copy) return copy_across(decoded);
      return op.info->indexes_global() ? run_indexed(decoded) : hand_over_tile(decoded);
    case OpCode::DeclareArray: {
      const std::vector<int64_t>& shape = type_of(result).shape;
      return arrays_[code_.slots[result]].assign(
          std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()), 0);
    }
    case OpCode::ArrayGet:
    case OpCode::ArraySet: return access_array(decoded);
    case OpCode::AddPointer:
      view(result) = view(operand(0));
      view(result).offset =
          multiply_add(registers_[operand(1)], size_of(type_of(result).element), view(result).offset);
      return assign(result, 0, taint_of_operands(op));
    case OpCode::MakeView: return make_view(decoded);
    case OpCode::ViewDimension: return read_dimension(decoded);
    case OpCode::AllocTile:
    case OpCode::AllocMultiTile:
      define_handle(decoded, registers_[operand(0)]);
      return set_valid(decoded, result, operand(1), operand(2));
    case OpCode::DeclareTile: return define_handle(decoded, -1);
    case OpCode::Assign: {
      const TileRef before = handle(operand(0)).valid;
      define_handle(decoded, registers_[operand(1)]);
      handle(result).valid.rows = before.rows;
      handle(result).valid.cols = before.cols;
      handle(operand(0)) = handle(result);
      return assign(operand(0), 0, taints_[result]);
    }
    case OpCode::Slot: return select_slot(decoded);
    case OpCode::Subview: return subview(decoded);
    case OpCode::Reinterpret: return define_handle(decoded, handle(operand(0)).valid.address_of(0, 0));
    case OpCode::SetValidShape: return set_valid(decoded, operand(0), operand(1), operand(2));
    case OpCode::GetValidShape:
      assign(result, handle(operand(0)).valid.rows, taints_[operand(0)]);
      if (op.info->name == "pto.tile_valid_rows") return;
      return assign(op.results.back(), handle(operand(0)).valid.cols, taints_[operand(0)]);
    case OpCode::GetBuffer:
    case OpCode::ReleaseBuffer: return run_token(decoded);
    case OpCode::CrossSet:
    case OpCode::CrossWait:
    case OpCode::GridBarrier: return run_signal(decoded);
    case OpCode::Push: return push(decoded);
    case OpCode::Claim: return bind_slot(decoded, await_free_slot(decoded));
    case OpCode::Pop: return pop(decoded);
    case OpCode::Free: return free_slot(decoded);
    case OpCode::NoEffect: return clean_cache(decoded);
    case OpCode::LoadScalar:
    case OpCode::StoreScalar: return access_scalar(decoded);
    default: throw InternalError(fmt::format("{} reached the interpreter", op.info->name));
  }
}

}  // namespace ptolab
