#include "hw/workload/graph_needs.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/driver/graph_source.h"
#include "hw/device/graph_arguments.h"
#include "sim/memory/global_memory.h"

namespace ptolab {
namespace {

using graphs::Access;
using graphs::FusedKernel;
using graphs::FusedValue;
using graphs::MapOp;
using graphs::StridedAccess;
using graphs::ValueKind;

// Beyond each of these the count of elements stays below the truth, so the bound is still one.
constexpr size_t kMostPartsOfABuffer = 256;
constexpr int kMostStepsToTellApart = 1000;
constexpr size_t kMostIndices = 1 << 20;

/// `stride` times any whole number from `least` to `most`.
struct Multiples {
  double stride = 0, least = 0, most = 0;
};

/// The elements of a buffer that one access touches.
struct Part {
  double elements = 0;
  bool is_indexed = false;  ///< Then it may lie anywhere.
  double offset = 0;
  std::vector<Multiples> axes;
};
using PartsByBuffer = std::map<int, std::vector<Part>>;

/// Whether one of each of `terms` can add up to `target`. Yes, if it takes too long to tell.
bool can_add_up(std::span<const Multiples> terms, double target, int& steps_left) {
  if (terms.empty()) return target == 0;
  double rest_least = 0, rest_most = 0;
  for (const auto& [stride, least, most] : terms.subspan(1)) {
    rest_least += stride * least;
    rest_most += stride * most;
  }
  const auto& [stride, least, most] = terms[0];
  const double last = std::min(most, std::floor((target - rest_least) / stride));
  for (double times = std::max(least, std::ceil((target - rest_most) / stride)); times <= last; ++times)
    if (--steps_left < 0 || can_add_up(terms.subspan(1), target - times * stride, steps_left)) return true;
  return false;
}

bool may_meet(const Part& a, const Part& b) {
  if (a.is_indexed || b.is_indexed) return true;
  std::vector<Multiples> terms = a.axes;
  for (const auto& [stride, least, most] : b.axes) {
    auto same = std::ranges::find(terms, stride, &Multiples::stride);
    if (same == terms.end()) same = terms.insert(same, {stride});
    same->least -= most;
    same->most -= least;
  }
  std::ranges::sort(terms, std::greater(), &Multiples::stride);
  int steps_left = kMostStepsToTellApart;
  return can_add_up(terms, b.offset - a.offset, steps_left);
}

/// Of parts that overlap, only the larger counts.
double distinct_elements(std::vector<Part> parts) {
  std::ranges::stable_sort(parts, std::greater(), &Part::elements);
  std::vector<Part> apart;
  double elements = 0;
  for (Part& part : parts) {
    if (apart.size() == kMostPartsOfABuffer) break;
    if (std::ranges::any_of(apart, [&](const Part& other) { return may_meet(part, other); })) continue;
    elements += part.elements;
    apart.push_back(std::move(part));
  }
  return elements;
}

class Reckoner {
 public:
  Reckoner(const Build& build, const Chip& chip, const Arguments& arguments)
      : dispatch_(build.lowered->dispatch),
        chip_(chip),
        sizes_(dimensions_of(build.graph.parameters, arguments)),
        contents_(known_contents(arguments)),
        memory_(signature(), contents_, INT64_MAX) {}

  GraphNeeds run() {
    GraphNeeds needs;
    std::vector<PartsByBuffer> reads;
    std::vector<int> readers(dispatch_.buffers.size());
    for (const FusedKernel& kernel : dispatch_.kernels)
      for (const auto& [buffer, parts] : reads.emplace_back(reads_of(kernel))) ++readers[buffer];

    PartsByBuffer from_outside;
    std::map<int, double> stored_in_place;
    for (size_t i = 0; i < reads.size(); ++i) {
      const FusedKernel& kernel = dispatch_.kernels[i];
      Needs& own = needs.kernels.emplace_back(arithmetic_of(kernel));
      for (const auto& [value, access] : kernel.stores()) {
        const double bytes = bytes_of(access.buffer, {part_of(access, kernel.domain)});
        own.written_bytes += bytes;
        if (!dispatch_.buffers[access.buffer].continues) continue;
        // What is stored into a kept buffer need not be read from it.
        needs.whole.written_bytes += bytes;
        stored_in_place[access.buffer] += bytes;
      }
      for (const auto& [buffer, parts] : reads[i]) {
        const double bytes = bytes_of(buffer, parts);
        own.read_bytes += bytes;
        if (!is_from_outside(buffer) || readers[buffer] > 1) own.shared_bytes += bytes;
        if (is_from_outside(buffer)) std::ranges::copy(parts, std::back_inserter(from_outside[buffer]));
      }
      needs.whole.cube_cycles += own.cube_cycles;
      needs.whole.vector_cycles += own.vector_cycles;
    }
    for (const auto& [buffer, parts] : from_outside)
      needs.whole.read_bytes += std::max(bytes_of(buffer, parts) - stored_in_place[buffer], 0.0);
    for (const GraphParameter& buffer : dispatch_.buffers)
      if (buffer.role == ParameterRole::Output && !buffer.continues)
        needs.whole.written_bytes += static_cast<double>(stated_bytes(buffer, sizes_));
    return needs;
  }

