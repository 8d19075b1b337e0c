// What happens where a node needs to know more of a symbolic length than its name.
#pragma once

#include "compiler/ir/extent.h"
#include "support/error.h"

namespace ptolab::graphs {

/// A refusal that some values of the symbols would lift. Its message names `--dim`.
class SymbolError : public InputError {
 public:
  SymbolError(const std::string& message, Extent gap, bool must_close)
      : InputError(message), difference(std::move(gap)), is_forced(must_close) {}

  Extent difference;  ///< Of two lengths that should be equal; 0 if the trouble is another.
  bool is_forced;     ///< Whether they must be equal. In a broadcast, one could be 1 instead.
};

/// Throws SymbolError if one of `lengths` is symbolic, and else InputError.
[[noreturn]] void fail_over(const Extents& lengths, const std::string& message);
/// Likewise, for shapes that must be equal.
[[noreturn]] void fail_unequal(const Extents& a, const Extents& b, const std::string& message);
/// Likewise, for lengths that must be equal unless one is 1.
[[noreturn]] void fail_to_broadcast(const Extent& a, const Extent& b, const std::string& message);

/// The symbols that a graph ties to a number or to another symbol.
class TiedSymbols {
 public:
  /// Ties one more, if that is what makes `difference` 0 for tensors that are not empty.
  bool solve(const Extent& difference);
  /// With each tied symbol replaced.
  Extent resolved(const Extent& length);
  Extents resolved(Extents lengths);
  size_t size() const { return ties_.size(); }

 private:
  Extent value_of(const std::string& symbol);

  std::map<std::string, Extent> ties_;
};

}  // namespace ptolab::graphs
