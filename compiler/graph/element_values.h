// Single elements at compile time, with the values that the kernels would give them.
#pragma once

#include <array>

#include "compiler/graph/tensor_ir.h"

namespace ptolab::graphs {

Word read_element(const std::string& bytes, Element element, int64_t index);
/// Rounds or wraps `word` to the type.
void write_element(std::string& bytes, Element element, int64_t index, Word word);

Word cast_element(Word word, Element from, Element to);
/// `from` is the type of the first operand. Those beyond the op's arity are not read.
Word map_element(MapOp op, Element from, Element to, const std::array<Word, 4>& x);

}  // namespace ptolab::graphs
