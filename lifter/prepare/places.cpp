#include "lifter/prepare/places.h"

#include <llvm/IR/Function.h>
#include <llvm/Support/Path.h>

namespace ptolab::lifter {

Location Places::at(const llvm::DILocalScope& scope, unsigned line, unsigned column, Location caller) {
  const std::string file = scope.getFilename().str();
  if (line == 0 || !files_.is_users(file)) return caller;
  const llvm::StringRef name = scope.getSubprogram()->getName();
  const std::string function = name.starts_with("operator()") ? "a lambda" : name.split('<').first.str();
  const auto number = static_cast<int>(line);
  const std::string shown = llvm::sys::path::remove_leading_dotslash(file).str();
  return {number, static_cast<int>(column),
          lasting({shown, std::string(files_.line(file, number)), function, caller})};
}

Location Places::of(const llvm::DILocation* place) {
  if (place == nullptr) return {};
  if (const auto found = known_.find(place); found != known_.end()) return found->second;
  const Location where =
      at(*place->getScope(), place->getLine(), place->getColumn(), of(place->getInlinedAt()));
  return known_[place] = where;
}

Location Places::of(const llvm::Instruction& instruction) { return of(instruction.getDebugLoc().get()); }

Location Places::of(const llvm::Function& function) {
  const llvm::DISubprogram* scope = function.getSubprogram();
  return scope == nullptr ? Location{} : at(*scope, scope->getLine(), 1, {});
}

}  // namespace ptolab::lifter
