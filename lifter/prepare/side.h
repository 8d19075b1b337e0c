// An entry as one kind of core runs it, made ready for lifting.
#pragma once

#include "lifter/prepare/inliner.h"
#include "lifter/unit.h"

namespace ptolab::lifter {

struct Tools {
  Simplifier& simplifier;
  Inliner& inliner;
  Places& places;
};

class Side {
 public:
  /// Copies the function, inlines its calls, and takes its variables out of memory.
  Side(const Definition& entry, CoreKind kind, const Tools& tools);

  /// Binds the parameters. In auto mode each tile gets an address of its own.
  void finish(bool of_runtime, bool automatic);
  bool has_tile_ops() const {
    return first_op[CoreKind::Cube] != nullptr || first_op[CoreKind::Vector] != nullptr;
  }

  const Definition* definition;
  CoreKind core;
  llvm::Function* function;
  Parameters parameters;

  // What it does, until it is finished.
  EnumArray<CoreKind, const llvm::Instruction*, 2> first_op{};  ///< That only this kind of core can run.
  bool signals = false;
  bool stores = false;
  bool assigns = false;
  bool is_refused = false;

 private:
  void settle();
  void survey();

  const Tools* tools_;
};

}  // namespace ptolab::lifter