 private:
  bool is_from_outside(int buffer) const {
    const ParameterRole role = dispatch_.buffers[buffer].role;
    return role == ParameterRole::Input || role == ParameterRole::Constant ||
           dispatch_.buffers[buffer].continues;
  }

  /// What the graph computes reads as zeros here, so such indices count as all the same.
  Arguments known_contents(const Arguments& arguments) const {
    Arguments contents(dispatch_.buffers.size());
    for (size_t i = 0; i < contents.size(); ++i)
      if (dispatch_.buffers[i].role == ParameterRole::Input) contents[i] = arguments.at(i);
    for (const FusedKernel& kernel : dispatch_.kernels)
      for_each_access(kernel, [&](const StridedAccess& access) {
        const GraphParameter& buffer = dispatch_.buffers[access.buffer];
        if (buffer.contents && !is_float(buffer.type.element) && kernel.is_indexed() &&
            !contents[access.buffer].tensor)
          contents[access.buffer].tensor =
              std::make_shared<Tensor>(Tensor{buffer.type.element, {}, *buffer.contents});
      });
    return contents;
  }

  Kernel signature() const {
    Kernel kernel;
    for (const GraphParameter& buffer : dispatch_.buffers)
      kernel.parameters.emplace_back().type = buffer.type;
    return kernel;
  }

  double real(const Extent& extent) const { return static_cast<double>(extent.evaluate(sizes_)); }

  double bytes_of(int buffer, std::vector<Part> parts) const {
    const GraphParameter& tensor = dispatch_.buffers[buffer];
    return std::min(distinct_elements(std::move(parts)) * size_of(tensor.type.element),
                    static_cast<double>(stated_bytes(tensor, sizes_)));
  }

  PartsByBuffer reads_of(const FusedKernel& kernel) {
    PartsByBuffer reads;
    if (product_of(kernel.domain).evaluate(sizes_) == 0) return reads;
    const auto add = [&](const Access& access, const Extents& domain) {
      reads[access.buffer].push_back(part_of(access, domain));
    };
    const auto add_indices = [&](const Access& access) {
      for (const graphs::IndexTerm& term : access.terms) add(term.indices, kernel.domain);
    };
    add_indices(kernel.store);
    for (const FusedValue& value : kernel.values) {
      if (value.kind != ValueKind::Load) continue;
      add(value.access, kernel.domain);
      add_indices(value.access);
    }
    if (kernel.attention) add_attention_reads(kernel, reads);
    if (!kernel.product) return reads;
    Extents domain = kernel.domain;
    domain.push_back(kernel.product->depth);
    for (auto [factor, step] : {std::pair{kernel.product->a, kernel.product->a_step},
                                {kernel.product->b, kernel.product->b_step}}) {
      factor.strides.push_back(step);
      add(factor, domain);
    }
    return reads;
  }

  void add_attention_reads(const FusedKernel& kernel, PartsByBuffer& reads) {
    const graphs::AttentionSteps& steps = kernel.attention.value();
    Extents domain = kernel.domain;
    domain.insert(domain.end(), {steps.keys, steps.depth});
    const auto add = [&](Access access, const Extent& key_step, const Extent& depth_step) {
      access.strides.insert(access.strides.end(), {key_step, depth_step});
      reads[access.buffer].push_back(part_of(access, domain));
    };
    add(steps.q, 0, 1);
    add(steps.k, steps.k_step, 1);
    add(steps.v, steps.v_step, 0);
    for (const StridedAccess& mask : steps.masks) add(mask, 1, 0);
  }

  /// Two products, and for each score a maximum, an exponential and a sum. Scores beyond a diagonal need
  /// none.
  Needs arithmetic_of_attention(const FusedKernel& kernel) const {
    const graphs::AttentionSteps& steps = kernel.attention.value();
    const double queries = real(kernel.domain[kernel.row()]), keys = real(steps.keys);
    const double hidden_from_first =
        steps.form.diagonal ? std::max(keys - 1 - real(*steps.form.diagonal), 0.0) : 0;
    const double hiding = std::min(queries, hidden_from_first);
    const double scores = real(product_of(std::span(kernel.domain).first(kernel.row()))) *
                          (queries * keys - hiding * (2 * hidden_from_first - hiding + 1) / 2);
    Needs needs;
    needs.cube_cycles = peak_cube_cycles(chip_, dispatch_.buffers[steps.q.buffer].type.element,
                                         scores * real(steps.depth + kernel.domain.back()));
    for (const VectorOp op : {VectorOp::Max, VectorOp::Exp, VectorOp::Add})
      needs.vector_cycles += peak_vector_cycles(chip_, op, scores);
    return needs;
  }

