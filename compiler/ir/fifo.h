// The FIFOs that carry tiles between a block's cube core and its vector cores.
#pragma once

#include "compiler/ir/kernel.h"

namespace ptolab {

enum class Split : uint8_t { Whole, Rows, Columns };

/// One direction of a FIFO, as a push, pop or free sees it.
struct Fifo {
  int id = 0;
  CoreKind consumer = CoreKind::Vector;
  int64_t slot_bytes = 0;
  int slots = 0;
  /// Slots in the consumer's ring. On A2/A3 they are copies of the slots in GM, and may be fewer.
  int local_slots = 0;
  /// The ring's address, a value of the function that holds the op.
  Value ring = kNoValue;
  Split split = Split::Whole;

  /// Distinct for each direction of each FIFO.
  int channel() const { return id * 2 + (consumer == CoreKind::Cube ? 1 : 0); }
};

/// Of an initialize_pipe: 1 to the vector cores, 2 to the cube core, or 3 for both.
int directions_of(const Op& init);
/// Its id and slots.
Fifo fifo_set_up_by(const Op& init);

/// Finds the FIFO of each push, pop and free of one function.
class FifoTable {
 public:
  FifoTable(const Program& program, Arch arch);
  /// Throws InputError if the FIFO is not initialised for that direction.
  Fifo of(const Op& op) const;
  const std::vector<const Op*>& initialisers() const { return initialisers_; }

 private:
  CoreKind core_;
  Arch arch_;
  std::vector<const Op*> initialisers_;
};

/// What a reserve_buffer asks for. The base is absent until it has been placed.
struct Reservation {
  Space space = Space::UB;
  int64_t bytes = 0;
  std::optional<int64_t> base;
};
Reservation reservation_of(const Op& reserve);

/// The other program's reserve_buffer that an import names.
const Op& reserved_by_peer(const Kernel& kernel, CoreKind importer, const Op& import);

/// Throws InputError unless both sides of every FIFO exist and agree.
void verify_fifos(const Kernel& kernel);

/// How many vector cores of a block run the vector program. On A5, FIFOs that split no tile link the
/// cube core to the first vector core alone.
int vector_cores_per_block(const Kernel& kernel);

}  // namespace ptolab
