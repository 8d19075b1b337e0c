#include "models/detailed/vector_sequence.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace ptolab {

Rows Rows::of(const TileRef& tile) {
  if (tile.empty()) return {};
  const int size = size_of(tile.element);
  return {tile.address_of(0, 0), int64_t{tile.leading} * size, size};
}

Rows Rows::from_column(int64_t column) const {
  return {address + column * element_bytes, pitch, element_bytes, one_block};
}

int64_t VectorSequence::lanes(int element_bytes) const {
  return std::max<int64_t>(
      1, chip_.vector.block_bytes * chip_.vector.repeat_blocks / std::max(element_bytes, 1));
}

void VectorSequence::emit(const VectorInstruction& instruction, int64_t times) {
  if (times <= 0 || instruction.repeats <= 0) return;
  const Cost cost = instruction_cost(chip_, instruction);
  const double weight = weight_ * static_cast<double>(times);
  total_.busy += weight * cost.busy;
  total_.peak += weight * cost.peak;
  total_.conflicts += weight * cost.conflicts;
  total_.issues += weight;
  total_.latency = chip_.vector_in_order ? std::max(total_.latency, cost.latency) : cost.latency;
}

int64_t VectorSequence::elementwise(VectorOp op, int64_t rows, int64_t cols, const Rows& d, const Rows& a,
                                    const Rows& b, Walk walk) {
  if (rows <= 0 || cols <= 0) return 0;
  if (chip_.vector_in_order) walk = Walk::Fewest;
  const VectorParameters& vector = chip_.vector;
  const int widest = std::max({d.element_bytes, a.element_bytes, b.element_bytes});
  const int64_t width = lanes(widest);
  bool contiguous = true;
  bool strides_fit = true;
  for (const Rows* operand : {&d, &a, &b}) {
    if (operand->element_bytes == 0) continue;
    contiguous &= rows == 1 || (!operand->one_block && operand->pitch == cols * operand->element_bytes);
    strides_fit &= operand->pitch <= vector.max_repeats * vector.block_bytes;
  }
  if (contiguous && walk == Walk::Fewest) {
    cols *= rows;
    rows = 1;
  }

  // The library chooses between rows and strips only if one instruction can go down a whole strip.
  const bool chooses = walk == Walk::Fewest || walk == Walk::Shorter;
  if (walk == Walk::RowsThenTail || (chooses && rows > vector.max_repeats && !chip_.vector_in_order)) {
    const int64_t whole = cols / width * width;
    const int64_t by_rows = elementwise(op, rows, whole, d, a, b, Walk::EachRow);
    return by_rows + elementwise(op, rows, cols - whole, d, a, b, Walk::Strips);
  }

  // Repeats run either along a row, with an instruction per row, or down a strip of columns.
  const int64_t strips = ceil_div(cols, width);
  const bool downwards = strides_fit && (chooses ? strips < rows : walk == Walk::Strips);
  const auto blocks_of = [&](const Rows& operand) -> VectorOperand {
    const int64_t blocks = ceil_div(std::min(cols, width) * operand.element_bytes, vector.block_bytes);
    const int64_t along = operand.one_block ? 0 : blocks;
    return {operand.address, operand.one_block ? 0 : 1,
            downwards ? operand.pitch / vector.block_bytes : along, blocks};
  };
  VectorInstruction instruction{op, widest, strips, blocks_of(d), {blocks_of(a), blocks_of(b)}};
  if (!downwards) {
    emit(instruction, rows);
    return rows;
  }
  instruction.repeats = vector.max_repeats;
  emit(instruction, strips * (rows / vector.max_repeats));
  instruction.repeats = rows % vector.max_repeats;
  emit(instruction, strips);
  return strips * ceil_div(rows, vector.max_repeats);
}

void VectorSequence::barrier() {
  // An in-order unit keeps the steps of one tile op in registers, and overlaps those of different rows.
  if (chip_.vector_in_order) return;
  total_.busy += weight_ * total_.latency;
  total_.issues += weight_;
  total_.latency = 0;
}

void VectorSequence::scalar_work(double cycles) {
  barrier();
  total_.busy += weight_ * cycles;
}

Cost VectorSequence::finish() const {
  Cost cost = total_;
  cost.issues = std::max(cost.issues, 1.0);
  if (!chip_.vector_in_order) return cost;
  // There a tile op is one vector function, which drains before the next starts.
  cost.busy += cost.latency;
  cost.latency = 0;
  cost.issues = 1;
  return cost;
}

}  // namespace ptolab
