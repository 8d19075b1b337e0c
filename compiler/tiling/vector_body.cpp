#include "compiler/tiling/vector_body.h"

#include <algorithm>
#include <limits>

#include "compiler/tiling/tile_math.h"

namespace ptolab::graphs {

VectorBody::VectorBody(VectorWriter& writer, const FusedKernel& kernel, VectorChoices choices)
    : writer_(writer),
      kernel_(kernel),
      choices_(choices),
      mover_(writer, kernel),
      values_(kernel.values.size()) {
  for (const Extent& length : kernel.domain) axes_.push_back({writer.out.extent(length)});
  axes_[kernel.row()].piece = writer.size.rows;
  axes_[kernel.col()].piece = writer.size.cols;
  for (const FusedValue& value : kernel.values) traits_.push_back(traits_of(value));
}

VectorBody::Traits VectorBody::traits_of(const FusedValue& value) const {
  Traits traits;
  for (size_t d = 0; value.kind == ValueKind::Load && d < axes_.size(); ++d) {
    if (!value.access.moves_along(d)) continue;
    traits.is_swept = traits.is_swept || kernel_.reduced[d];
    traits.is_invariant = traits.is_invariant && axes_[d].count().is(1);
  }
  for (const int operand : value.operands) {
    const Traits& used = traits_[operand];
    traits = {traits.is_swept || used.is_swept, traits.is_invariant && used.is_invariant,
              std::max(traits.level, used.level)};
  }
  if (value.kind == ValueKind::Reduce) return {false, false, traits.level + 1};
  return value.kind == ValueKind::Scan ? Traits{true, false, traits.level} : traits;
}

Index VectorBody::count_of(bool reduced) const {
  Index count = 1;
  for (size_t d = 0; d < axes_.size(); ++d)
    if (kernel_.reduced[d] == reduced) count = count * axes_[d].count();
  return count;
}

void VectorBody::move_to(Index index, bool reduced) {
  const auto steps = [&](size_t d) { return kernel_.reduced[d] == reduced && !axes_[d].count().is(1); };
  size_t outermost = 0;
  while (outermost < axes_.size() && !steps(outermost)) ++outermost;
  for (size_t d = axes_.size(); d-- > outermost;) {
    if (!steps(d)) continue;
    mover_.origin[d] = (d == outermost ? index : index % axes_[d].count()) * axes_[d].piece;
    index = index / axes_[d].count();
    if (d >= kernel_.row())
      (d == kernel_.row() ? writer_.valid.row : writer_.valid.col) = axes_[d].size_at(mover_.origin[d]);
  }
}

void VectorBody::write_kernel() {
  writer_.valid = {axes_[kernel_.row()].size_at(0), axes_[kernel_.col()].size_at(0)};
  writer_.has_whole_rows = kernel_.domain.back() == writer_.size.cols;
  mover_.prepare();
  for (int index = 0; index < std::ssize(values_); ++index)
    if (traits_[index].is_invariant) value(index);

  const Index steps = count_of(true);
  if (steps.constant() || !choices_.expects_one_step) return write_items(!steps.is(1));
  const auto outside = std::tuple(values_, mover_.origin, writer_.valid);
  writer_.out.branch(
      writer_.out.compare(Predicate::Eq, steps, 1), [&] { write_items(false); },
      [&] {
        std::tie(values_, mover_.origin, writer_.valid) = outside;
        writer_.ledger.leave_the_rest_unpriced();
        write_items(true);
      });
}

void VectorBody::write_items(bool sweeps) {
  const Index block = writer_.out.core_number("pto.get_block_idx");
  const Index blocks = writer_.out.core_number("pto.get_block_num");
  const Index items = count_of(false);
  const auto for_items = [&](const Index& from, const Index& to, const Index& step) {
    writer_.repeating(Repeat::EachItem, [&] {
      writer_.out.loop("item", from, to, step, [&](const Index& item) {
        move_to(item, false);
        write_item(sweeps);
      });
    });
  };
  if (kernel_.scatter && !choices_.atomic) return for_items(0, items, 1);
  if (!choices_.contiguous) return for_items(block, items, blocks);
  const Index share = ceil_div(items, blocks);
  for_items(block * share, smaller(block * share + share, items), 1);
}

void VectorBody::write_tile(std::vector<Index> origin) {
  mover_.origin = std::move(origin);
  write_item(false);
}

void VectorBody::write_item(bool sweeps) {
  const auto store = [&](const std::vector<StoredValue>& stores) {
    for (const auto& [index, access] : stores) mover_.store(value(index), access, choices_.atomic);
  };
  if (kernel_.scatter && !choices_.atomic) return scatter_if_owned();
  const auto scan = std::find_if(kernel_.values.begin(), kernel_.values.end(),
                                 [](const FusedValue& value) { return value.kind == ValueKind::Scan; });
  const bool scans = scan != kernel_.values.end();
  if (scans) carry_ = writer_.expanded(writer_.number(scan->element, 0), kPerCol);
  if (!sweeps) return store(kernel_.stores());

  for (int level = 0; level <= std::ranges::max(traits_, {}, &Traits::level).level; ++level) {
    if (level > 0) reduce_by_sweeping(level);
    for (int index = 0; index < std::ssize(values_); ++index)
      if (!traits_[index].is_swept && traits_[index].level == level) value(index);
  }
  std::vector<StoredValue> swept;
  for (const StoredValue& stored : kernel_.stores()) {
    bool is_swept = false;
    for (size_t d = 0; d < axes_.size(); ++d)
      is_swept = is_swept || (kernel_.reduced[d] && stored.access.moves_along(d));
    is_swept ? swept.push_back(stored) : store({stored});
  }
  if (!swept.empty()) sweep([&] { store(swept); }, scans && scan->reverse);
}

void VectorBody::sweep(const std::function<void()>& body, bool backwards) {
  const auto outside = std::tuple(values_, mover_.origin, writer_.valid);
  const Index steps = count_of(true);
  writer_.repeating(Repeat::EachStep, [&] {
    writer_.out.loop("step", 0, steps, 1, [&](const Index& step) {
      move_to(backwards ? steps - 1 - step : step, true);
      body();
    });
  });
  std::tie(values_, mover_.origin, writer_.valid) = outside;
}

SymbolicShape VectorBody::reduced_shape() const {
  return mover_.shape_along(kernel_.reduced[kernel_.col()], !kernel_.reduced[kernel_.col()]);
}

void VectorBody::reduce_by_sweeping(int level) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<std::pair<const FusedValue*, Tile>> totals;
  for (size_t index = 0; index < values_.size(); ++index) {
    const FusedValue& reduction = kernel_.values[index];
    if (reduction.kind != ValueKind::Reduce || traits_[index].level != level) continue;
    const double nothing = reduction.op == MapOp::Add   ? 0
                           : reduction.op == MapOp::Mul ? 1
                           : reduction.op == MapOp::Max ? -kInfinity
                                                        : kInfinity;
    totals.emplace_back(&reduction,
                        writer_.expanded(writer_.number(reduction.element, nothing), reduced_shape()));
    values_[index] = totals.back().second;
  }
  sweep([&] {
    for (const auto& [reduction, total] : totals)
      writer_.op(vector_op_name(reduction->op), {total, compute(*reduction)}, total);
  });
}

