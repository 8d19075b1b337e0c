#pragma once

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Instruction.h>

#include <map>

#include "lifter/front/source_files.h"

namespace ptolab::lifter {

/// Finds the user's line of an instruction, with the calls that lead to it. Lines of our headers and of the
/// system's are left out.
class Places {
 public:
  explicit Places(SourceFiles& files) : files_(files) {}

  /// Nowhere, if LLVM has lost the line.
  Location of(const llvm::Instruction& instruction);
  Location of(const llvm::Function& function);

  template <class... Args>
  [[noreturn]] void refuse(const llvm::Instruction& instruction, fmt::format_string<Args...> format,
                           Args&&... args) {
    const Location where = of(instruction);
    fail_at(where.line > 0 ? where : of(*instruction.getFunction()), "unsupported: {}",
            fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  Location of(const llvm::DILocation* place);
  Location at(const llvm::DILocalScope& scope, unsigned line, unsigned column, Location caller);

  SourceFiles& files_;
  std::map<const llvm::DILocation*, Location> known_;
};

}  // namespace ptolab::lifter
