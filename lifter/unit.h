// One file as clang has compiled it, for one kind of core.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/hardware.h"
#include "support/error.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace ptolab::lifter {

struct Parameter {
  std::string name;
  bool is_pointer = false;
  std::optional<Element> element;  ///< A pointer to anything but numbers has none.
  std::string spelling;            ///< Of its type.
  bool in_record = false;          ///< It is the address in one of the runtime's records of a tensor,
  std::optional<int> dimension;    ///< or this one of its sizes.
};

/// By the number of an argument or of a word, and by the offset of a field in that word's record.
using Parameters = std::map<std::pair<int64_t, int64_t>, Parameter>;

struct Definition {
  std::string name;  ///< With its namespaces and template arguments.
  llvm::Function* function = nullptr;
  bool is_global = false;
  bool in_main_file = false;
  std::vector<Parameter> parameters;
};

struct Unit {
  std::shared_ptr<llvm::Module> module;
  /// The user's functions outside classes, in the order of the source.
  std::vector<Definition> definitions;
};

/// Its message is all that clang has printed.
class ClangError : public InputError {
  using InputError::InputError;
};

}  // namespace ptolab::lifter
