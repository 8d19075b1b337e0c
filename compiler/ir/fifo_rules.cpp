#include "compiler/ir/fifo_rules.h"

#include <set>

#include "compiler/ir/across_cores.h"
#include "compiler/ir/ops/copying_rules.h"
#include "support/places.h"

namespace ptolab {
namespace {

int signals_of(const Op& init) { return directions_of(init) == 3 ? 4 : 2; }

/// One bit for each signal id that the kernel uses itself.
uint32_t taken_signals(const Kernel& kernel) {
  constexpr uint32_t kOfGridBarriers = 0xF << 11;
  uint32_t taken = 0;
  for (const Program& program : kernel.programs) {
    walk(program.function.body, [&](const Op& op) {
      if (op.code() == OpCode::GridBarrier) taken |= kOfGridBarriers;
      if (op.code() == OpCode::CrossSet && op.operands.empty())
        taken |= 1U << (op.immediates[2] & (kSecondVectorIds - 1));
    });
  }
  return taken;
}

class FifoJudge {
 public:
  explicit FifoJudge(const Kernel& kernel) : kernel_(kernel), first_signals_(first_signals_of(kernel)) {}

  std::vector<FifoBreach> run() {
    for (const Program& program : kernel_.programs) {
      function_ = &program.function;
      const FifoTable table(program, kernel_.arch);
      std::set<int> initialised;
      walk(function_->body, [&](const Op& op) {
        op_ = &op;
        if (op.code() == OpCode::InitializeFifo) {
          initialised.insert(fifo_id_of(op));
          judge_initialiser(op, program.core);
        } else if (op.code() == OpCode::SetQuantisation && type(op.operands[0]).kind == TypeKind::Tile) {
          judge_parameters(type(op.operands[0]).element);
        } else if (uses_fifo(op)) {
          require(initialised.contains(fifo_id_of(op)), {"npu/a2a3/TPush.hpp:484", "initialise it first"},
                  "uses FIFO {} before it is initialised", fifo_id_of(op));
          judge_use(op, table.of(op));
        }
      });
    }
    return std::move(breaches_);
  }

 private:
  /// Whether a FIFO splits its tiles, and the first op that said so.
  struct Splitting {
    bool splits;
    Location where;
  };

  const Type& type(Value value) const { return function_->type_of(value); }
  bool on_a5() const { return kernel_.arch == Arch::A5; }

  template <class... Args>
  void require(bool holds, const Rule& rule, fmt::format_string<Args...> text, Args&&... args) {
    if (holds || (!breaches_.empty() && breaches_.back().op == op_)) return;
    breaches_.push_back({op_, breach_message(op_->info->name, kernel_.arch, rule,
                                             fmt::format(text, std::forward<Args>(args)...))});
  }

  void note_splitting(int id, bool splits) {
    const Splitting& first = splitting_.try_emplace(id, Splitting{splits, op_->location}).first->second;
    require(first.splits == splits,
            {"PTOAS lib/PTO/Transforms/PTOInferValidatePipeInitPass.cpp:202", "use a FIFO for each"},
            "has FIFO {} carry {} tiles, but {} has it carry {} ones", id, splits ? "split" : "whole",
            line_name(first.where, op_->location), splits ? "whole" : "split");
  }

  void judge_initialiser(const Op& init, CoreKind core) {
    const Fifo fifo = fifo_set_up_by(init);
    const Program* peer = kernel_.program_for(other_than(core));
    require(peer != nullptr && FifoTable(*peer, kernel_.arch).initialiser(fifo.id) != nullptr,
            {"npu/a2a3/TPush.hpp:505", "initialise it there too"},
            "needs another end of FIFO {}, but no {} function has one", fifo.id,
            kCoreKindNames[other_than(core)]);
    require(&kernel_.programs[0].function != function_ || first_signals_.contains(fifo.id),
            {"PTOAS lib/PTO/Transforms/PTOResolveReservedBuffersPass.cpp:390", "use fewer FIFOs or signals"},
            "finds that FIFO {} needs {} cross-core signal ids in a row, but too few of the {} are free",
            fifo.id, signals_of(init), kSecondVectorIds);
    require(!any_op(function_->body,
                    [&](const Op& op) {
                      return op.code() == OpCode::DeclareView && op.results[0] == init.operands[0];
                    }),
            {"npu/a2a3/TAlloc.hpp:39", "make the view from a pointer"},
            "needs slots in GM, but their view has no address");
    if (init.attributes.find("nosplit") != nullptr) note_splitting(fifo.id, !init.attributes.flag("nosplit"));
    if (!fifo.epilogue) return;
    require(init.attributes.flag("nosplit"), {"PTOAS lib/PTO/IR/PTO.cpp:18673", "add it"},
            "with acc_push_epilogue needs nosplit = true, but lacks it");
    require(popped_type(kernel_, fifo) != nullptr, {"PTOAS lib/PTO/IR/PTO.cpp:20406", "pop from it"},
            "with acc_push_epilogue needs a pop to give its tiles a type, but FIFO {} has none", fifo.id);
    if (on_a5()) return;
    require(fifo.epilogue->layout == Epilogue::Layout::Rows, {"npu/a2a3/TPush.hpp:390", "use that"},
            "pops rows from GM, so it needs layout = nz2nd, but has {}",
            Epilogue::kLayoutSpellings[fifo.epilogue->layout]);
    if (const FixpipeMode* mode = fifo.epilogue->mode)
      require(!mode->only_on_a5, {"PTOAS lib/PTO/IR/PTO.cpp:18736", "convert on the vector cores"},
              "lacks quant = {}, which only A5 has", mode->name);
  }

