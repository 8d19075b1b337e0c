// What crosses the kernel's edge other than through a view: tile arguments, and pointers as integers.
#include "sim/interpreter/interpreter.h"

namespace ptolab {
namespace {

/// The tensor of parameter n has the address (n + 1) << kAddressBits.
constexpr int kAddressBits = 47;

}  // namespace

void Interpreter::hand_over_tile(const DecodedOp& decoded) {
  // Both halves of a mixed kernel have every argument, but a tile lies in the core of one.
  if (run_.executable.code.size() > 1 && owner_of(decoded.traits.tile.main().tile().space) != core_.kind)
    return;
  const int cores = run_.blocks * (core_.kind == CoreKind::Vector ? run_.executable.vector_cores : 1);
  if (cores > 1 && decoded.work.global_use == GlobalUse::Write)
    fail_at(decoded.op().location, "%{} is a tile of one core, but {} cores would write it; use --blocks 1",
            name_of(decoded.op().operands[0]), cores);
  enqueue(decoded, InstructionKind::Barrier, Pipe::All);
  run_tile_op(decoded, queued_.emplace_back());
  --run_.record.tile_instructions;
  enqueue(decoded, InstructionKind::Barrier, Pipe::All);
}

void Interpreter::cast_pointer(const Op& op) {
  const Value from = op.operands[0];
  const Value to = op.results[0];
  if (type_of(to).kind == TypeKind::Scalar)
    return assign(to, multiply_add(view(from).buffer + 1, int64_t{1} << kAddressBits, view(from).offset),
                  taints_[from]);
  assign(to, 0, taints_[from]);
  if (type_of(from).kind == TypeKind::Pointer) {
    view(to) = view(from);
    return;
  }
  // The nearest tensor, so that an address just before one is found to be out of its bounds.
  const int64_t number = ((registers_[from] >> (kAddressBits - 1)) + 1) / 2;
  const std::vector<KernelParameter>& parameters = run_.executable.kernel.parameters;
  if (number < 1 || number > std::ssize(parameters) || parameters[number - 1].type.kind != TypeKind::Pointer)
    fail_at(op.location,
            "unsupported: %{} is {}, which is no address that pto.ptrtoint has given, so what lies there is "
            "unknown",
            name_of(from), registers_[from]);
  view(to) = {.buffer = static_cast<int32_t>(number - 1),
              .offset = registers_[from] - (number << kAddressBits)};
}

}  // namespace ptolab
