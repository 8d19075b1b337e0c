// Where a pointer into the function's own variables may point.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <map>
#include <set>

namespace ptolab::lifter {

struct Field {
  llvm::AllocaInst* variable = nullptr;
  int64_t offset = 0;
  llvm::Value* chosen = nullptr;  ///< Whether the pointer points here.
};

/// Each method adds the code that it needs where the builder stands.
class LocalPointers {
 public:
  LocalPointers(llvm::IRBuilder<>& builder, const llvm::DataLayout& layout)
      : builder_(builder), layout_(layout) {}

  /// The variables behind a pointer; none if it may point anywhere else.
  static std::vector<llvm::AllocaInst*> variables_of(llvm::Value* pointer);
  int64_t bytes_of(const llvm::AllocaInst& variable) const;

  /// Also has each computed index checked against its array, by ptolab_within.
  std::vector<Field> fields_of(llvm::Value* pointer);
  void check(llvm::Value* index, int64_t length);
  /// The pointer as a number. The variables lie far apart, each at `base_of`.
  llvm::Value* address_of(llvm::Value* pointer);
  int64_t base_of(llvm::AllocaInst* variable);

 private:
  using Spot = std::pair<llvm::AllocaInst*, int64_t>;

  std::vector<Field> step(llvm::GetElementPtrInst& element);
  std::vector<Spot> spots_of(llvm::PHINode& merged);

  llvm::IRBuilder<>& builder_;
  const llvm::DataLayout& layout_;
  std::map<llvm::Value*, llvm::Value*> addresses_;
  std::map<llvm::AllocaInst*, int64_t> bases_;
};

}  // namespace ptolab::lifter
