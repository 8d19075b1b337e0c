#include "compiler/ir/tile_op.h"

#include <algorithm>

#include "compiler/ir/fifo.h"
#include "compiler/ir/ops/transfer_limits.h"

#include "compiler/ir/ops/rules.h"

namespace ptolab {
namespace {

TypeKind kind_of(OperandRole role) {
  return role >= OperandRole::Scalar   ? TypeKind::Scalar
         : role == OperandRole::Window ? TypeKind::Window
                                       : TypeKind::Tile;
}

/// The value given for operand `index` of the definition. In `ins`, only the order within each kind counts.
Value value_for(const Op& op, const Function& function, size_t outs, size_t index) {
  const std::vector<OperandDef>& wanted = op.info->operands;
  const TypeKind kind = kind_of(wanted[index].role);
  if (wanted[index].repeats_first) return value_for(op, function, outs, 0);
  if (const size_t from_end = wanted.size() - op.info->unwritten() - index; from_end <= outs) {
    const Value value = op.operands[op.operands.size() - from_end];
    return function.type_of(value).kind == kind ? value : kNoValue;
  }
  auto earlier = std::ranges::count(std::span(wanted).first(index), kind,
                                    [](const OperandDef& other) { return kind_of(other.role); });
  for (const Value value : std::span(op.operands).first(op.operands.size() - outs))
    if (function.type_of(value).kind == kind && earlier-- == 0) return value;
  return kNoValue;
}

[[noreturn]] void refuse_inputs(const TileOp& op) {
  const OpDef& def = *op.def;
  const auto ins = std::span(op.op->operands).first(op.op->operands.size() - def.outs());
  const auto given = [&](TypeKind kind) {
    return std::ranges::count(ins, kind, [&](Value value) { return op.function->type_of(value).kind; });
  };
  const auto tiles = given(TypeKind::Tile);
  const auto scalars = given(TypeKind::Scalar);
  op.refuse(
      "takes {} tile(s){} and {} scalar(s) in ins(...), but has {} tile(s), {} scalar(s) and {} other "
      "value(s)",
      def.source_count(), def.count(OperandRole::Scratch) > 0 ? " plus an optional scratch tile" : "",
      def.count(OperandRole::Scalar) + def.count(OperandRole::Offset), tiles, scalars,
      std::ssize(ins) - tiles - scalars - (def.global_use == GlobalUse::Read ? 1 : 0));
}

}  // namespace

TileOp::TileOp(const Op& tile_op, const Function& owner, Arch target)
    : op(&tile_op), def(tile_op.info), function(&owner), arch(target) {
  const size_t outs = def->outs();
  if (op->operands.size() < outs) refuse("takes {} value(s) in outs(...)", outs);
  operands.reserve(def->operands.size());
  for (int role = 0; role < kRoles; ++role) {
    for (size_t i = 0; i < def->operands.size(); ++i) {
      const OperandDef& wanted = def->operands[i];
      if (static_cast<int>(wanted.role) != role) continue;
      const uint32_t rows = wanted.role <= OperandRole::Window ? 1U << 2 * operands.size() : 0;
      if (const Value value = value_for(tile_op, owner, outs, i); value != kNoValue)
        operands.push_back(
            {&wanted, value, &owner.type_of(value), {{.valid_sides = rows}, {.valid_sides = 2 * rows}}});
      else if (wanted.role == OperandRole::Window)
        refuse("needs a partition_tensor_view in {}(...)",
               def->global_use == GlobalUse::Read ? "ins" : "outs");
      else if (wanted.role == OperandRole::Destination)
        refuse("needs a tile in outs(...)");
      else if (wanted.role != OperandRole::Scratch)
        refuse_inputs(*this);
    }
    starts_[role + 1] = static_cast<uint8_t>(operands.size());
  }
  if (operands.size() != op->operands.size() + def->unwritten()) refuse_inputs(*this);
  scalar_first = !sources().empty() && owner.type_of(op->operands[0]).kind == TypeKind::Scalar;
  if (scalar_first && !def->scalar_may_lead) refuse("takes its tile before its scalar");
  if (def->touch != nullptr) def->touch(*this);
}

size_t TileOp::index_of(std::string_view name) const {
  for (size_t i = 0; i < operands.size(); ++i)
    if (operands[i].def->name == name) return i;
  throw InternalError(fmt::format("{} has no operand {}", def->name, name));
}

bool TileOp::may_overwrite(int index) const {
  return index < std::ssize(sources()) && sources()[index].def->in_place == InPlace::Allowed &&
         !scalar_first && size_of(main().element()) <= size_of(sources()[index].element());
}

bool TileOp::window_flipped() const {
  if (window() == nullptr) return false;
  const std::vector<int64_t>& sides = window()->type->shape;
  const TileType& tile = main().tile();
  return std::ranges::count(sides, 1) + 1 == std::ssize(sides) && tile.rows != tile.cols &&
         (sides.back() == 1 ? tile.rows : tile.cols) == 1;
}

bool TileOp::uses_library_scratch() const {
  return scratch() == nullptr && back_end().hidden_scratch != nullptr && back_end().hidden_scratch(*this);
}

LibraryFlags TileOp::library_flags() const {
  return back_end().flags == nullptr ? LibraryFlags::None : back_end().flags(*this);
}

ScratchUse TileOp::scratch_use(const TileRef& source, const TileRef& destination) const {
  return back_end().scratch == nullptr ? ScratchUse{} : back_end().scratch(*this, source, destination);
}

std::optional<std::string> TileOp::scratch_shortage(ScratchUse use, const TileRef& room) const {
  const int64_t row_bytes = int64_t{room.cols} * size_of(room.element);
  if (use.rows == 0 ? use.bytes <= room.region().run : use.rows <= room.rows && use.bytes <= row_bytes)
    return std::nullopt;
  return breach_message(def->name, arch, {use.source, "give it a scratch tile of that size"},
                        fmt::format("overwrites {}{} bytes of scratch, but %{} has {} row(s) of {} bytes",
                                    use.rows > 0 ? fmt::format("{} row(s) of ", use.rows) : "", use.bytes,
                                    name_of(*scratch()), room.rows, row_bytes));
}

Pipe pipe_of(const Op& op, const Function& function, Arch arch) {
  if (op.code() == OpCode::Tile) return TileOp(op, function, arch).variant()->pipe;
  if (op.code() == OpCode::Push || op.code() == OpCode::Claim)
    return op.info->name.ends_with("aic") ? Pipe::MTE3 : Pipe::FIX;
  if (op.code() != OpCode::Pop && op.code() != OpCode::Free) return Pipe::S;
  const Value entry = entry_of(op);
  if (arch == Arch::A2A3 || (entry != kNoValue && function.type_of(entry).kind == TypeKind::View))
    return Pipe::MTE2;
  // On A5 the data is already in place, and the library waits and signals on the consuming pipe.
  return op.info->name.ends_with("aic") ? Pipe::V : Pipe::MTE1;
}

Work work_of(const OpDef& def) {
  return {.cost_class = def.cost,
          .arithmetic = def.arithmetic,
          .global_use = def.global_use,
          .source_count = static_cast<uint8_t>(std::min<size_t>(def.source_count(), Work().sources.size())),
          .steps = def.steps};
}

Work work_of(const Op& op) {
  const Attributes& attributes = op.attributes;
  Work work = work_of(*op.info);
  const std::string_view phase =
      attributes.word(work.cost_class == CostClass::Matmul ? "accPhase" : "stPhase");
  work.unit_flag = phase == "final"     ? UnitFlag::Final
                   : phase == "partial" ? UnitFlag::Partial
                                        : UnitFlag::Off;
  work.l2_bypass = attributes.flag(kBypassAttribute) || attributes.word("cache_policy") == "l2_bypass" ||
                   op.info->form == kCacheOffsetForm;
  if (attributes.word("atomicType") == "atomic_add") work.global_use = GlobalUse::AtomicAdd;
  return work;
}

}  // namespace ptolab
