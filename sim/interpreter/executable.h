// A kernel decoded into flat steps, once, for any number of runs.
#pragma once

#include <deque>

#include "compiler/ir/fifo.h"
#include "models/chip.h"
#include "sim/executed_op.h"
#include "sim/interpreter/endless_loop.h"

namespace ptolab {

/// All that can be worked out about an op before it runs.
struct DecodedOp {
  Site site;
  int index = 0;                      ///< Among all decoded ops of the kernel.
  const DecodedOp* parent = nullptr;  ///< The enclosing loop or branch.
  Pipe pipe = Pipe::S;
  SignalScope scope = SignalScope::CubeVector;
  OpTraits traits;
  Work work;
  bool window_flipped = false;
  /// Of a tile that the op defines, with the valid shape of its type. For a push, what arrives.
  TileRef storage;
  Fifo fifo;
  int64_t least_steps = 0;         ///< A lower bound for one iteration of a loop.
  int steady_within = 0;           ///< For how many of the loops around it a loop's bounds stay the same.
  Value trip_register = kNoValue;  ///< It counts how often an scf.while has repeated.
  EndlessLoopTest endless;

  const Op& op() const { return *site.op; }
};

// clang-format off
enum class StepCode : uint8_t {
  AddIndex, MultiplyIndex, Integer, LimitIndex, Real, Compare, Cast, Select, CopyScalar, CopyView, CopyWindow,
  CopyTile, EnterLoop, RepeatLoop, RepeatWhile, Branch, Jump, Flag, Partition, Tile, Other, End,
};
// clang-format on

struct Step {
  StepCode code = StepCode::End;
  OpCode op_code = OpCode::Return;
  Element element = Element::Index;  ///< Of the result.
  uint8_t variant = 0;               ///< A comparison's predicate, or the type that a cast starts from.
  uint32_t cost = 0;                 ///< In scalar operations.
  Value result = kNoValue;
  std::array<Value, 3> operands{};
  int32_t target = 0;
  const DecodedOp* decoded = nullptr;
};

/// A gather from GM, or a scatter to it, takes so many steps.
inline constexpr int kIndexedSteps = 3;

struct Bytecode {
  const Program* program = nullptr;
  std::vector<Step> steps;
  /// One register for each value, with the constants in place.
  std::vector<Word> registers;
  /// Where a value that is no scalar lives in the table for its kind. Pointers count as views.
  std::vector<int32_t> slots;
  EnumArray<TypeKind, int32_t, 8> slot_counts{};
};

class Executable {
 public:
  /// `kernel` must have been placed, and must outlive this, as must `chip`.
  Executable(const Kernel& compiled, const Chip& target);
  Executable(const Executable&) = delete;

  const Bytecode& code_for(CoreKind core) const {
    return core == CoreKind::Cube ? code.front() : code.back();
  }
  LaunchShape shape(int blocks) const;

  /// A rule that an op breaks whatever the arguments are.
  struct Breach {
    const Site* site;
    std::string message;
    bool is_warning = false;
  };

  const Kernel& kernel;
  const Chip& chip;
  std::vector<Bytecode> code;
  std::deque<DecodedOp> ops;
  std::vector<Breach> breaches;
  std::deque<Site> sites_as_written;  ///< Of the kernel's own breaches, whose ops may be gone.
  bool takes_tiles = false;
  int vector_cores = 0;
  /// For each parameter, whether any op may write through it.
  std::vector<bool> written;
  /// Whether control flow or addresses depend on data that the kernel computes.
  bool needs_values = false;
  /// Whether some signal involves every block, so that they must all be on the chip together.
  bool couples_blocks = false;
};

}  // namespace ptolab
