// The FIFOs that carry tiles, or slots of GM, between a block's cube core and its vector cores.
#pragma once

#include <unordered_map>

#include "compiler/ir/fixpipe.h"
#include "compiler/ir/kernel.h"

namespace ptolab {

/// In the last two, the first vector core has one row or column more than the second.
enum class Split : uint8_t { Whole, Rows, Columns, OddRows, OddColumns };

/// One of the conversions that `acc_push_epilogue` may name.
struct FixpipeMode {
  std::string_view name;
  std::string_view cpp;
  Element from;
  Element to;
  Quantisation quantisation = Quantisation::None;
  bool only_on_a5 = false;
};

/// What the fix pipe does to each accumulator that is pushed.
struct Epilogue {
  enum class Layout : uint8_t { Rows, Columns, Boxes };
  static constexpr EnumNames<Layout, 3> kLayoutSpellings{{{"nz2nd", "nz2dn", "nz2nz"}}};

  Layout layout = Layout::Rows;
  const FixpipeMode* mode = nullptr;  ///< Null if the type stays.
  bool relu = false;

  Quantisation quantisation() const { return mode == nullptr ? Quantisation::None : mode->quantisation; }
  bool operator==(const Epilogue&) const = default;
};

/// One direction of a FIFO, as a push, pop or free sees it. Its values are of the function that holds the op.
struct Fifo {
  int id = 0;
  CoreKind consumer = CoreKind::Vector;
  int64_t slot_bytes = 0;
  int slots = 0;
  /// Slots in the consumer's ring. On A2/A3 they are copies of the slots in GM, and may be fewer.
  int local_slots = 0;
  Value ring = kNoValue;  ///< Its address.
  /// The view of the first slot, if the FIFO hands over views of GM and has no ring.
  Value first_slot = kNoValue;
  Split split = Split::Whole;
  Value subblock = kNoValue;  ///< Which half the op takes, if it names one.
  std::optional<Epilogue> epilogue;
  Value parameter = kNoValue;  ///< The scale, or the tile of parameters, that a push quantises with.

  /// Distinct for each direction of each FIFO.
  int channel() const { return id * 2 + (consumer == CoreKind::Cube ? 1 : 0); }
  bool carries_views() const { return first_slot != kNoValue; }
};

inline bool uses_fifo(const Op& op) { return op.code() >= OpCode::Push && op.code() <= OpCode::Free; }
int fifo_id_of(const Op& op);
/// The tile or view that the op hands over, if it names one.
Value entry_of(const Op& op);
/// Whether a pop's first two operands are its valid shape.
inline bool states_valid_shape(const Op& pop) { return pop.operands.size() >= 2; }

/// Of an initialize_pipe: 1 to the vector cores, 2 to the cube core, or 3 for both.
int directions_of(const Op& init);
/// Its id, slots and epilogue.
Fifo fifo_set_up_by(const Op& init);

/// Finds the FIFO of each push, pop and free of one function.
class FifoTable {
 public:
  FifoTable(const Program& program, Arch arch);
  /// Throws InputError if the FIFO is not initialised for that direction.
  Fifo of(const Op& op) const;
  const std::vector<const Op*>& initialisers() const { return initialisers_; }
  /// Null if there is none.
  const Op* initialiser(int id) const;

 private:
  void gather(const Block& block);

  const Function& function_;
  CoreKind core_;
  Arch arch_;
  std::vector<const Op*> initialisers_;
  std::unordered_map<const Op*, Value> parameters_;  ///< By push.
};

/// The type of the first tile or view that the consumer pops. Null if it pops none.
const Type* popped_type(const Kernel& kernel, const Fifo& fifo);

/// What a reserve_buffer asks for. The base is absent until it has been placed.
struct Reservation {
  Space space = Space::UB;
  int64_t bytes = 0;
  std::optional<int64_t> base;
};
Reservation reservation_of(const Op& reserve);

/// The other program's reserve_buffer that an import names.
const Op& reserved_by_peer(const Kernel& kernel, CoreKind importer, const Op& import);

/// How many vector cores of a block run the vector program. On A5, FIFOs that split no tile link the
/// cube core to the first vector core alone.
int vector_cores_per_block(const Kernel& kernel);

}  // namespace ptolab
