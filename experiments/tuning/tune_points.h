// The search over kernels whose source depends on parameters: a generator's, or a C++ file's macros.
#pragma once

#include <span>

#include "experiments/tuning/tune.h"

namespace ptolab {

class KernelFamily {
 public:
  virtual ~KernelFamily() = default;

  /// These points are made next, so work on them can be shared out.
  virtual void expect(std::span<const KnobSettings> /*points*/) {}
  /// Called once for each point, in the caller's thread. An InputError rejects the point.
  virtual void make(const KnobSettings& point) = 0;
  /// Of a point that has been made. `chip` is null for the first, which settles it.
  virtual KernelSource load(const KnobSettings& point, const Chip* chip) const = 0;
  /// Changes with all that the point's kernel was read from.
  virtual std::string fingerprint(const KnobSettings& point) const = 0;
  /// Nothing unless the point itself names a launch size.
  virtual std::optional<int> blocks(const KnobSettings& /*point*/) const { return {}; }

  std::string name;
  std::vector<Knob> parameters;
  std::function<RunRequest(Workload&)> bind;  ///< As in KernelGenerator.
  /// Where no majority of the points' outputs decides, the others are held to the first point, as rivals are.
  bool trusts_first = false;
};

Tuning tune_points(const std::shared_ptr<KernelFamily>& family, Device& device, const TuneOptions& options);

/// Appends `item`, or the numbers that it stands for if it is FROM..TO or FROM..TO:STEP. Messages quote
/// `option`.
void add_values(const std::string& item, const std::string& option, Knob& knob);
/// Throws InputError if it has no values, or one twice. `kind` is what messages call it.
void require_distinct_values(const Knob& knob, std::string_view kind);

}  // namespace ptolab
