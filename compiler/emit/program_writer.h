// Writes one core's program as a C++ function. Its parts: program_writer.cpp has views and synchronisation,
// tile_handles.cpp says where tiles lie, transfers.cpp and stacked_transfers.cpp have loads and stores,
// copies.cpp and fifos.cpp what their names say, and tile_calls.cpp and arranging_calls.cpp the library's
// other calls.
#pragma once

#include <functional>

#include "compiler/analysis/buffers.h"
#include "compiler/emit/fifo_layout.h"
#include "compiler/emit/scalar_writer.h"
#include "compiler/emit/stride_ranges.h"
#include "compiler/emit/window.h"
#include "compiler/ir/tile_op.h"

namespace ptolab {

class ProgramWriter final : ScalarWriter {
 public:
  ProgramWriter(const Kernel& kernel, const Program& program, const Chip& chip, bool automatic);

  /// The function's definition. Its parameters are the program's.
  std::string write(const std::string& name);

 private:
  /// A C++ variable of a tile type.
  struct Tile {
    std::string name;
    Type type;                    ///< As declared. A subview has the leading dimension of its parent.
    Shape<Term> valid;            ///< At this point of the program.
    std::optional<Term> address;  ///< Unknown in auto mode, after a pop, and where tassign changes it.
  };
  static constexpr const char* kRelu = "ReluPreMode::NormalRelu";

  static std::string call_of(std::string_view function, const std::vector<std::string>& parameters,
                             const std::vector<std::string>& arguments);
  /// The leading template argument that selects a unit-flag mode, if the op has one.
  static std::vector<std::string> phase_of(const Work& work, std::string_view type);

  void write_other(const Op& op) override;
  void forget_changes_in(const Op& op) override;
  std::vector<Term> fields_to_pass(Value value, Value result, Location where) override;
  void receive(Value value, Value result) override;

  void write_view(const Op& op);
  void write_flag(const Op& op);
  void write_token(const Op& op);
  void write_signal(const Op& op);
  void write_grid_barrier(const Op& op);
  void write_cache_op(const Op& op);
  void write_fifo_setup(const Op& op);
  void write_fifo_op(const Op& op);
  void write_slot_op(const Op& op, const Fifo& fifo);
  /// Refuses the op, or stops the kernel, unless the conditions hold.
  void write_guard(const Op& op, std::string_view action, const Conditions& conditions);
  /// Gives a long type a short name at the top of the function.
  const std::string& type_alias(const std::string& hint, const std::string& definition);

  void write_handle(const Op& op);
  /// `element` stands in for the C++ type of its elements.
  const std::string& tile_type(const Type& type, std::string_view element = {});
  /// Declares a tile without storage. Where its type has a `?`, `valid` gives the size.
  Tile declare(std::string_view hint, Type type, const Shape<Term>& valid, std::string_view element = {});
  Tile& declare_result(const Op& op, Value rows, Value cols);
  Shape<Term> valid_shape(const Type& type, Value rows, Value cols) const;
  void assign(Tile& tile, const Term& address);
  void bind_to_start_of(Tile& tile, const Tile& other);
  void write_allocation(const Op& op, Value allocation, const Term& offset);
  void write_subview(const Op& op);
  /// A window on `parent`, as a tile of about that type.
  Tile part_of(const Op& op, std::string_view hint, const Tile& parent, Type type, const Shape<Term>& origin,
               const Shape<Term>& valid);
  /// The same bytes with another valid shape; `tile` itself if it has that one.
  Tile with_valid(const Tile& tile, const Shape<Term>& valid);
  /// A scratch tile for a call that needs one, where the op has none.
  Tile supply_scratch(const TileOp& op, const Type& type);
  void declare_shared_storage();
  void bind_to_storage(Tile& tile, const Tile& storage, const Term& offset, Location where);

  void write_transfer(const TileOp& op);
  void write_prefetch(const TileOp& op);
  void write_stacked_transfer(const TileOp& op, const WindowForm& form);
  void write_unless_empty(const TileOp& op, const Shape<Term>& moved, const std::function<void()>& write);
  std::vector<CppWindow::Side> sides_of(Value window) const;
  CppWindow window_of(const TileOp& op) const;
  std::string declare_window(Value value, const CppWindow& window, GlobalLayout layout);
  void write_transfer_call(const TileOp& op, const Tile& tile, CppWindow window);
  void write_library_transfer(const TileOp& op, const Tile& tile, CppWindow window, GlobalLayout layout);
  void write_lines(const TileOp& op, const Tile& tile, const CppWindow& window, const Shape<Term>& moved);

  void write_tile_op(const Op& op);
  void write_k_alignment(const Op& op, const Tile& left);
  void write_copy(const TileOp& op);
  void add_quantisation(const TileOp& op, std::vector<std::string>& arguments) const;
  void write_matmul(const TileOp& op);
  void write_quantising(const TileOp& op);
  /// The name of the tile, or for one of pairs that of an alias whose shape counts their halves.
  std::string numbers_of(const TileOp& op, const TileOperand& operand);
  void write_element_access(const TileOp& op);
  void write_iota(const TileOp& op);
  void write_fill_pad(const TileOp& op);
  void write_call(const TileOp& op, std::string_view function, std::vector<std::string> parameters = {});
  /// For the largest valid shapes that the op's tiles may have.
  ScratchUse most_scratch_use(const TileOp& op) const;
  std::optional<Tile> scratch_for(const TileOp& op);
  std::string scalar_for(const TileOperand& scalar, const TileOperand& tile) const;
  const Tile& tile_of(const TileOperand& operand) const { return tiles_.at(operand.value); }

  /// All of a window, as the library's calls that index it take it.
  std::string declare_table(Value value, std::optional<int> stated_cols = std::nullopt);
  void write_indexed(const TileOp& op);
  void write_pattern(const TileOp& op);
  void write_matches(const TileOp& op);
  void write_sort(const TileOp& op);
  void write_merge(const TileOp& op);
  void write_histogram(const TileOp& op);
  void write_random(const TileOp& op);
  void write_triangle(const TileOp& op);
  void write_print(const TileOp& op);

  const Kernel& kernel_;
  const Program& program_;
  const Chip& chip_;
  bool automatic_;
  FifoTable fifos_;
  FifoLayout fifo_layout_;
  Timeline timeline_;
  StrideRanges stride_ranges_;
  ViewLayouts layouts_;
  std::map<const Op*, bool> k_alignment_;
  Buffers buffers_;  ///< In auto mode: the tiles that share data.

  Code aliases_{1};
  std::map<std::string, std::string> alias_of_;
  std::map<Value, Tile> tiles_;
  std::map<Value, Type> passed_types_;  ///< As declared, for each tile that a loop or branch gives.
  std::set<Value> rebound_;             ///< Tiles whose address tassign changes.
  std::map<int, Tile> storage_;  ///< In auto mode, by buffer: the tile that its members are aliases of.
  std::map<int, std::pair<std::string, std::string>> pipes_;  ///< By FIFO id: its type and its variable.
};

}  // namespace ptolab
