#include "compiler/graph/operators/contraction_order.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "support/work_bound.h"

namespace ptolab::graphs {
namespace {

/// A bit for each operand.
using Group = uint64_t;

constexpr size_t kBeamWidth = 32;

class Orderer {
 public:
  Orderer(const std::vector<LabelSet>& operands, LabelSet kept, const std::vector<double>& lengths)
      : operands_(operands), kept_(kept), lengths_(lengths), count_(static_cast<int>(operands.size())) {}

  /// The cheapest way to join a group is the cheapest of its splits in two.
  ContractionOrder exactly() const {
    const Group all = (Group{1} << count_) - 1;
    std::vector<double> cost(all + 1, 0);
    std::vector<Group> half(all + 1, 0);
    std::vector<LabelSet> labels(all + 1, 0);
    for (Group group = 1; group <= all; ++group) {
      labels[group] = labels_left(group);
      for (Group part = (group - 1) & group; part > (group ^ part); part = (part - 1) & group) {
        spend_work();
        const double total = cost[part] + cost[group ^ part] + volume(labels[part] | labels[group ^ part]);
        if (half[group] != 0 && total >= cost[group]) continue;
        cost[group] = total;
        half[group] = part;
      }
    }
    ContractionOrder order{.multiplies = cost[all]};
    list_steps(all, half, order);
    return order;
  }

  ContractionOrder by_beam() const {
    std::vector<Partial> beam(1);
    for (int i = 0; i < count_; ++i)
      beam[0].tensors.push_back({Group{1} << i, labels_left(Group{1} << i), i});
    for (int step = 0; step + 1 < count_; ++step) {
      std::vector<Move> moves;
      for (size_t state = 0; state < beam.size(); ++state) add_moves(beam[state], state, moves);
      std::sort(moves.begin(), moves.end());
      std::vector<Partial> next;
      std::set<std::set<Group>> seen;
      for (auto move = moves.begin(); move != moves.end() && next.size() < kBeamWidth; ++move) {
        Partial joined = after(beam[move->state], *move);
        std::set<Group> groups;
        for (const Joined& tensor : joined.tensors) groups.insert(tensor.group);
        if (seen.insert(std::move(groups)).second) next.push_back(std::move(joined));
      }
      beam = std::move(next);
    }
    return beam[0].order;
  }

 private:
  struct Joined {
    Group group;
    LabelSet labels;
    int number;
  };
  struct Partial {
    std::vector<Joined> tensors;
    ContractionOrder order;
  };
  struct Move {
    double promise;
    size_t state, first, second;
    auto operator<=>(const Move&) const = default;
  };

  LabelSet labels_left(Group group) const {
    LabelSet inside = 0;
    LabelSet outside = kept_;
    for (int i = 0; i < count_; ++i) ((group >> i & 1) != 0 ? inside : outside) |= operands_[i];
    return inside & outside;
  }

  double volume(LabelSet labels) const {
    double product = 1;
    for (; labels != 0; labels &= labels - 1) product *= lengths_[std::countr_zero(labels)];
    return product;
  }

  int list_steps(Group group, const std::vector<Group>& half, ContractionOrder& order) const {
    if (std::has_single_bit(group)) return std::countr_zero(group);
    const int first = list_steps(group ^ half[group], half, order);
    const int second = list_steps(half[group], half, order);
    order.steps.emplace_back(first, second);
    return count_ + static_cast<int>(order.steps.size()) - 1;
  }

  /// A move promises its cost so far, plus the elements that later steps must at least read.
  void add_moves(const Partial& partial, size_t state, std::vector<Move>& moves) const {
    const std::vector<Joined>& tensors = partial.tensors;
    double elements = 0;
    for (const Joined& tensor : tensors) elements += volume(tensor.labels);
    for (size_t i = 0; i < tensors.size(); ++i) {
      for (size_t j = i + 1; j < tensors.size(); ++j) {
        spend_work();
        const double left = elements - volume(tensors[i].labels) - volume(tensors[j].labels) +
                            volume(labels_left(tensors[i].group | tensors[j].group));
        const double promise =
            partial.order.multiplies + volume(tensors[i].labels | tensors[j].labels) + left;
        moves.push_back({std::isnan(promise) ? INFINITY : promise, state, i, j});
      }
    }
  }

  Partial after(Partial partial, const Move& move) const {
    Joined& first = partial.tensors[move.first];
    const Joined second = partial.tensors[move.second];
    partial.order.multiplies += volume(first.labels | second.labels);
    partial.order.steps.emplace_back(first.number, second.number);
    const Group group = first.group | second.group;
    first = {group, labels_left(group), count_ + static_cast<int>(partial.order.steps.size()) - 1};
    partial.tensors.erase(partial.tensors.begin() + static_cast<ptrdiff_t>(move.second));
    return partial;
  }

  const std::vector<LabelSet>& operands_;
  LabelSet kept_;
  const std::vector<double>& lengths_;
  int count_;
};

}  // namespace

ContractionOrder order_contractions(const std::vector<LabelSet>& operands, LabelSet kept,
                                    const std::vector<double>& lengths) {
  const Orderer orderer(operands, kept, lengths);
  return operands.size() <= kMostOrderedExactly ? orderer.exactly() : orderer.by_beam();
}

}  // namespace ptolab::graphs
