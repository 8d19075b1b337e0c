// Reading a tile op through its row of the op table: operand roles, pipe, and what the library hides.
#pragma once

#include "compiler/ir/ir.h"

namespace ptolab {

struct TileOperands {
  Value destination = kNoValue;
  /// In the order of Work::sources: an accumulator comes last, although the syntax has it first.
  std::array<Value, 3> sources{kNoValue, kNoValue, kNoValue};
  Value scratch = kNoValue;
  std::array<Value, 2> scalars{kNoValue, kNoValue};
  Value window = kNoValue;
  bool scalar_first = false;  ///< As in s / a.
};

/// Whether the op's last operand stands in `outs(...)`.
inline bool has_outs(Form form) { return form != Form::GetElement && form != Form::Print; }
inline bool is_matmul(Form form) { return form >= Form::Matmul && form <= Form::MatmulBias; }

enum class Comparison : uint8_t { Eq, Ne, Lt, Le, Gt, Ge };
inline constexpr EnumNames<Comparison, 6> kComparisonNames{{{"eq", "ne", "lt", "le", "gt", "ge"}}};

/// Throws InputError unless the operands are those that the table asks for.
TileOperands operands_of(const Op& op, const Function& function);

/// For any op that runs on a pipe. Throws InputError if the target has no path between its memories.
Pipe pipe_of(const Op& op, const Function& function, Arch arch);

/// On a store: no other execution of a store so marked touches its bytes, so they need no order among
/// themselves. Likewise on the loads that fill a boxed tile one line at a time.
inline constexpr std::string_view kApartAttribute = "ptolab.apart";

/// The longest stride in GM, in elements, with which one load can fill several lines of a boxed tile in L1.
inline int64_t most_l1_stride(Arch arch) { return arch == Arch::A2A3 ? UINT16_MAX : INT64_MAX; }

Arithmetic arithmetic_of(Formula formula);

/// The parts of a tile op's Work that do not depend on addresses or shapes.
Work work_of(const Op& op, const Function& function);

/// Whether the destination may start at the first byte of source `index`, given equal rows.
bool may_overwrite(const Op& op, const Function& function, int index);

/// The rounding of a conversion.
Rounding rounding_of(const Op& op, const Function& function);
bool saturates(const Op& conversion);
/// Whether a copy out of an accumulator sets negative values to zero.
bool applies_relu(const Op& copy);

/// Whether the library call overwrites the scratch bytes at the top of UB.
bool uses_library_scratch(const Op& op, const Function& function, Arch arch);

/// Whether the library call itself sets and awaits flags to or from S. They have this id.
bool uses_library_flags(const Op& op, const Function& function, Arch arch);
inline constexpr int kLibraryEventId = 0;

/// Whether a flag is one that such a call may use.
inline bool is_library_flag(Pipe from, Pipe to, int id) {
  return id == kLibraryEventId && (from == Pipe::S || to == Pipe::S);
}

}  // namespace ptolab
