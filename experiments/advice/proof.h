// Whether a changed kernel is as sound as the original, and computes the same.
#pragma once

#include <set>

#include "experiments/advice/bench.h"

namespace ptolab::advice {

class Proof {
 public:
  explicit Proof(Bench& bench);

  /// The cheapest part of holds(), which most unsafe edits fail.
  bool may_hold(const Variant& variant);
  /// The checker finds and warns of nothing that it does not in the original, and the outputs are the same
  /// bit for bit. An edit must also pass on other arguments, which take the kernel's other paths.
  bool holds(const Variant& variant);

  /// Where the proofs so far fell short of that.
  const std::set<std::string>& caveats() const { return caveats_; }

 private:
  using Faults = std::set<std::tuple<FaultKind, Location, Location, bool>>;

  /// One launch, and what the original does in it. Each part is found when first needed.
  struct Case {
    Arguments arguments;
    std::optional<int> blocks;  ///< Otherwise the variant's own.
    double effort = 1;          ///< For values, as a share of the most.
    std::optional<Faults> faults;
    std::optional<std::string> outputs;  ///< A hash; empty if they are too much work.
  };

  std::vector<Case>& other_paths();
  ExecuteOptions options_for(const Variant& variant, const Case& launch) const;
  std::optional<Faults> faults_of(const Variant& variant, const Executable& code, const Case& launch);
  std::string outputs_of(const Variant& variant, const Executable& code, const Case& launch, double effort);
  bool is_clean(const Variant& variant, const Executable& code, Case& launch);
  bool is_clean_on_other_paths(const Variant& variant, const Executable& code);
  /// Nothing if the original's outputs are too much work.
  std::optional<bool> agrees(const Variant& variant, const Executable& code, Case& launch);
  bool keeps_values(const Variant& variant, const Executable& code);
  bool keeps_work(const Variant& variant);

  Bench& bench_;
  const Executable original_;
  Case given_, seeded_;  ///< The second has random contents for the tensors that were left out.
  std::optional<std::vector<Case>> other_paths_;
  std::set<std::string> caveats_;
};

}  // namespace ptolab::advice
