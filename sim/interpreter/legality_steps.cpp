// Holds each executed call to the rules of its op.
#include "sim/interpreter/interpreter.h"

namespace ptolab {
namespace {

/// Of all that a rule may read.
class Fingerprint {
 public:
  void add(int64_t number) {
    bits_ = (std::rotl(bits_, 29) ^ static_cast<uint64_t>(number)) * 0x9E3779B97F4A7C15;
  }
  void add(int32_t high, int32_t low) { add(int64_t{high} << 32 | static_cast<uint32_t>(low)); }
  void add(const HeldTile& tile) {
    add(tile.valid.address);
    add(tile.valid.row, tile.valid.col);
    add(tile.valid.rows, tile.valid.cols);
    add(tile.storage.rows, tile.storage.cols);
  }
  void add(const GlobalRef& window, std::span<const GlobalRef::Dimension> sides) {
    add(window.buffer, static_cast<int32_t>(window.offset % RunningCall::kGlobalPeriod));
    for (const auto& [size, stride] : sides) {
      add(size);
      add(stride);
    }
  }
  uint64_t bits() const { return bits_; }

 private:
  uint64_t bits_ = 1;
};

}  // namespace

bool Interpreter::follow_pitches(const DecodedOp& decoded, const ExecutedOp& executed) {
  const TileOp& op = decoded.traits.tile;
  const int64_t before = pitches_.digest();
  const auto breach = pitches_.follow(op, executed, handle(op.operands[0].value).valid.rows);
  if (breach) fault(FaultKind::Illegal, decoded, taint_of_operands(decoded.op()), [&] { return *breach; });
  return !breach && pitches_.digest() == before;
}

void Interpreter::judge(const DecodedOp& decoded, const ExecutedOp& executed) {
  const TileOp& op = decoded.traits.tile;
  RunningCall call(op, decoded.traits.window);
  Fingerprint fingerprint;
  fingerprint.add(decoded.index);
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const TileOperand& operand = op.operands[i];
    if (operand.type->kind == TypeKind::Tile)
      fingerprint.add(*(call.tiles[i] = &handle(operand.value)));
    else if (&operand == op.window())
      fingerprint.add(
          *(call.window = &window(operand.value).global),
          std::span(*(call.sides = &window(operand.value).sides)).last(operand.type->shape.size()));
    else if (operand.type->is_integer())
      fingerprint.add(call.integers[i] = registers_[operand.value]);
  }
  // Loops repeat a few calls many times.
  const auto entry_of = [&](const Fingerprint& key) -> uint64_t& {
    return run_.legal_calls[key.bits() >> (64 - RunState::kLegalCallBits)];
  };
  if (decoded.pipe == Pipe::M || decoded.pipe == Pipe::MTE1 || decoded.pipe == Pipe::FIX) {
    Fingerprint in_context = fingerprint;
    in_context.add(pitches_.digest());
    if (entry_of(in_context) != in_context.bits() && follow_pitches(decoded, executed))
      entry_of(in_context) = in_context.bits();
  }
  uint64_t& known = entry_of(fingerprint);
  if (known == fingerprint.bits()) return;
  // The slots of FIFOs come after the parameters.
  const std::vector<bool>& written = run_.executable.written;
  call.window_is_written =
      call.window != nullptr && (call.window->buffer >= std::ssize(written) || written[call.window->buffer]);
  judge_values(call);
  if (call.breach)
    return fault(FaultKind::Illegal, decoded, taint_of_operands(decoded.op()), [&] { return *call.breach; });
  if (call.warning)
    run_.record.warnings.add(FaultKind::Illegal, &decoded.site, nullptr, false,
                             [&] { return *call.warning; });
  known = fingerprint.bits();
}

}  // namespace ptolab
