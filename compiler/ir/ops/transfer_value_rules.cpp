// What the sizes and strides of an executed load or store must be.
#include "compiler/ir/ops/copying_rules.h"
#include "compiler/ir/ops/families.h"
#include "compiler/ir/ops/transfer_limits.h"

namespace ptolab::ops {
namespace {

using enum GlobalLayout;

class TransferJudge {
 public:
  explicit TransferJudge(RunningCall& call)
      : call_(call),
        op_(call.op),
        form_(call.form),
        limits_(limits_of(op_, form_.walk)),
        valid_(call.valid(op_.main().def->name)),
        window_(call.name(op_.window()->def->name)),
        sides_(*call.sides) {
    for (GlobalRef::Dimension& side : sides_) side.stride /= size_of(op_.window()->element());
  }

  void judge() {
    // Such a window stands for whole boxes that follow each other, whatever its strides.
    if (form_.has_scales() && op_.window()->type->shape.size() == 2) return;
    advise_one_shape();
    if (form_.is_boxed()) return judge_boxes();
    if (!form_.is_stacked && op_.window_flipped()) {
      const GlobalRef::Dimension line = *std::ranges::max_element(sides_, {}, &GlobalRef::Dimension::size);
      sides_ = {};
      sides_[op_.main().tile().rows == 1 ? 4 : 3] = line;
    }
    const bool by_column = form_.walk == DN;
    if (form_.is_stacked) require_whole_stack(valid_.cols, shape().cols);
    judge_matrix(by_column, by_column ? valid_.cols : valid_.rows, by_column ? valid_.rows : valid_.cols);
  }

  void judge_matrix(bool by_column, int64_t most_lines, int64_t most_length) {
    const GlobalRef::Dimension& along = sides_[by_column ? 3 : 4];
    const int64_t length = std::min(along.size, most_length);
    if (length > 1)
      call_.require(along.stride == 1,
                    {limits_.source, "move whole runs of memory, and rearrange them on the chip"},
                    "moves each {} as one run of bytes, so it needs a stride of 1 along it, but {} has {}",
                    line_name(), window_, along.stride);
    judge_lines(by_column ? 4 : 3, most_lines, length, 3);
  }

 private:
  std::string_view line_name() const {
    return form_.walk == ND ? "row" : form_.walk == DN ? "column" : "band";
  }

  Shape<int64_t> shape() const {
    FiveSides<int64_t> sizes;
    std::ranges::transform(sides_, sizes.begin(), &GlobalRef::Dimension::size);
    return form_.matrix(sizes, [](int64_t x, int64_t y) { return std::min<int64_t>(x * y, INT32_MAX); });
  }

  /// The library takes some sizes from the window and some from the tile. A load of fewer lines is harmless.
  void advise_one_shape() {
    const auto [rows, cols] = shape();
    const bool load = op_.def->global_use == GlobalUse::Read;
    const bool fewer_rows = load && form_.walk == ND && rows < valid_.rows;
    const bool fewer_cols = load && form_.walk != ND && cols < valid_.cols;
    call_.advise((rows == valid_.rows || fewer_rows) && (cols == valid_.cols || fewer_cols),
                 {limits_.source, "give both one shape, since only ptolab's own C++ narrows them"},
                 "needs {} of {} x {} like the valid shape of %{}, but it is {} x {}", window_, valid_.rows,
                 valid_.cols, op_.name_of(op_.main()), rows, cols);
  }

  void require_whole_stack(int64_t valid, int64_t stacked) {
    call_.require(valid >= stacked, {limits_.source, "narrow the window to the tile's valid shape"},
                  "moves all {} {} of {}, but only {} are valid in %{}", stacked,
                  form_.walk == MxA ? "rows" : "columns", window_, valid, op_.name_of(op_.main()));
  }