  void judge_parameters(Element element) {
    using enum Element;
    require(on_a5() ? element == F16 || element == BF16 || element == F32 : element == I64 || element == U64,
            {"PTOAS lib/PTO/IR/PTO.cpp:20947", "declare a tile of that type at the parameters' address"},
            "needs a tile of {}, but has one of {}", on_a5() ? "f16, bf16 or f32" : "i64 or ui64",
            kElementNames[element]);
  }

  void judge_use(const Op& op, const Fifo& fifo) {
    note_splitting(fifo.id, fifo.split != Split::Whole);
    require(fifo.subblock == kNoValue || fifo.split != Split::Whole,
            {"PTOAS lib/PTO/IR/PTO.cpp:19243", "remove it"},
            "takes aiv_subblockid only with a split, but has split = 0");
    if (op.code() == OpCode::Free) return;
    const Type& entry = type(entry_of(op));
    if (fifo.carries_views())
      return require(fifo.split == Split::Whole || op.info->name.ends_with("aiv") ||
                         std::ranges::count(entry.shape, kDynamic) == 0,
                     {"npu/a2a3/TAlloc.hpp:22", "state them"},
                     "finds a core's half by the sizes in the view's type, but has {}", to_string(entry));
    if (op.code() == OpCode::Push) return judge_push(fifo, entry);
    require(
        !states_valid_shape(op) || (entry.tile.valid_rows == kDynamic && entry.tile.valid_cols == kDynamic),
        {"PTOAS lib/PTO/IR/PTO.cpp:19410", "declare it so"},
        "with a valid shape needs valid=?x? in its type, but has {}", to_string(entry));
    const FixpipeMode* mode = fifo.epilogue ? fifo.epilogue->mode : nullptr;
    require(mode == nullptr || mode->quantisation != Quantisation::PerColumn || entry.element != Element::U8,
            {"PTOAS lib/PTO/IR/PTO.cpp:19659", "pop si8, and use pto.bitcast"},
            "needs signed bytes after a quantisation by column, but has ui8");
  }

  void judge_push(const Fifo& fifo, const Type& sent) {
    const TileType& tile = sent.tile;
    if (fifo.parameter != kNoValue && type(fifo.parameter).kind == TypeKind::Tile) {
      const int64_t wanted = int64_t{tile.valid_cols} * kQuantisationParameterBytes;
      require(wanted <= type(fifo.parameter).tile_bytes(),
              {"common/arch/memory/tmov_common.hpp:86", "give it 8 bytes for each column"},
              "reads {} bytes of parameters for {} columns, but %{} has {}", wanted, tile.valid_cols,
              function_->values[fifo.parameter].name, type(fifo.parameter).tile_bytes());
    }
    if (!on_a5()) return;
    if (fifo.consumer == CoreKind::Vector)
      return require(fifo.split != Split::Columns || tile.cols % 32 == 0,
                     {"npu/a5/TPush.hpp:226", "widen it, or split its rows"},
                     "splits columns, so it needs a multiple of 32, but the tile has {}", tile.cols);
    const Type* popped = popped_type(kernel_, fifo);
    if (popped != nullptr && popped->tile.box_order != Order::Unboxed)
      require(
          !ops::is_nd(tile) || popped->tile.cols * size_of(sent.element) == 32,
          {"npu/a5/TInsert.hpp:605", "copy it with pto.tmov to a tile that has, and push that"},
          "copies the bytes as they lie, so it needs a tile with boxes like the popped one, but it has none");
  }

  const Kernel& kernel_;
  std::map<int, int> first_signals_;
  const Function* function_ = nullptr;
  const Op* op_ = nullptr;
  std::map<int, Splitting> splitting_;
  std::vector<FifoBreach> breaches_;
};

}  // namespace

std::map<int, int> first_signals_of(const Kernel& kernel) {
  std::map<int, int> firsts;
  uint32_t taken = taken_signals(kernel);
  const FifoTable table(kernel.programs[0], kernel.arch);
  for (const Op* init : table.initialisers()) {
    const uint32_t wanted = (1U << signals_of(*init)) - 1;
    int first = 0;
    while ((taken & wanted << first) != 0) ++first;
    if (first + signals_of(*init) <= kSecondVectorIds && firsts.try_emplace(fifo_id_of(*init), first).second)
      taken |= wanted << first;
  }
  return firsts;
}

std::vector<FifoBreach> judge_fifos(const Kernel& kernel) {
  if (!any_op(kernel, [](const Op& op) { return op.code() == OpCode::InitializeFifo; })) return {};
  return FifoJudge(kernel).run();
}

}  // namespace ptolab
