// The rules of the families that rearrange, gather and sort. Each serves both architectures.
#pragma once

#include "compiler/ir/ops/arranging.h"
#include "compiler/ir/ops/families.h"

namespace ptolab::ops::arranging {

inline Shape<TouchedSide> whole_tile(const TileOperand& operand) {
  return {{operand.tile().rows}, {operand.tile().cols}};
}
inline OperandDef looks_up(std::string_view name) { return {.name = name, .is_table = true}; }

/// The source of a rule on the call's architecture.
inline std::string_view in_library(const Call& call, std::string_view a2a3, std::string_view a5) {
  return call.on_a5() ? a5 : a2a3;
}
/// The integers and floats of 1, 2 and 4 bytes that both architectures have.
inline constexpr std::array kCommonElements{Element::I8,  Element::U8,   Element::I16,
                                            Element::U16, Element::I32,  Element::U32,
                                            Element::F16, Element::BF16, Element::F32};

void require_element_bytes(Call& call, std::string_view operand, int least, int most,
                           std::string_view source);
/// Row-major and unboxed.
void require_rows(Call& call, std::initializer_list<std::string_view> operands, std::string_view source);
void require_on_a5(Call& call, std::string_view source);

void fill_types(Call& call);
void fill_values(RunningCall& call);
void iota_types(Call& call);
void row_expand_types(Call& call);
void row_expand_values(RunningCall& call);
void col_expand_types(Call& call);
void transpose_types(Call& call);
void concat_types(Call& call);
void concat_values(RunningCall& call);
void counted_concat_types(Call& call);
void fill_pad_types(Call& call);
void triangle_types(Call& call);
void random_types(Call& call);
void print_types(Call& call);

void gather_types(Call& call);
void pattern_gather_types(Call& call);
void pattern_gather_values(RunningCall& call);
void matches_types(Call& call);
void matches_values(RunningCall& call);
void block_gather_types(Call& call);
void block_gather_values(RunningCall& call);
void scatter_types(Call& call);
void scatter_values(RunningCall& call);
void pattern_scatter_types(Call& call);
void pattern_scatter_values(RunningCall& call);

void sort_types(Call& call);
void sort_values(RunningCall& call);
void merge_runs_types(Call& call);
void merge_runs_values(RunningCall& call);
void merge_lists_types(Call& call);
void histogram_types(Call& call);
void histogram_values(RunningCall& call);

void indexed_types(Call& call);
void indexed_values(RunningCall& call);

}  // namespace ptolab::ops::arranging
