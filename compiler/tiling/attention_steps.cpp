#include "compiler/tiling/attention_steps.h"

namespace ptolab::graphs {

AttentionLoop::AttentionLoop(TaskBuilder& builder, const FusedKernel& fused, const AttentionChoices& chosen,
                             int first_scratch)
    : out(builder),
      kernel(fused),
      steps(fused.attention.value()),
      choices(chosen),
      element(out.element_of(steps.q.buffer)),
      first_scratch_(first_scratch),
      queries_{out.extent(kernel.domain[kernel.row()]), choices.rows},
      block_(out.core_number("pto.get_block_idx")),
      // Only so many blocks have slots. Any further ones rest.
      blocks_(smaller(out.core_number("pto.get_block_num"), choices.cores)) {
  for (size_t d = 0; d < kernel.row(); ++d) batches_ = batches_ * out.extent(kernel.domain[d]);
}

/// Under a causal mask items get shorter, so every other round is dealt backwards.
Index AttentionLoop::item_of(const Index& round) {
  const Index place = steps.form.diagonal
                          ? out.select(out.compare(Predicate::Eq, round % 2, 0), block_, blocks_ - 1 - block_)
                          : block_;
  return round * blocks_ + place;
}

AttentionLoop::Item AttentionLoop::locate(const Index& item) {
  const Index tiles = queries_.count(), whole = item / choices.split;
  const bool is_causal = steps.form.diagonal.has_value();
  // Neighbours share their keys, unless the longest items must go first.
  Index batch = is_causal ? whole % batches_ : whole / tiles;
  const Index row = (is_causal ? tiles - 1 - whole / batches_ : whole % tiles) * choices.rows;
  AttentionStep first{std::vector<Index>(kernel.domain.size()), queries_.size_at(row), item % choices.split};
  first.origin[kernel.row()] = row;
  for (size_t d = kernel.row(); d-- > 0;) {
    const Index length = out.extent(kernel.domain[d]);
    first.origin[d] = d == 0 ? batch : batch % length;
    batch = batch / length;
  }
  Index end = out.extent(steps.keys);
  if (steps.form.diagonal) end = smaller(end, row + first.rows + out.extent(*steps.form.diagonal));
  if (choices.split > 1) {
    const Index share = ceil_div(ceil_div(end, choices.slice), choices.split) * choices.slice;
    first.key = smaller(first.part * share, end);
    end = smaller(first.key + share, end);
  }
  return {first, end, larger(ceil_div(end - first.key, choices.keys), 1)};
}

void AttentionLoop::for_each_step(const std::function<void(const AttentionStep&)>& body) {
  const Index items = batches_ * queries_.count() * choices.split;
  const Index whole_rounds = items / blocks_;
  const Index own =
      out.select(out.compare(Predicate::Slt, item_of(whole_rounds), items), whole_rounds + 1, whole_rounds);
  const Index rounds = out.select(out.compare(Predicate::Slt, block_, blocks_), own, 0);
  const auto add_steps = [&](const Index& round, const Operands& sum) {
    return Operands{sum[0] + locate(item_of(round)).count};
  };
  const Index trips = steps.form.diagonal || choices.split > 1
                          ? out.loop("round", 0, rounds, 1, {0}, add_steps)[0]
                          : rounds * larger(ceil_div(out.extent(steps.keys), choices.keys), 1);
  out.loop("trip", 0, trips, 1, {0, 0}, [&](const Index&, const Operands& carried) {
    const Index &round = carried[0], &done = carried[1];
    const Item item = locate(item_of(round));
    AttentionStep step = item.first;
    step.key = step.key + done * choices.keys;
    step.keys = item.first.key.is(0) ? TiledAxis{item.end, choices.keys}.size_at(step.key)
                                     : smaller(item.end - step.key, choices.keys);
    step.is_first = out.compare(Predicate::Eq, done, 0);
    step.is_last = out.compare(Predicate::Eq, done + 1, item.count);
    body(step);
    return Operands{out.select(step.is_last, round + 1, round), out.select(step.is_last, 0, done + 1)};
  });
}

void AttentionLoop::if_it_has_keys(const AttentionStep& step, const Builder::Body& body) {
  if (choices.split == 1 && steps.keys.constant() > 0) return body();
  out.branch(out.compare(Predicate::Sgt, step.keys, 0), body);
}

Operand AttentionLoop::pointer(const StridedAccess& access, const AttentionStep& step, bool writes) {
  return out.pointer(access.buffer, writes, out.batch_offset(access, step.origin));
}

Type AttentionLoop::slot_type(CoreKind core, AttentionScratch fifo) const {
  return {TypeKind::View,
          out.element_of(first_scratch_ + fifo),
          {},
          {choices.rows / (core == CoreKind::Cube ? 1 : choices.vector_cores),
           fifo == kMixedSlots ? padded_head(kernel.domain.back()) : choices.keys}};
}

void AttentionLoop::connect(CoreKind core) {
  for (const AttentionScratch fifo : {kScoreSlots, kWeightSlots, kMixedSlots}) {
    const Type type = slot_type(core, fifo);
    const int64_t slot = choices.rows * type.shape[1];
    const Operand start = scratch(fifo, smaller(block_, choices.cores - 1) * (slot * choices.slots));
    const Operand first = out.define("slots", type, "pto.make_tensor_view",
                                     {start, type.shape[0], type.shape[1], type.shape[1], 1});
    out.op(core == CoreKind::Cube ? "pto.aic_initialize_pipe" : "pto.aiv_initialize_pipe",
           {first, Operand::absent(), Operand::absent()},
           {{"id", std::to_string(fifo)},
            {"dir_mask", fifo == kWeightSlots ? "2" : "1"},
            {"slot_size", std::to_string(slot * size_of(type.element))},
            {"slot_num", std::to_string(choices.slots)}});
  }
}

void AttentionLoop::with_slot(CoreKind core, AttentionScratch fifo,
                              const std::function<void(const Operand&)>& body) {
  const std::string_view other = core == CoreKind::Cube ? "aiv" : "aic";
  const bool sends = (core == CoreKind::Cube) != (fifo == kWeightSlots);
  const NamedAttributes attributes{{"id", std::to_string(fifo)}, {"split", "1"}};
  const Operand slot =
      out.define("slot", slot_type(core, fifo),
                 fmt::format("pto.{}_{}", sends ? "talloc_to" : "tpop_from", other), {}, attributes);
  body(slot);
  out.op(fmt::format("pto.{}_{}", sends ? "tpush_to" : "tfree_from", other), {slot}, attributes);
}

}  // namespace ptolab::graphs
