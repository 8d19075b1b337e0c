// The C++ that calls a user's entry, given one 64-bit word for each parameter of the lifted kernel. Every
// name in it starts with `ptolab_`, so that it meets none of the user's names or macros.
#pragma once

#include "compiler/ir/kernel.h"
#include "hw/toolchain/user_sources.h"

namespace ptolab {

/// Defines `ptolab_word`, which turns into whatever type a parameter has. `qualifier` says where it runs.
std::string word_definition(std::string_view qualifier);
/// A `ptolab_word` for each of the expressions, between commas.
std::string as_arguments(const std::vector<std::string>& words);

/// The bytes of GM in which one core builds the arguments of the runtime's entry; 0 for other entries.
int64_t task_bytes(const CppEntry& entry);

struct EntryCall {
  std::string definitions;  ///< They follow the user's files and the PTO library's header.
  std::string statements;
};

/// Device code. `words` are expressions, and so is `task`, the address of this core's task_bytes().
EntryCall entry_call(const Kernel& kernel, const CppEntry& entry, const UserSources& sources,
                     std::vector<std::string> words, std::string_view task);

}  // namespace ptolab
