// What the parser and the printer share beyond the op table.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "models/hardware.h"

namespace ptolab {

/// Calls `visit` with each word of an op's syntax.
template <class Visit>
void for_each_word(std::string_view syntax, Visit&& visit) {
  while (!syntax.empty()) {
    const size_t end = std::min(syntax.find(' '), syntax.size());
    visit(syntax.substr(0, end));
    syntax.remove_prefix(std::min(end + 1, syntax.size()));
  }
}

/// Whether the word is `prefix` and one digit, such as t0.
inline bool names_operand(std::string_view word, char prefix) {
  return word.size() == 2 && word[0] == prefix && word[1] >= '0' && word[1] <= '9';
}

struct OpClass {
  std::string_view name;
  Pipe pipe;
};

/// The op classes of events. The first of each pipe is the one printed.
inline constexpr std::array<OpClass, 11> kOpClasses{{{"TLOAD", Pipe::MTE2},
                                                     {"TSTORE_VEC", Pipe::MTE3},
                                                     {"TSTORE_ACC", Pipe::FIX},
                                                     {"TMOV_M2S", Pipe::FIX},
                                                     {"TMOV_V2M", Pipe::FIX},
                                                     {"TMOV_M2L", Pipe::MTE1},
                                                     {"TMOV_M2B", Pipe::MTE1},
                                                     {"TMATMUL", Pipe::M},
                                                     {"TVEC", Pipe::V},
                                                     {"TVECWAIT_EVENT", Pipe::V},
                                                     {"TMOV_M2V", Pipe::V}}};

inline constexpr std::array<std::string_view, 3> kAllocKeywords{"addr", "valid_row", "valid_col"};
inline constexpr std::array<std::string_view, 3> kFifoKeywords{"gm_slot_buffer", "c2v_consumer_buf",
                                                               "v2c_consumer_buf"};
/// In place of the first, for slots that a tensor view describes.
inline constexpr std::string_view kSlotViewKeyword = "gm_slot_tensor";

}  // namespace ptolab
