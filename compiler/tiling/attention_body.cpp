#include "compiler/tiling/attention_body.h"

#include "compiler/graph/arrange.h"
#include "compiler/graph/contract.h"
#include "compiler/tiling/attention_steps.h"
#include "compiler/tiling/cube_tiles.h"

namespace ptolab::graphs {
namespace {

/// The two products of a step.
class AttentionCube {
 public:
  explicit AttentionCube(AttentionLoop& loop)
      : loop_(loop),
        out_(loop.out),
        steps_(loop.steps),
        choices_(loop.choices),
        depth_(out_.extent(steps_.depth)),
        width_(out_.extent(loop.kernel.domain.back())),
        padded_depth_(padded_head(steps_.depth)),
        padded_width_(padded_head(loop.kernel.domain.back())) {}

  void write() {
    loop_.connect(CoreKind::Cube);
    const Index queries = out_.extent(loop_.kernel.domain[loop_.kernel.row()]);
    const bool are_whole = queries.constant().value_or(1) % choices_.rows == 0;
    const Operand panel = tile("q_panel", kPanel, {choices_.rows, padded_depth_},
                               are_whole ? choices_.rows : smaller(queries, choices_.rows - 1), depth_);
    loop_.for_each_step([&](const AttentionStep& step) {
      if (!are_whole) out_.op("pto.set_validshape", {panel, step.rows, depth_});
      out_.branch(step.is_first, [&] {
        const size_t row = loop_.kernel.row();
        const WindowSide rows{queries, pitch(steps_.q.strides[row], depth_), step.origin[row], step.rows};
        out_.op("pto.tload",
                {out_.matrix_window(loop_.pointer(steps_.q, step), rows, {depth_, 1, 0, depth_}), panel});
      });
      write_scores(step, panel);
      write_mixing(step);
    });
  }

 private:
  Operand tile(std::string hint, TileType layout, std::array<int64_t, 2> size, const Index& rows,
               const Index& cols) {
    return cube_tile(out_, std::move(hint), layout, layout.space == Space::L0C ? Element::F32 : loop_.element,
                     size, {rows, cols});
  }

  /// A single line has no stride, and takes one that makes it a legal matrix.
  Index pitch(const Extent& stride, const Index& length) {
    return stride == 0 ? length : out_.extent(stride);
  }

  /// The step's keys or values. One load for all its slices pays the memory's latency once.
  Operand load_panel(const AttentionStep& step, bool of_keys) {
    const Index& head = of_keys ? depth_ : width_;
    const WindowSide keys{out_.extent(steps_.keys), pitch(of_keys ? steps_.k_step : steps_.v_step, head),
                          step.key, step.keys};
    const WindowSide along{head, 1, 0, head};
    const Operand start = loop_.pointer(of_keys ? steps_.k : steps_.v, step);
    const Operand panel =
        of_keys ? tile("k_panel", kTransposedPanel, {padded_depth_, choices_.keys}, head, step.keys)
                : tile("v_panel", kPanel, {choices_.keys, padded_width_}, step.keys, head);
    NamedAttributes attributes;
    if (choices_.bypasses_l2 && out_.is_never_written((of_keys ? steps_.k : steps_.v).buffer))
      attributes.push_back({kBypassAttribute});
    loop_.if_it_has_keys(step, [&] {
      out_.op(
          "pto.tload",
          {of_keys ? out_.matrix_window(start, along, keys, true) : out_.matrix_window(start, keys, along),
           panel},
          attributes);
    });
    return panel;
  }

  void for_each_slice(const AttentionStep& step,
                      const std::function<void(const Index&, const Index&)>& body) {
    out_.loop("key", 0, step.keys, choices_.slice,
              [&](const Index& first) { body(first, TiledAxis{step.keys, choices_.slice}.size_at(first)); });
  }

  void write_scores(const AttentionStep& step, const Operand& queries) {
    const Operand keys = load_panel(step, true);
    const Operand left = tile("q", kLeft, {choices_.rows, padded_depth_}, step.rows, depth_);
    out_.op("pto.textract", {queries, 0, 0, left});
    loop_.with_slot(CoreKind::Cube, kScoreSlots, [&](const Operand& slot) {
      for_each_slice(step, [&](const Index& first, const Index& count) {
        const Operand right = tile("k", kRight, {padded_depth_, choices_.slice}, depth_, count);
        const Operand scores = tile("scores", kSum, {choices_.rows, choices_.slice}, step.rows, count);
        out_.op("pto.textract", {keys, 0, first, right});
        out_.op("pto.tmatmul", {left, right, scores});
        out_.op("pto.tstore", {scores, out_.window(slot, {0, first}, {step.rows, count})},
                {{kApartAttribute}});
      });
    });
  }

