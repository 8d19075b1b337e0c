// The stream that the interpreter yields and that values, checker and timing model consume.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "models/work.h"
#include "support/places.h"

namespace ptolab {

struct Op;

enum class InstructionKind : uint8_t {
  Work,       ///< A tile op or a scalar memory access, on `pipe`.
  SetFlag,    ///< Queued on `pipe`; raises (`pipe`, `peer`, `id`) once that pipe's earlier work is done.
  WaitFlag,   ///< Holds `pipe` until (`peer`, `pipe`, `id`) is raised, and clears it.
  Barrier,    ///< Holds `pipe` until its earlier work is done. On All, holds S until every pipe is.
  CrossSet,   ///< Queued on `pipe`; signals `id` to `scope` once that pipe's earlier work is done.
  CrossWait,  ///< Holds `pipe` until signal `id` of `scope` has arrived, and consumes it.
  /// Holds `pipe` until every earlier get of its token has been released. `id` is a BufferTicket.
  GetBuffer,
  ReleaseBuffer,  ///< Queued on `pipe`; releases token `id` once that pipe's earlier work is done.
};

/// A buffer token, and a place in the line for it. Places wrap round, far beyond what the queues hold.
struct BufferTicket {
  uint16_t token = 0;
  uint16_t place = 0;  ///< How many gets of the token come earlier in the program.

  static BufferTicket of(int32_t id) {
    return {static_cast<uint16_t>(id % kBufferTokens), static_cast<uint16_t>(id / kBufferTokens)};
  }
  int32_t id() const { return place * kBufferTokens + token; }
};

/// Who hears a cross-core signal. A wait passes once every sender of its scope has set the id as often
/// as this core has now waited for it.
enum class SignalScope : uint8_t {
  SameKind,      ///< Every core of the sender's kind in the launch, itself included.
  VectorPair,    ///< The vector cores of the sender's block, itself included.
  CubeVector,    ///< From a block's cube core to each of its vector cores, or from all of those to it.
  Grid,          ///< Every core of the launch.
  FirstVector,   ///< A5: between a block's cube core and its first vector core alone.
  SecondVector,  ///< The same with the second.
};

/// The place that an instruction came from. It outlives the run, so its address can serve as a key.
struct Site {
  std::string_view name;  ///< Such as "pto.tload".
  Location where;         ///< From as_reported().
  const Op* op = nullptr;

  /// Its machine code with the scalar code that leads to it, as estimated.
  struct Code {
    uint32_t program = 0;
    uint32_t offset = 0;
    uint32_t bytes = 0;
  };
  Code code{};
};

struct Instruction {
  InstructionKind kind = InstructionKind::Work;
  Pipe pipe = Pipe::S;
  Pipe peer = Pipe::S;
  SignalScope scope = SignalScope::CubeVector;
  int32_t id = 0;
  /// Scalar operations that the core ran since the previous instruction.
  uint32_t scalar_operations = 0;
  uint32_t float_operations = 0;  ///< Those of them that are floating-point arithmetic.
  const Site* site = nullptr;

  // The rest is meaningful for Work only.
  Work work;
  /// Under ideal synchronisation, for each pipe: this instruction may start once the first so many Work
  /// instructions that this core gave that pipe are complete. All zero otherwise.
  PerPipe<uint32_t> producers{};
};

/// One core's share of a launch.
struct CoreId {
  int block = 0;
  CoreKind kind = CoreKind::Vector;
  int subblock = 0;
};

struct LaunchShape {
  int blocks = 1;
  bool cube = false;     ///< Whether a block has a cube core.
  int vector_cores = 1;  ///< Vector cores of one block: 1 without a cube core, otherwise 0, 1 or 2.
};

class InstructionStream {
 public:
  virtual ~InstructionStream() = default;

  /// The next instruction, valid until the next call; null at the end. After an instruction that holds
  /// S (any on S, or a full barrier), call this only once every set that it waits for has been yielded.
  /// May throw InputError.
  virtual const Instruction* next() = 0;
};

/// A kernel with its arguments, ready to run once.
class Launch {
 public:
  virtual ~Launch() = default;

  virtual LaunchShape shape() const = 0;
  /// Called once for each core of each block.
  virtual std::unique_ptr<InstructionStream> start(CoreId core) = 0;
};

}  // namespace ptolab