  void judge_boxes() {
    int64_t length = 1;
    for (size_t d = 4; d >= 2; length = multiply_add(length, sides_[d--].size))
      call_.require(
          sides_[d].size == 1 || sides_[d].stride == length,
          {limits_.source, "keep the boxes of a band next to each other"},
          "moves each band of boxes as one run of bytes, so it needs a stride of {} in dimension {}, "
          "but {} has {}",
          length, d, window_, sides_[d].stride);
    const bool by_rows = form_.walk == MxA;
    const int64_t across = by_rows ? valid_.rows : valid_.cols;
    const int64_t bands = ceil_div(across, sides_[form_.walk == NZ ? 4 : 3].size);
    if (sides_[0].size > 1) require_whole_stack(across, by_rows ? shape().rows : shape().cols);
    if (limits_.whole_boxes)
      call_.require(valid_.rows >= shape().rows || valid_.rows % kGlobalBoxRows == 0,
                    {limits_.source, "round the valid rows up"},
                    "needs valid rows that fill whole boxes of {}, but %{} has {}", kGlobalBoxRows,
                    op_.name_of(op_.main()), valid_.rows);
    judge_lines(1, bands, length, 1);
  }

  /// Dimension `across` leads from line to line, and the first `outer` ones repeat all lines.
  void judge_lines(size_t across, int64_t valid_lines, int64_t length, size_t outer) {
    const Rule by_parts{limits_.source, "move it in parts"};
    const Rule by_lines{limits_.source, "move one at a time, in a loop"};
    const int64_t farthest = farthest_stride(op_.window()->element());
    for (const auto& [size, stride] : std::span(sides_).first(outer)) {
      if (size <= 1) continue;
      call_.require(!limits_.is_flat, by_parts,
                    "needs sizes of 1 in the leading dimensions of {}, but one is {}", window_, size);
      call_.require(stride >= 0 && stride <= farthest / (size - 1), by_parts,
                    "needs strides from 0 to {} in the leading dimensions of {}, but one is {}",
                    farthest / (size - 1), window_, stride);
    }
    call_.require(length <= limits_.most_length, by_parts,
                  "needs {}s of at most {} elements, but those of {} have {}", line_name(),
                  limits_.most_length, window_, length);
    call_.require(length % limits_.unit == 0, {limits_.source, "round it up to whole blocks of 32 bytes"},
                  "needs {}s of a multiple of {} elements, but those of {} have {}", line_name(),
                  limits_.unit, window_, length);
    const int64_t lines = std::min(sides_[across].size, valid_lines);
    if (lines <= 1) return;
    call_.require(lines <= limits_.most_lines, by_parts, "moves at most {} {}s at once, but {} has {}",
                  limits_.most_lines, line_name(), window_, lines);
    const int64_t stride = sides_[across].stride;
    const int64_t least = limits_.most_gap ? length : limits_.least_stride;
    const int64_t most =
        std::min(limits_.most_stride, multiply_add(1, length, limits_.most_gap.value_or(farthest)));
    call_.require(stride >= least && stride <= most, by_lines,
                  "needs a stride of {} to {} elements from one {} to the next, but {} has {}", least, most,
                  line_name(), window_, stride);
    call_.require(stride % limits_.unit == 0, by_lines,
                  "needs a stride that is a multiple of {} elements from one {} to the next, but {} has {}",
                  limits_.unit, line_name(), window_, stride);
  }

  RunningCall& call_;
  const TileOp& op_;
  WindowForm form_;
  TransferLimits limits_;
  const TileRef& valid_;
  std::string window_;
  FiveSides<GlobalRef::Dimension> sides_;  ///< With strides in elements.
};

}  // namespace

void transfer_value_rules(RunningCall& call) {
  TransferJudge(call).judge();
  quantisation_value_rules(call);
  if (call.window_is_written && call.op.def->global_use == GlobalUse::Read && work_of(*call.op.op).l2_bypass)
    call.advise(false, {"hw-native-sys/pypto issue 2534", "load it through the cache"},
                "passes by L2 to read {}, but the kernel also writes that tensor, so it may see old bytes",
                call.name("src"));
}

void prefetch_value_rules(RunningCall& call) {
  TransferJudge(call).judge_matrix(false, INT64_MAX, INT64_MAX);
}

}  // namespace ptolab::ops
