#include "compiler/ir/handle_rules.h"

#include <map>

#include "compiler/ir/entry_arguments.h"
#include "compiler/ir/ops/rules.h"

namespace ptolab {
namespace {

class HandleJudge {
 public:
  HandleJudge(const Function& function, const Chip& chip, bool keeps_addresses,
              std::vector<KernelBreach>& breaches)
      : function_(function), chip_(chip), keeps_addresses_(keeps_addresses), breaches_(breaches) {}

  void run() {
    if (function_.attributes.flag("pto.entry") && !function_.result_types.empty())
      breaches_.push_back(
          {function_.location,
           breach_message("a function with pto.entry", chip_.arch,
                          {"PTOAS lib/PTO/IR/PTO.cpp:3444", "store the value through a pointer"},
                          fmt::format("must return nothing, but @{} returns {}", function_.name,
                                      to_string(function_.result_types[0])))});
    walk(function_.body, [&](const Op& op) {
      op_ = &op;
      judge(op);
    });
  }

 private:
  template <class... Args>
  void require(bool holds, const Rule& rule, fmt::format_string<Args...> text, Args&&... args) {
    if (holds) return;
    const std::string_view name = allocates_argument(*op_) ? "a tile argument" : op_->info->name;
    breaches_.push_back({op_->location, breach_message(name, chip_.arch, rule,
                                                       fmt::vformat(text, fmt::make_format_args(args...)))});
  }

  const Type& source() const { return function_.type_of(op_->operands[0]); }
  const Type& result() const { return function_.type_of(op_->results[0]); }
  const std::string& name() const { return function_.values[op_->results[0]].name; }
  std::optional<int64_t> constant(size_t operand) const {
    const auto found = constants_.find(op_->operands[operand]);
    return found == constants_.end() ? std::nullopt : std::optional(found->second);
  }

  void judge(const Op& op) {
    switch (op.code()) {
      case OpCode::Constant: constants_[op.results[0]] = op.immediates[0]; return;
      case OpCode::AllocMultiTile:
        require(result().shape[0] >= 2 && result().shape[0] <= 16,
                {"PTOAS lib/PTO/IR/PTOTypeDefs.cpp:761", "use pto.alloc_tile, or several multi-tiles"},
                "needs a count from 2 to 16, but %{} has {}", name(), result().shape[0]);
        [[fallthrough]];
      case OpCode::AllocTile:
        judge_lines();
        judge_size();
        return judge_address(0);
      case OpCode::DeclareTile:
      case OpCode::Pop: return judge_lines();
      case OpCode::Assign: return judge_address(1);
      case OpCode::Slot:
        if (const std::optional<int64_t> slot = constant(1))
          require(*slot >= 0 && *slot < source().shape[0],
                  {"PTOAS lib/PTO/IR/PTO.cpp:3758", "name a slot that exists"},
                  "needs a slot from 0 to {}, but has {}", source().shape[0] - 1, *slot);
        return;
      case OpCode::Subview: return judge_subview();
      case OpCode::Reinterpret:
        judge_lines();
        return op.info->name == "pto.treshape" ? judge_reshape() : judge_bitcast();
      case OpCode::SetValidShape:
        return require(source().tile.valid_rows == kDynamic && source().tile.valid_cols == kDynamic,
                       {"common/pto_tile.hpp:1634", "write v_row=? and v_col=? in its type"},
                       "changes only a valid shape of ? x ?, but that of %{} is fixed",
                       function_.values[op.operands[0]].name);
      default: return;
    }
  }

  void judge_address(size_t operand) {
    const std::optional<int64_t> address = constant(operand);
    if (!address || !keeps_addresses_) return;
    const Space space = result().tile.space;
    const int64_t last = chip_.capacity[space] - result().allocated_bytes();
    require(last < 0 || (*address >= 0 && *address <= last),
            {"common/tassign_check.hpp:167", "move it, or leave its address to --auto"},
            "needs %{} at an address from 0 to {} of {}, but it is at {}", name(), last, kSpaceNames[space],
            *address);
    require(*address % 32 == 0, {"common/tassign_check.hpp:175", "move it, or leave its address to --auto"},
            "needs %{} at a multiple of 32 bytes, but its address is {}", name(), *address);
  }

  void judge_size() {
    const Space space = result().tile.space;
    require(result().allocated_bytes() <= chip_.capacity[space],
            {"common/tassign_check.hpp:160", "make it smaller"},
            "needs %{} to fit in the {} bytes of {}, but it takes {}", name(), chip_.capacity[space],
            kSpaceNames[space], result().allocated_bytes());
  }

  void judge_lines() {
    if (result().kind < TypeKind::Tile || is_boxed(result())) return;
    const TileType& tile = result().tile;
    const int64_t bytes =
        int64_t{tile.order == Order::RowMajor ? tile.cols : tile.rows} * size_of(result().element);
    const int block = is_pair(result().element) ? 16 : 32;
    require(bytes % block == 0, {"common/pto_tile.hpp:1522", "widen it, and keep its valid shape"},
            "needs a contiguous dimension of a multiple of {} bytes, but that of %{} has {}", block, name(),
            bytes);
  }

  void judge_subview() {
    constexpr std::string_view kSource = "PTOAS lib/PTO/IR/PTO.cpp:17006";
    const TileType& tile = result().tile;
    require(op_->operands[3] != kNoValue || (tile.valid_rows != kDynamic && tile.valid_cols != kDynamic),
            {kSource, "add valid [...], or write the sizes in the type"},
            "needs a value for each ? of its result, but %{} has none", name());
    if (!is_boxed(source())) return;
    const TileLayout box = source().storage(chip_.arch).layout;
    const int64_t row = constant(1).value_or(0);
    const int64_t col = constant(2).value_or(0);
    require(row % box.box_rows == 0 && col % box.box_cols == 0,
            {kSource, "start it on a box, or use pto.textract"},
            "needs offsets that are multiples of a box of {} x {}, but %{} starts at ({}, {})", box.box_rows,
            box.box_cols, name(), row, col);
  }

  void judge_reshape() {
    const auto bytes = [](Type type) {
      type.tile.compact = 0;
      return type.tile_bytes();
    };
    require(bytes(source()) == bytes(result()),
            {"npu/a2a3/TReshape.hpp:43", "keep the capacity, and narrow the valid shape"},
            "needs a result of {} bytes like its source, but %{} has {}", bytes(source()), name(),
            bytes(result()));
    require(is_boxed(source()) == is_boxed(result()), {"npu/a2a3/TReshape.hpp:46", "copy it with pto.tmov"},
            "needs a result {} boxes like its source, but %{} has slayout={}",
            is_boxed(source()) ? "with" : "without", name(), kOrderSpellings[result().tile.box_order]);
  }

  void judge_bitcast() {
    require(source().tile == result().tile,
            {"PTOAS lib/PTO/IR/PTO.cpp:13492", "change a shape or a layout with pto.treshape"},
            "may change only the element type, but turns {} into {}", to_string(source()),
            to_string(result()));
  }

  const Function& function_;
  const Chip& chip_;
  bool keeps_addresses_;
  std::vector<KernelBreach>& breaches_;
  const Op* op_ = nullptr;
  std::map<Value, int64_t> constants_;
};

}  // namespace

std::vector<KernelBreach> judge_handles(const Kernel& kernel, const Chip& chip, bool keeps_addresses) {
  std::vector<KernelBreach> breaches;
  for (const Program& program : kernel.programs)
    HandleJudge(program.function, chip, keeps_addresses, breaches).run();
  return breaches;
}

}  // namespace ptolab
