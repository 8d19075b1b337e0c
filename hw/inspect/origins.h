// The labels by which NaNs and infinities are followed, and how an op's result gets one.
#pragma once

#include <cmath>
#include <unordered_map>

#include "hw/inspect/non_finite.h"

namespace ptolab::labels {

/// A place in the list of origins, from 1.
using Label = uint32_t;

inline bool holds_numbers(Element element) { return is_float(element) && !is_pair(element); }

/// The labels of one memory, by the address of an element's first byte.
class Labels {
 public:
  bool empty() const { return pages_.empty(); }
  Label at(int64_t address) const {
    const auto page = pages_.find(address >> kPageBits);
    return page == pages_.end() ? 0 : page->second[address & kInPage];
  }
  void set(int64_t address, Label label) {
    if (label != 0 || at(address) != 0) pages_[address >> kPageBits][address & kInPage] = label;
  }

 private:
  static constexpr int kPageBits = 10;
  static constexpr int64_t kInPage = (1 << kPageBits) - 1;
  std::unordered_map<int64_t, std::array<Label, kInPage + 1>> pages_;
};

/// An element that an op reads. Integers have labels too, since floats are moved and masked as integers.
struct Read {
  float value = 0;
  Label label = 0;
};

/// What may have gone into one element of the result: a NaN, infinity, minus infinity, or integers.
using Candidates = std::array<Label, 4>;

class Origins {
 public:
  using Cause = NonFiniteCause;

  /// What is made from here on is that op's.
  void begin(const OpRun& run) {
    run_ = run;
    new_labels_.clear();
  }
  const OpRun& run() const { return run_; }

  static size_t kind_of(float value) {
    return std::isnan(value) ? 0 : !std::isinf(value) ? 3 : value > 0 ? 1 : 2;
  }

  const NonFinite& origin(Label label) const { return origins_[label - 1]; }
  /// What was computed counts before what was meant, and then the earlier one.
  std::pair<bool, int64_t> rank(Label label) const {
    return {origin(label).cause >= Cause::Scalar, origin(label).made_by.order};
  }
  Label better(Label a, Label b) const { return a == 0 || (b != 0 && rank(b) < rank(a)) ? b : a; }
  void add(Candidates& into, const Read& read) const {
    into[kind_of(read.value)] = better(into[kind_of(read.value)], read.label);
  }
  void add(Candidates& into, const Candidates& more) const {
    for (size_t i = 0; i < into.size(); ++i) into[i] = better(into[i], more[i]);
  }

  Label made_here(Cause cause, float value) {
    Label& label = new_labels_[{cause, kind_of(value)}];
    if (label == 0) {
      origins_.push_back({cause, run_, value});
      label = static_cast<Label>(origins_.size());
    }
    return label;
  }

  Label label_of_result(float value, const Candidates& from) {
    if (std::isfinite(value)) return 0;
    if (from[kind_of(value)] != 0) return from[kind_of(value)];
    if (const Label infinity = better(from[1], from[2]); infinity != 0)
      return std::isnan(value) ? turned_to_nan(infinity, value) : infinity;
    return from[0] != 0 ? from[0] : made_here(Cause::Arithmetic, value);
  }

  /// Gives a label to what needs one, and takes away one that is left from an earlier use of the bytes.
  Read read(Element element, float value, Label label, Cause otherwise) {
    if (!holds_numbers(element)) return {0, label};
    if (std::isfinite(value)) return {value, 0};
    return {value, label != 0 ? label : made_here(otherwise, value)};
  }

 private:
  Label turned_to_nan(Label infinity, float nan) {
    Label& label = new_labels_[{Cause::Infinity, infinity}];
    if (label == 0) {
      NonFinite turned = origin(infinity);
      if (turned.cause == Cause::Arithmetic)
        turned.other = run_;
      else
        turned = {Cause::Infinity, run_, nan, turned.made_by};
      origins_.push_back(turned);
      label = static_cast<Label>(origins_.size());
    }
    return label;
  }

  std::vector<NonFinite> origins_;
  OpRun run_;
  std::map<std::pair<Cause, size_t>, Label> new_labels_;  ///< Those of the present instruction.
};

}  // namespace ptolab::labels