void VectorBody::scatter_if_owned() {
  // Through a prime, so that rows whose length is a power of two still go to all cores.
  constexpr int64_t kScrambler = 8191;
  const Index owner =
      mover_.offset_of(kernel_.store) % kScrambler % writer_.out.core_number("pto.get_block_num");
  writer_.out.branch(
      writer_.out.compare(Predicate::Eq, owner, writer_.out.core_number("pto.get_block_idx")), [&] {
        Tile update = value(static_cast<int>(values_.size()) - 1);
        if (kernel_.scatter != MapOp::Copy)
          update =
              apply(writer_, kernel_.scatter.value(), update.element(), {mover_.load(kernel_.store), update});
        mover_.store(update, kernel_.store);
      });
}

Tile VectorBody::value(int index) {
  if (!values_[index]) values_[index] = compute(kernel_.values[index]);
  return values_[index].value();
}

std::optional<Tile> VectorBody::rows_behind(const Access& access) {
  const std::optional<StridedAccess> rows = mover_.rows_behind(access);
  for (int index = 0; rows && index < std::ssize(values_); ++index) {
    const Access& other = kernel_.values[index].access;
    if (other.terms.empty() && *rows == other) return value(index);
  }
  return std::nullopt;
}

Tile VectorBody::compute(const FusedValue& made) {
  std::vector<Tile> operands;
  operands.reserve(made.operands.size());
  for (const int operand : made.operands) operands.push_back(value(operand));
  switch (made.kind) {
    case ValueKind::Load: {
      // What other tiles read again is worth its place in L2.
      bool read_once = true;
      for (size_t d = 0; d < axes_.size(); ++d)
        read_once = read_once && (made.access.moves_along(d) || axes_[d].count().is(1));
      return mover_.load(made.access, choices_.bypasses_l2 && read_once, rows_behind(made.access));
    }
    case ValueKind::Splat: return writer_.literal(made.element, made.value);
    case ValueKind::Size: {
      TaskBuilder& out = writer_.out;
      const bool is_real = is_float(made.element);
      const Operand whole =
          out.cast("arith.index_cast", out.extent(made.size), is_real ? Element::I64 : made.element);
      return {is_real ? out.cast("arith.sitofp", whole, made.element) : whole, {kSingle, made.element}};
    }
    case ValueKind::Map: return apply(writer_, made.op, made.element, operands);
    case ValueKind::Reduce:
      return reduce_tile(writer_, made.op, operands[0],
                         kernel_.reduced[kernel_.col()] ? Side::Cols : Side::Rows, reduced_shape());
    case ValueKind::Scan: return scan_tile(writer_, made, choices_.scan, operands[0], carry_);
    case ValueKind::Sort:
    case ValueKind::Attention:
    case ValueKind::Product: break;
  }
  throw InternalError("a vector core cannot compute a matrix product");
}

}  // namespace ptolab::graphs
