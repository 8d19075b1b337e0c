#pragma once

#include <map>

#include "compiler/ir/ops/rules.h"
#include "sim/interpreter/pitches.h"
#include "sim/interpreter/run_state.h"
#include "support/arithmetic.h"

namespace ptolab {

/// Runs one core's scalar code and yields its instructions on demand. It touches no tile data, and it
/// reports what is out of bounds to the run's log. An op that would leave a memory is yielded empty.
///
/// interpreter.cpp has scalars and control flow, global_steps.cpp views and scalar accesses to GM,
/// stacked_steps.cpp windows in boxes, tile_steps.cpp tile handles and ops, legality_steps.cpp their rules,
/// indexed_steps.cpp gathers from GM, signal_steps.cpp flags and signals, and fifo_steps.cpp what passes
/// between cores.
class Interpreter final : public InstructionStream {
 public:
  Interpreter(RunState& run, CoreId core);

  const ExecutedOp* next() override;

 private:
  /// A tensor view, or a pointer if its rank is 0.
  struct View {
    int32_t buffer = 0;
    int32_t rank = 0;
    int64_t offset = 0;  ///< In bytes, as are the strides.
    std::array<int64_t, kMaxViewRank> shape{};
    std::array<int64_t, kMaxViewRank> strides{};
  };
  struct Window {
    GlobalRef global;
    Shape<int64_t> room;  ///< How much of it lies inside its view.
    FiveSides<GlobalRef::Dimension> sides;
    FiveSides<int64_t> inside{1, 1, 1, 1, 1};  ///< How much of each side lies inside the view.
  };
  struct Handle : HeldTile {
    int64_t end = 0;  ///< Of its storage's bytes.
  };
  /// The gather from GM, or the scatter to it, that is under way.
  struct IndexedCall {
    int step = 0;
    bool runs = false;
    TileRef data;
    std::vector<Word> indices;
    Taint taint = 0;
  };
  struct FifoPosition {
    int64_t moved = 0;
    int64_t freed = 0;  ///< For the producer of views, those that it has pushed.
  };

  struct Token {
    uint16_t gets = 0;
    PerPipe<int64_t> held{};
    PerPipe<const DecodedOp*> got_at{};
  };

  View& view(Value value) { return views_[code_.slots[value]]; }
  Window& window(Value value) { return windows_[code_.slots[value]]; }
  Handle& handle(Value value) { return handles_[code_.slots[value]]; }
  const Type& type_of(Value value) const { return code_.program->function.type_of(value); }
  const std::string& name_of(Value value) const { return code_.program->function.values[value].name; }
  Taint taint_of_operands(const Op& op) const;
  void assign(Value value, Word word, Taint taint) {
    registers_[value] = word;
    taints_[value] = taint;
  }

  void bind_arguments();
  void count_steps(int64_t steps, const Step& at);
  double entries_left(const DecodedOp& loop) const;
  bool enter_loop(const Step& step);
  bool repeat_while(const Step& step);
  void run_token(const DecodedOp& decoded);
  void report_held_tokens();
  void decide(const DecodedOp& decoded, Taint taint, int outcome);
  void note_reached(const DecodedOp& decoded) { run_.record.reach[decoded.index].add(own_reach_); }
  void note_compared(Word number);
  void check_index(const DecodedOp& decoded, Word index, Word last, Taint taint);
  void run_other(const DecodedOp& decoded);
  void access_array(const DecodedOp& decoded);
  /// Whether a made-up argument decided that a later iteration or block runs this op.
  bool reached_by_assumption(const DecodedOp& decoded) const;
  template <class Message>
  void fault(FaultKind kind, const DecodedOp& decoded, Taint taint, Message&& message) {
    run_.record.fault_taint |= taint;
    run_.record.log.add(kind, &decoded.site, nullptr, taint != 0 || reached_by_assumption(decoded), message);
  }

  void hand_over_tile(const DecodedOp& decoded);
  void cast_pointer(const Op& op);

  void make_view(const DecodedOp& decoded);
  /// A window as the view that a further partition cuts.
  View as_view(Value part);
  void partition(const Op& op);
  void read_dimension(const DecodedOp& decoded);
  void access_scalar(const DecodedOp& decoded);
  void clean_cache(const DecodedOp& decoded);
  /// Reports a GM access that leaves its buffer. Returns false if it is too far out to simulate.
  bool check_global(const DecodedOp& decoded, const GlobalRef& global, Taint taint);

