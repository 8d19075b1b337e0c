// Ops that sort, merge and count. A sorted list holds pairs: a value in four bytes, and then its index.
#include "compiler/ir/ops/arranging_rules.h"

namespace ptolab {

int64_t counted_byte_of(const Op& histogram) {
  const Attributes& attributes = histogram.attributes;
  const bool lowest = attributes.find("isMSB") != nullptr && !attributes.flag("isMSB");
  return attributes.integer("byte", histogram.location).value_or(lowest ? 0 : 1);
}

namespace ops {
namespace {

using namespace arranging;

/// TSort32.hpp: a row that ends within a run is copied and padded, or only its last run if it is long.
ScratchUse sort_scratch(const TileOp& op, const TileRef& a, const TileRef&) {
  constexpr int64_t kLongestCopied = 255 * kSortedRun;
  if (a.cols % kSortedRun == 0) return {};
  return {(a.cols <= kLongestCopied ? round_up(a.cols, kSortedRun) : kSortedRun) * size_of(a.element), 0,
          op.arch == Arch::A5 ? "npu/a5/TSort32.hpp:201" : "npu/a2a3/TSort32.hpp:126"};
}

OpDef sort_runs() {
  return {.name = "pto.tsort32",
          .cpp = "TSORT32",
          .operands = {reads("a"), reads("indices"), kScratch, writes("d")},
          .verify =
              [](const TileOp& op) {
                op.require_same_element(op["a"], op["d"]);
                op.require_integers(op["indices"]);
              },
          .touch =
              [](TileOp& op) {
                // Whole runs are written, whatever the valid columns are. One row of indices serves every
                // row.
                op["d"].touched.cols = whole_tile(op["d"]).cols;
                op["a"].touched.rows = op["d"].touched.rows;
                op["indices"].touched = {smaller(op["indices"].touched.rows, op["d"].touched.rows),
                                         op["a"].touched.cols};
              },
          .cost = CostClass::Sort,
          .a2a3 = {.elements = kFloats, .scratch = sort_scratch},
          .a5 = {.elements = kFloats, .scratch = sort_scratch},
          .call = CallStyle::Sort};
}

OpDef merge_runs() {
  return {.name = "pto.tmrgsort",
          .cpp = "TMRGSORT",
          .operands = {reads("a"), scalar("length"), writes("d")},
          .verify =
              [](const TileOp& op) {
                same_elements(op);
                op.require_integers(op["length"]);
              },
          .touch = [](TileOp& op) { op["d"].touched = op["a"].touched; },
          .cost = CostClass::Merge,
          .a2a3 = {.elements = kFloats},
          .a5 = {.elements = kFloats},
          .call = CallStyle::Merge};
}

/// Without `no_tmp`, the last tile in `ins` is the scratch.
template <int kLists>
bool merges_at_least(const Op& op, const Function& function) {
  const auto tiles = std::ranges::count(op.operands, TypeKind::Tile,
                                        [&](Value value) { return function.type_of(value).kind; });
  return tiles - (op.attributes.flag("no_tmp") ? 1 : 2) >= kLists;
}

void verify_lists(const TileOp& op) {
  same_elements(op);
  if (!op["executed"].type->is_list_counts())
    op.refuse("needs a vector<4xi16> for %{}, but it is {}", op.name_of(op["executed"]),
              to_string(*op["executed"].type));
}

template <int kLists>
OpDef merge_lists(std::string_view form) {
  AttributeDef no_scratch = inside_ins(flag("no_tmp"));
  no_scratch.stands_alone = true;
  OpDef def = merge_runs();
  def.operands.clear();
  constexpr std::array<std::string_view, 4> kNames{"a", "b", "c", "e"};
  for (const std::string_view name : std::span(kNames).first(kLists))
    def.operands.push_back({.name = name, .in_place = InPlace::Tolerated, .may_be_empty = true});
  def.operands.insert(
      def.operands.end(),
      {kScratch, writes("d"), {.name = "executed", .role = OperandRole::Scalar, .in_outs = true}});
  def.attributes = {inside_ins(flag("exhausted")), no_scratch};
  def.verify = verify_lists;
  def.touch = nullptr;
  def.a2a3.flags =
      def.a5.flags = [](const TileOp& op) { return flags_if(op.op->attributes.flag("exhausted")); };
  def.default_scratch = [](const TileOp& op, const TileType& result, ScratchUse) {
    int cols = 0;
    for (const TileOperand& list : op.sources()) cols += list.tile().cols;
    return std::optional(plain_tile(op["d"].element(), 1, std::max(cols, result.cols)));
  };
  def.form = form;
  def.is_form = merges_at_least<kLists>;
  return with_rules(assumed(def), merge_lists_types);
}

void verify_histogram(const TileOp& op) {
  for (const TileOperand& tile : op.tiles()) op.require_integers(tile);
  const int64_t byte = counted_byte_of(*op.op);
  if (const int bytes = size_of(op["a"].element()); byte < 0 || byte >= bytes)
    op.refuse("needs a byte from 0 to {}, but has {}", bytes - 1, byte);
  const Attributes& attributes = op.op->attributes;
  if (attributes.find("isMSB") != nullptr && byte != (attributes.flag("isMSB") ? 1 : 0))
    op.refuse("has byte = {}, which its isMSB contradicts", byte);
}

/// The filter has a value for each higher byte: in each row's own for 16 bits, and else in a row for all.
void touch_histogram(TileOp& op) {
  const TileOperand& a = op["a"];
  const int bytes = size_of(a.element());
  const auto higher =
      static_cast<int>(bytes - 1 - std::clamp<int64_t>(counted_byte_of(*op.op), 0, bytes - 1));
  op["filter"].touched = {bytes == 2 && higher > 0 ? a.touched.rows : TouchedSide{higher}, kOne};
  op["d"].touched = {a.touched.rows, {kHistogramBins}};
}

OpDef histogram() {
  return {.name = "pto.thistogram",
          .cpp = "THISTOGRAM",
          .operands = {reads("a"), {.name = "filter", .may_be_empty = true}, writes("d")},
          .attributes = {integer("byte"), flag("isMSB")},
          .verify = verify_histogram,
          .touch = touch_histogram,
          .cost = CostClass::RowReduce,
          .call = CallStyle::Histogram};
}

}  // namespace

Family sorting_ops() {
  // Twelve instructions count 256 elements, which fill four repeats.
  constexpr int kHistogramSteps = 3;
  return {
      with_rules(assumed(sort_runs()), sort_types, sort_values),
      with_rules(assumed(merge_runs()), merge_runs_types, merge_runs_values),
      merge_lists<2>("two"),
      merge_lists<3>("three"),
      merge_lists<4>("four"),
      with_rules(assumed(histogram(), kHistogramSteps), histogram_types, histogram_values),
  };
}

}  // namespace ops
}  // namespace ptolab
