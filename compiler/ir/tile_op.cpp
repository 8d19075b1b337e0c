#include "compiler/ir/tile_op.h"

#include <algorithm>

namespace ptolab {
namespace {

Pipe copy_pipe(const Op& op, Space from, Space to, Arch arch) {
  const bool a5 = arch == Arch::A5;
  if (from == Space::UB && to == Space::UB) return Pipe::V;
  if (from == Space::L1 && (to == Space::L0A || to == Space::L0B || to == Space::Bias)) return Pipe::MTE1;
  if ((from == Space::L1 && to == Space::Scaling) || (from == Space::L0C && to == Space::L1))
    return Pipe::FIX;
  if (a5 && ((from == Space::L0C && to == Space::UB) || (from == Space::UB && to == Space::L1)))
    fail_at(op.location, "{} from {} to {} crosses cores, which is supported only through a FIFO",
            op.info->name, kSpaceSpellings[from], kSpaceSpellings[to]);
  fail_at(op.location, "{} cannot copy from {} to {} on {}", op.info->name, kSpaceSpellings[from],
          kSpaceSpellings[to], kArchNames[arch]);
}

UnitFlag unit_flag_of(const Op& op) {
  const std::string_view name = is_matmul(op.info->tile.form) ? "accPhase" : "stPhase";
  const std::string_view phase = op.attributes.word(name);
  if (phase.empty() || phase == "unspecified") return UnitFlag::Off;
  if (phase != "partial" && phase != "final")
    fail_at(op.location, "{} must be partial or final, but is '{}'", name, phase);
  return phase == "final" ? UnitFlag::Final : UnitFlag::Partial;
}

}  // namespace

Arithmetic arithmetic_of(Formula formula) {
  switch (formula) {
    case Formula::Mul:
    case Formula::Axpy:
    case Formula::LeakyRelu: return Arithmetic::Mul;
    case Formula::Max:
    case Formula::Min:
    case Formula::Relu: return Arithmetic::Max;
    case Formula::Div:
    case Formula::Recip: return Arithmetic::Div;
    case Formula::Exp: return Arithmetic::Exp;
    case Formula::Log: return Arithmetic::Log;
    case Formula::Sqrt: return Arithmetic::Sqrt;
    case Formula::Rsqrt: return Arithmetic::Rsqrt;
    case Formula::ExpOfDifference: return Arithmetic::ExpOfDifference;
    default: return Arithmetic::Add;
  }
}

TileOperands operands_of(const Op& op, const Function& function) {
  const TileOpInfo& info = op.info->tile;
  const bool has_destination = has_outs(info.form) && info.form != Form::Store;
  const bool has_window = info.form == Form::Load || info.form == Form::Store;
  TileOperands operands;
  int tiles = 0;
  int scalars = 0;
  int others = 0;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const Value value = op.operands[i];
    const TypeKind kind = function.type_of(value).kind;
    const bool is_last = i + 1 == op.operands.size();
    if (kind == TypeKind::Tile && has_destination && is_last) {
      operands.destination = value;
    } else if (kind == TypeKind::Tile) {
      (tiles < info.sources ? operands.sources[tiles] : operands.scratch) = value;
      ++tiles;
    } else if (kind == TypeKind::Scalar) {
      operands.scalar_first = operands.scalar_first || (i == 0 && info.sources > 0);
      operands.scalars[std::min(scalars++, 1)] = value;
    } else if (kind == TypeKind::Window && has_window && is_last == (info.form == Form::Store) &&
               operands.window == kNoValue) {
      operands.window = value;
    } else {
      ++others;
    }
  }
  if (has_window && operands.window == kNoValue)
    fail_at(op.location, "{} needs a partition_tensor_view in {}(...)", op.info->name,
            has_destination ? "ins" : "outs");
  if (has_destination && operands.destination == kNoValue)
    fail_at(op.location, "{} needs one tile in outs(...)", op.info->name);
  if (tiles < info.sources || tiles > info.sources + (info.scratch ? 1 : 0) || scalars != info.scalars ||
      others > 0)
    fail_at(op.location, "{} takes {} tile(s){} and {} scalar(s) in ins(...), but has {}, {} and {} other",
            op.info->name, info.sources, info.scratch ? " plus an optional scratch tile" : "", info.scalars,
            tiles, scalars, others);
  if (operands.scalar_first && info.formula != Formula::Div)
    fail_at(op.location, "{} takes its tile before its scalar", op.info->name);
  if (info.form == Form::MatmulAccumulate)
    std::rotate(operands.sources.begin(), operands.sources.begin() + 1, operands.sources.end());
  return operands;
}