  void define_handle(const DecodedOp& decoded, int64_t address);
  void set_valid(const DecodedOp& decoded, Value tile, Value rows, Value cols);
  void subview(const DecodedOp& decoded);
  void select_slot(const DecodedOp& decoded);
  void run_tile_op(const DecodedOp& decoded, ExecutedOp& out);
  /// Where in the tile the op's offsets lead.
  Shape<int64_t> offset_into(const TileOp& op, Value tile);
  bool place_tiles(const DecodedOp& decoded, Taint offset_taint, ExecutedOp& out);
  bool place_window(const DecodedOp& decoded, Shape<int64_t> shape, ExecutedOp& out);
  [[gnu::noinline]] Shape<int64_t> stacked_shape(const DecodedOp& decoded);
  /// Narrows `global` to that shape of the stack. Returns how much of the stack lies inside its view.
  [[gnu::noinline]] Shape<int64_t> place_stack(const DecodedOp& decoded, Shape<int64_t> shape,
                                               GlobalRef& global);
  bool place_tile(const DecodedOp& decoded, Value tile, Shape<int64_t> shape, Shape<int64_t> offset,
                  Taint offset_taint, TileRef& out);
  [[gnu::noinline]] bool place_scratch(const DecodedOp& decoded, Work& work);
  [[gnu::noinline]] void report_misplaced(const DecodedOp& decoded, Value tile, const TileRef& ref,
                                          Taint taint);
  [[gnu::noinline]] void judge(const DecodedOp& decoded, const ExecutedOp& executed);
  /// Returns whether the op found nothing and changed no pitch.
  [[gnu::noinline]] bool follow_pitches(const DecodedOp& decoded, const ExecutedOp& executed);
  void note_work(const DecodedOp& decoded, const Work& work);

  void run_indexed(const DecodedOp& decoded);
  bool read_indices(const DecodedOp& decoded);
  bool read_global_indices(const DecodedOp& decoded);
  void resolve_indices(const DecodedOp& decoded);
  void move_indexed(const DecodedOp& decoded);
  void stage_elements(const DecodedOp& decoded);
  void scatter_piece(const DecodedOp& decoded, const TileRef& tile, const GlobalRef& global, bool combines);
  std::optional<GlobalRef> indexed_piece(const DecodedOp& decoded, Word index, int64_t count,
                                         bool by_elements);
  int64_t neighbours_from(const DecodedOp& decoded, int64_t at);
  bool lies_in_window(const DecodedOp& decoded, Value value, Shape<int64_t> end);
  bool is_contiguous(const DecodedOp& decoded, Value value, int64_t count);
  ExecutedOp& enqueue_piece(const DecodedOp& decoded, Pipe pipe, const Work& work);
  void enqueue_handshake(const DecodedOp& decoded, Pipe from, Pipe to);

  void check_id(const DecodedOp& decoded, Word id, int ids);
  void run_flag(const DecodedOp& decoded, ExecutedOp& out);
  void run_signal(const DecodedOp& decoded);
  void push(const DecodedOp& decoded);
  void pop(const DecodedOp& decoded);
  void free_slot(const DecodedOp& decoded);
  ExecutedOp& enqueue(const DecodedOp& decoded, InstructionKind kind, Pipe pipe, int id = 0);
  void enqueue_fifo_wait(const DecodedOp& decoded, int id);
  void enqueue_slot_marker(const DecodedOp& decoded, int64_t position);
  GlobalRef global_slot(const DecodedOp& decoded, int64_t position, const TileRef& tile, Element element);
  /// Returns the slot's position.
  int64_t await_free_slot(const DecodedOp& decoded);
  void bind_slot(const DecodedOp& decoded, int64_t position);
  int half_taken(const DecodedOp& decoded);
  ExecutedOp& enqueue_push(const DecodedOp& decoded, const TileRef& from);
  void push_to_ring(const DecodedOp& decoded, int64_t position, const TileRef& tile);
  void judge_halves(const DecodedOp& decoded, const TileRef& tile);
  void copy_across(const DecodedOp& decoded);

  RunState& run_;
  CoreId core_;
  Reach own_reach_;
  const Bytecode& code_;
  const Step* step_;
  std::vector<Word> registers_;
  std::vector<Taint> taints_;
  std::vector<View> views_;
  std::vector<Window> windows_;
  std::vector<Handle> handles_;
  std::vector<std::vector<Word>> arrays_;
  std::map<int, FifoPosition> fifos_;
  std::vector<Token> tokens_;  ///< Empty until one is used.
  Pitches pitches_;
  IndexedCall indexed_;
  ExecutedOp current_;
  /// The instructions of an op that makes several, and how many of them have been yielded.
  std::vector<ExecutedOp> queued_;
  size_t yielded_ = 0;
};

}  // namespace ptolab