  void write_mixing(const AttentionStep& step) {
    const Operand values = load_panel(step, false);
    const Operand weights = tile("p_panel", kPanel, {choices_.rows, choices_.keys}, step.rows, step.keys);
    loop_.with_slot(CoreKind::Cube, kWeightSlots, [&](const Operand& slot) {
      loop_.if_it_has_keys(
          step, [&] { out_.op("pto.tload", {out_.window(slot, {0, 0}, {step.rows, step.keys}), weights}); });
    });
    const Operand mixed = tile("mixed", kSum, {choices_.rows, padded_width_}, step.rows, width_);
    for_each_slice(step, [&](const Index& first, const Index& count) {
      const Operand left = tile("p", kLeft, {choices_.rows, choices_.slice}, step.rows, count);
      const Operand right = tile("v", kRight, {choices_.slice, padded_width_}, count, width_);
      out_.op("pto.textract", {values, first, 0, right});
      out_.op("pto.textract", {weights, 0, first, left});
      const auto start = [&] { out_.op("pto.tmatmul", {left, right, mixed}); };
      if (first.is(0)) return start();
      out_.branch(out_.compare(Predicate::Eq, first, 0), start,
                  [&] { out_.op("pto.tmatmul.acc", {mixed, left, right, mixed}); });
    });
    loop_.with_slot(CoreKind::Cube, kMixedSlots, [&](const Operand& slot) {
      loop_.if_it_has_keys(step, [&] {
        out_.op("pto.tstore", {mixed, out_.window(slot, {0, 0}, {step.rows, width_})}, {{kApartAttribute}});
      });
    });
  }

  AttentionLoop& loop_;
  TaskBuilder& out_;
  const AttentionSteps& steps_;
  const AttentionChoices& choices_;
  Index depth_, width_;
  int64_t padded_depth_, padded_width_;
};

}  // namespace

int64_t padded_head(const Extent& size) {
  constexpr int64_t kBoxSide = 16;
  return round_up(size.evaluate({}), kBoxSide);
}

std::vector<GraphParameter> attention_scratch(const FusedKernel& kernel, Element operands,
                                              const AttentionChoices& choices) {
  const auto scratch = [](Element element, const Extent& length) {
    return tensor_parameter("scratch", {element, {length}}, ParameterRole::Workspace);
  };
  const int64_t rows = choices.cores * choices.slots * choices.rows;
  std::vector buffers{scratch(score_element(kernel, operands), rows * choices.keys),
                      scratch(operands, rows * choices.keys),
                      scratch(Element::F32, rows * padded_head(kernel.domain.back()))};
  if (choices.split == 1) return buffers;
  const Extent queries = product_of(std::span(kernel.domain).first(kernel.col())) * choices.split;
  buffers.insert(buffers.end(),
                 {scratch(Element::F32, queries * kernel.domain.back()), scratch(Element::F32, queries * 2)});
  return buffers;
}

void write_attention(TaskBuilder& out, const FusedKernel& kernel, const AttentionChoices& choices,
                     int first_scratch) {
  out.vector_cores = choices.vector_cores;
  AttentionLoop loop(out, kernel, choices, first_scratch);
  out.section(CoreKind::Cube, [&] { AttentionCube(loop).write(); });
  out.section(CoreKind::Vector, [&] { write_softmax_cores(loop); });
}

FusedKernel merging_kernel(const FusedKernel& kernel, int64_t parts, int first_scratch) {
  FusedKernel merge{.operators = kernel.operators,
                    .domain = kernel.domain,
                    .reduced = kernel.reduced,
                    .store = kernel.store};
  const Extents rows(kernel.domain.begin(), kernel.domain.end() - 1);
  StridedAccess sums{first_scratch + kPartSums, 0, dense_strides(kernel.domain)};
  StridedAccess largest{first_scratch + kPartStatistics, 0, dense_strides(rows)};
  merge.domain.emplace_back(parts);
  merge.reduced.push_back(true);
  merge.store.strides.emplace_back(0);
  sums.strides.push_back(product_of(kernel.domain));
  largest.strides.insert(largest.strides.end(), {0, product_of(rows)});
  StridedAccess totals = largest;
  totals.offset = product_of(rows) * parts;

  const auto add = [&](FusedValue value) {
    merge.values.push_back(std::move(value));
    return static_cast<int>(merge.values.size()) - 1;
  };
  const auto load = [&](const StridedAccess& access) {
    return add({.kind = ValueKind::Load, .access = access});
  };
  const auto map = [&](MapOp op, std::vector<int> operands) {
    return add({ValueKind::Map, Element::F32, op, std::move(operands)});
  };
  const auto over_parts = [&](MapOp op, int operand) {
    return add({ValueKind::Reduce, Element::F32, op, {operand}});
  };
  const auto number = [&](double value) { return add({.value = as_word(round_to(Element::F32, value))}); };
  // The first load decides what a tile's columns are.
  const int part = load(sums);
  const int own = load(largest);
  const int weight = map(MapOp::Exp, {map(MapOp::Sub, {own, over_parts(MapOp::Max, own)})});
  int total = over_parts(MapOp::Add, map(MapOp::Mul, {weight, load(totals)}));
  const AttentionSteps& steps = kernel.attention.value();
  if (steps.form.zeroes_empty_rows)
    total = map(MapOp::Max, {total, number(kLeastTotal)});
  else if (!steps.keys.constant())
    total = map(MapOp::IfEqual,
                {add({.kind = ValueKind::Size, .size = steps.keys}), number(0), number(kLeastTotal), total});
  const int result = map(MapOp::Div, {over_parts(MapOp::Add, map(MapOp::Mul, {weight, part})), total});
  if (kernel.values.back().element != Element::F32)
    add({ValueKind::Map, kernel.values.back().element, MapOp::Cast, {result}});
  std::vector<size_t> kept;
  for (size_t d = 0; d < merge.domain.size(); ++d)
    if (merge.domain[d] != 1) kept.push_back(d);
  keep_dimensions(merge, kept);
  arrange_dimensions(merge);
  return merge;
}

}  // namespace ptolab::graphs