Pipe pipe_of(const Op& op, const Function& function, Arch arch) {
  const auto space = [&](Value tile) { return function.type_of(tile).tile.space; };
  if (op.code() == OpCode::Push) return space(op.operands[0]) == Space::UB ? Pipe::MTE3 : Pipe::FIX;
  // On A5 the data is already in place, and the library waits and signals on the consuming pipe.
  if (op.code() == OpCode::Pop || op.code() == OpCode::Free) {
    if (arch == Arch::A2A3) return Pipe::MTE2;
    return op.info->name.ends_with("aic") ? Pipe::V : Pipe::MTE1;
  }
  if (op.code() != OpCode::Tile) return Pipe::S;

  const TileOperands operands = operands_of(op, function);
  switch (op.info->tile.form) {
    case Form::Load: return Pipe::MTE2;
    case Form::Store: return space(operands.sources[0]) == Space::L0C ? Pipe::FIX : Pipe::MTE3;
    case Form::Move:
    case Form::Extract:
    case Form::Insert: return copy_pipe(op, space(operands.sources[0]), space(operands.destination), arch);
    case Form::Matmul:
    case Form::MatmulAccumulate:
    case Form::MatmulBias: return Pipe::M;
    case Form::Fill:
    case Form::FillPad: return space(operands.destination) == Space::L1 ? Pipe::MTE2 : Pipe::V;
    case Form::Iota: return arch == Arch::A2A3 && operands.scratch != kNoValue ? Pipe::V : Pipe::S;
    case Form::GetElement:
    case Form::SetElement: return Pipe::S;
    default: return Pipe::V;
  }
}

Work work_of(const Op& op, const Function& function) {
  const TileOpInfo& info = op.info->tile;
  Work work{.cost_class = info.cost_class,
            .arithmetic = arithmetic_of(info.formula),
            .unit_flag = unit_flag_of(op),
            .l2_bypass = op.attributes.flag("ptolab.l2_bypass"),
            .source_count = info.sources};
  if (info.form == Form::Load) work.global_use = GlobalUse::Read;
  if (info.form == Form::Store) {
    const std::string_view atomic = op.attributes.word("atomicType");
    if (!atomic.empty() && atomic != "atomic_none" && atomic != "atomic_add")
      fail_at(op.location, "atomicType must be atomic_none or atomic_add, but is '{}'", atomic);
    work.global_use = atomic == "atomic_add" ? GlobalUse::AtomicAdd : GlobalUse::Write;
  }
  if (work.unit_flag != UnitFlag::Off && !is_matmul(info.form) &&
      (info.sources == 0 || function.type_of(op.operands[0]).tile.space != Space::L0C))
    fail_at(op.location, "stPhase applies only to a copy out of an acc tile");
  return work;
}

bool may_overwrite(const Op& op, const Function& function, int index) {
  if ((op.info->tile.in_place >> index & 1) == 0) return false;
  const TileOperands operands = operands_of(op, function);
  return !operands.scalar_first && size_of(function.type_of(operands.destination).element) <=
                                       size_of(function.type_of(operands.sources[index]).element);
}

Rounding rounding_of(const Op& op, const Function& function) {
  constexpr EnumNames<Rounding, 6> kModes{{{"RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", "ODD"}}};
  std::string_view mode = op.attributes.word("rmode");
  if (mode.starts_with("CAST_")) mode.remove_prefix(5);
  if (mode.empty()) return Rounding::NearestEven;
  // The library's own choice (TCvt.hpp), which cuts a float off on its way to an integer.
  if (mode == "NONE")
    return is_float(function.type_of(op.operands[0]).element) &&
                   !is_float(function.type_of(op.operands.back()).element)
               ? Rounding::Truncate
               : Rounding::NearestEven;
  if (const auto rounding = kModes.find(mode)) return *rounding;
  fail_at(op.location, "rmode must be NONE, RINT, ROUND, FLOOR, CEIL, TRUNC or ODD, but is '{}'", mode);
}

bool saturates(const Op& conversion) {
  return conversion.attributes.word("satmode") == "ON" || conversion.attributes.word("sat_mode") == "ON";
}

bool applies_relu(const Op& copy) { return copy.attributes.word("reluPreMode") == "normal_relu"; }

bool uses_library_scratch(const Op& op, const Function& function, Arch arch) {
  const Form form = op.info->tile.form;
  if (arch != Arch::A2A3 || (form != Form::RowBroadcast && form != Form::Convert && form != Form::Extract))
    return false;
  const TileOperands operands = operands_of(op, function);
  if (operands.scratch != kNoValue) return false;
  if (form == Form::RowBroadcast)
    return function.type_of(operands.sources[1]).tile.order == Order::ColumnMajor;
  const Type& result = function.type_of(operands.destination);
  if (form == Form::Extract) return result.tile.space == Space::UB && size_of(result.element) == 1;
  return is_float(function.type_of(operands.sources[0]).element) && !is_float(result.element) &&
         size_of(result.element) <= 2;
}

bool uses_library_flags(const Op& op, const Function& function, Arch arch) {
  if (arch != Arch::A2A3 || op.code() != OpCode::Tile) return false;
  const TileOpInfo& info = op.info->tile;
  const Type& last = function.type_of(op.operands.back());
  switch (info.form) {
    case Form::RowExpand:
    case Form::Gather:
    case Form::Transpose:
    case Form::Concat:
    case Form::Compare: return true;
    case Form::FillPad:
    case Form::Extract: return last.tile.space == Space::UB;
    case Form::RowReduce: return !is_float(last.element) || info.formula == Formula::Mul;
    case Form::Elementwise:
      return !is_float(last.element) && (info.formula == Formula::Div || info.formula == Formula::Recip);
    default: return false;
  }
}

}  // namespace ptolab
