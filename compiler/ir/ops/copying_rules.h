// What the library takes of tmov, textract and tinsert.
#pragma once

#include "compiler/ir/ops/rules.h"

namespace ptolab::ops {

/// The form of tmov that packs MX scales into boxes.
inline constexpr std::string_view kPackingForm = "zz";
inline bool packs_transposed(const Op& copy) { return copy.attributes.word("grpAxis") == "axis0"; }

void copy_type_rules(Call& call);
void copy_value_rules(RunningCall& call);

void from_ub_type_rules(Call& call);
void from_ub_value_rules(RunningCall& call);

// For the copies and stores out of an accumulator.
void accumulator_type_rules(Call& call);
void accumulator_value_rules(RunningCall& call);
void quantisation_type_rules(Call& call);
void quantisation_value_rules(RunningCall& call);

/// A rule's source for each of the three copies.
struct CopySources {
  std::string_view move;
  std::string_view extract;
  std::string_view insert;

  std::string_view of(const Call& call) const {
    if (call.op.offsets().empty()) return move;
    return call.op["src"].def->at_offset ? extract : insert;
  }
};

inline bool moves(const Call& call) { return call.op.offsets().empty(); }
inline bool extracts(const Call& call) { return call.op["src"].def->at_offset; }
inline bool inserts(const Call& call) { return call.op["dst"].def->at_offset; }

/// How many of the source's elements fill a block of 32 bytes.
inline int block_elements(const Call& call) { return 32 / size_of(call.element("src")); }

inline bool is_nd(const TileType& tile) {
  return tile.order == Order::RowMajor && tile.box_order == Order::Unboxed;
}
inline bool is_nz(const TileType& tile) {
  return tile.order == Order::ColumnMajor && tile.box_order == Order::RowMajor;
}
inline bool is_zn(const TileType& tile) {
  return tile.order == Order::RowMajor && tile.box_order == Order::ColumnMajor;
}

/// `wanted` describes the layouts for which `holds` is true.
void require_layout_of(Call& call, std::string_view operand, bool holds, std::string_view wanted,
                       std::string_view source);
void require_cube_elements(Call& call, std::string_view a2a3, std::string_view a5);
void require_equal_capacities(Call& call, std::string_view source);
/// Of the operand "row" or "col".
void require_offset_multiple(RunningCall& call, std::string_view offset, int64_t of, std::string_view source);

}  // namespace ptolab::ops