  Part part_of(const Access& access, const Extents& domain) {
    if (std::ranges::any_of(domain, [&](const Extent& length) { return real(length) == 0; })) return {};
    Part part{.elements = 1, .is_indexed = !access.terms.empty(), .offset = real(access.offset)};
    std::vector<size_t> indexed;
    for (size_t d = 0; d < domain.size(); ++d) {
      const double length = real(domain[d]), stride = real(access.strides[d]);
      if (access.is_indexed_along(d)) {
        indexed.push_back(d);
      } else if (stride != 0 && length > 1) {
        part.elements *= length;
        part.axes.push_back(stride > 0 ? Multiples{stride, 0, length - 1}
                                       : Multiples{-stride, 1 - length, 0});
      }
    }
    if (part.is_indexed) part.elements *= distinct_places(access, domain, indexed);
    return part;
  }

  /// Where the indices lead, over the dimensions along which they change.
  double distinct_places(const Access& access, const Extents& domain, const std::vector<size_t>& along) {
    const auto offsets_of = [&](const StridedAccess& strided) {
      std::vector<int64_t> offsets{strided.offset.evaluate(sizes_)};
      for (const size_t d : along) {
        const int64_t stride = strided.strides[d].evaluate(sizes_);
        const size_t inner = offsets.size();
        const auto length = std::min(static_cast<size_t>(domain[d].evaluate(sizes_)), kMostIndices);
        while (offsets.size() < std::min(inner * length, kMostIndices))
          offsets.push_back(offsets[offsets.size() - inner] + stride);
      }
      return offsets;
    };
    std::vector<int64_t> places = offsets_of(access);
    for (const graphs::IndexTerm& term : access.terms) {
      const Element element = dispatch_.buffers[term.indices.buffer].type.element;
      const int64_t length = term.length.evaluate(sizes_), stride = term.stride.evaluate(sizes_);
      const std::vector<int64_t> offsets = offsets_of(term.indices);
      for (size_t i = 0; i < places.size() && length > 0; ++i) {
        const Word index = memory_.read_element(term.indices.buffer, offsets[i] * size_of(element), element);
        places[i] += stride * std::clamp<int64_t>(index < 0 ? index + length : index, 0, length - 1);
      }
    }
    std::ranges::sort(places);
    return static_cast<double>(std::unique(places.begin(), places.end()) - places.begin());
  }

  /// Sums and products of single elements can often be folded into something else, so they are left out.
  Needs arithmetic_of(const FusedKernel& kernel) const {
    using Dimensions = std::set<size_t>;
    const auto points = [&](const Dimensions& along) {
      double count = 1;
      for (const size_t d : along) count *= real(kernel.domain[d]);
      return count;
    };
    Needs needs;
    if (product_of(kernel.domain).evaluate(sizes_) == 0) return needs;
    if (kernel.attention) return arithmetic_of_attention(kernel);
    std::vector<Dimensions> varying;
    for (const FusedValue& value : kernel.values) {
      Dimensions along;
      for (const int operand : value.operands) along.insert(varying[operand].begin(), varying[operand].end());
      for (size_t d = 0; d < kernel.domain.size(); ++d)
        if (varies_by_itself(kernel, value, d)) along.insert(d);
      if (value.kind == ValueKind::Product)
        needs.cube_cycles = peak_cube_cycles(chip_, dispatch_.buffers[kernel.product->a.buffer].type.element,
                                             points(along) * real(kernel.product->depth));
      if (const std::optional<VectorOp> op = needed_op(value))
        needs.vector_cycles += peak_vector_cycles(chip_, *op, points(along));
      if (value.kind == ValueKind::Reduce) std::erase_if(along, [&](size_t d) { return kernel.reduced[d]; });
      varying.push_back(std::move(along));
    }
    return needs;
  }

  static bool varies_by_itself(const FusedKernel& kernel, const FusedValue& value, size_t d) {
    if (value.kind == ValueKind::Product)
      return kernel.product->a.moves_along(d) || kernel.product->b.moves_along(d);
    return value.kind == ValueKind::Load ? value.access.moves_along(d)
                                         : value.kind == ValueKind::Scan && kernel.reduced[d];
  }

  static std::optional<VectorOp> needed_op(const FusedValue& value) {
    if (value.kind == ValueKind::Scan) return VectorOp::Add;
    if (value.kind == ValueKind::Reduce) return value.op == MapOp::Add ? VectorOp::Add : VectorOp::Max;
    if (value.kind != ValueKind::Map) return std::nullopt;
    if (value.op == MapOp::Exp) return VectorOp::Exp;
    if (value.op == MapOp::Log) return VectorOp::Log;
    return value.op == MapOp::Sqrt ? std::optional(VectorOp::Sqrt) : std::nullopt;
  }

  const graphs::Dispatch& dispatch_;
  const Chip& chip_;
  DimensionValues sizes_;
  Arguments contents_;
  GlobalMemory memory_;
};

}  // namespace

GraphNeeds needs_of(const Build& build, const Chip& chip, const Arguments& arguments) {
  return Reckoner(build, chip, arguments).run();
}

}  // namespace ptolab
