// The kernel stage: a fused kernel's knobs, the price of each schedule, and its tasks as tile IR.
#pragma once

#include "compiler/tiling/task_builder.h"
#include "models/conditions.h"

namespace ptolab::graphs {

struct KnobRange {
  std::string_view name;
  std::string_view meaning;
  /// What a search tries. A knob with none is not offered, and is 0.
  std::vector<int64_t> values;
  /// The numbers that are legal.
  int64_t least = 1;
  int64_t most = 0;
  int64_t multiple = 1;
  std::vector<std::string_view> words;  ///< The names of the values from 0 on, which are legal too.
  bool modelled = true;                 ///< If not, the default is its first value.

  std::string text_of(int64_t value) const;
  std::optional<int64_t> value_of(std::string_view text) const;
  std::string legal_values() const;
};

KnobRange word_knob(std::string_view name, std::string_view meaning, std::vector<std::string_view> words,
                    bool modelled = false);
KnobRange cores_knob(int cores);
KnobRange buffers_knob(std::vector<int64_t> values);
/// 1, 2, 3, 4, 6, 8, 12 and so on times `unit`, up to `most`; the first to reach `length` is cut to it.
std::vector<int64_t> candidate_sizes(int64_t unit, int64_t length, int64_t most);

/// A value for each knob.
using Schedule = std::vector<int64_t>;
using PartialSchedule = std::vector<std::optional<int64_t>>;

/// What a kernel is tiled for.
struct TilingContext {
  const Chip& chip;
  const std::vector<GraphParameter>& buffers;
  const DimensionValues& hints;  ///< A likely value of every symbol.
  LaunchMode launch;
  std::span<const int> readers;  ///< How many kernels read each buffer; empty if that is not known.
};

/// From this size on, it matters how a tensor that is read once comes from HBM.
inline constexpr double kLeastStreamedBytes = 4 << 20;

/// Of a buffer from which so many bytes are read, each of them once.
inline bool is_best_past_l2(const TilingContext& context, int buffer, double bytes) {
  const ParameterRole role = context.buffers[buffer].role;
  return context.launch == LaunchMode::Stream && context.chip.arch == Arch::A2A3 &&
         (role == ParameterRole::Input || role == ParameterRole::Constant) && bytes >= kLeastStreamedBytes;
}

struct TiledKernel {
  /// Workspace that only these tasks use. They number it on from the context's buffers.
  std::vector<GraphParameter> scratch;
  std::vector<TiledTask> tasks;
};

class Tiler {
 public:
  virtual ~Tiler() = default;

  const std::vector<KnobRange>& knobs() const { return knobs_; }
  /// The schedule estimate, in cycles with the launch. Nothing if the tiles do not fit.
  virtual std::optional<double> cycles(const Schedule& schedule) = 0;
  /// Whether another schedule of the listed values gives the same tasks.
  virtual bool repeats_another(const Schedule& schedule) const = 0;
  /// Fills the open knobs as the vendor's solver would: tiles as large as fit, one axis after another.
  virtual Schedule greedy(const PartialSchedule& given) = 0;
  /// Throws InputError for values that do not go together. Whether the tiles fit is left to placement.
  virtual TiledKernel write(const Schedule& schedule, const std::string& name) = 0;

  /// The ways to fill the open knobs that are estimated lowest, at most `count` and at least one.
  std::vector<Schedule> cheapest(const PartialSchedule& given, size_t count);

 protected:
  /// The open knobs at their first values.
  Schedule filled(const PartialSchedule& given) const;
  /// Whether every knob but those `except` has its first value.
  bool is_plain(const Schedule& schedule, std::initializer_list<size_t> except) const;

  std::vector<KnobRange> knobs_;
};

/// The kernel and the context must outlive it.
std::unique_ptr<Tiler> make_sort_tiler(const FusedKernel& kernel, const TilingContext& context);
std::unique_ptr<Tiler> make_vector_tiler(const FusedKernel& kernel, const TilingContext& context);
std::unique_ptr<Tiler> make_attention_tiler(const FusedKernel& kernel, const TilingContext& context);
std::unique_ptr<Tiler> make_matmul_tiler(const FusedKernel& kernel, const TilingContext& context);

}  // namespace ptolab::graphs
