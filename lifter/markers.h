// The calls without a body that stand for something else. lifter/include/markers.hpp has the other end.
#pragma once

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include <string_view>
#include <vector>

namespace ptolab::lifter {

inline constexpr std::string_view kMarkerPrefix = "ptolab_";
/// The places of the operands of ptolab_tile and ptolab_tensor.
enum TileField : uint8_t {
  kTileName,
  kTileElement,
  kTileSpace,
  kTileRows,
  kTileCols,
  kTileOrder,
  kTileStatedRows,
  kTileStatedCols,
  kTileBoxOrder,
  kTileFractal,
  kTilePad,
  kTileCompact,
  kTileAddress,
  kTileValidRows,
  kTileValidCols
};
enum TensorField : uint8_t { kTensorElement, kTensorLayout, kTensorData, kTensorSizes, kTensorStrides = 8 };

/// "tile" for a call of ptolab_tile, and so on, without what follows a dot; empty for any other value.
inline std::string_view marker_of(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(value);
  const llvm::Function* callee = call == nullptr ? nullptr : call->getCalledFunction();
  if (callee == nullptr || !callee->isDeclaration() || !callee->getName().starts_with(kMarkerPrefix))
    return {};
  return callee->getName().substr(kMarkerPrefix.size()).split('.').first;
}

inline std::vector<llvm::CallInst*> calls_of(std::string_view marker, llvm::Function& function) {
  std::vector<llvm::CallInst*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(function))
    if (marker_of(&instruction) == marker) calls.push_back(llvm::cast<llvm::CallInst>(&instruction));
  return calls;
}

/// An operand that our header always gives as a constant.
inline int64_t stated(const llvm::CallInst& call, unsigned operand) {
  return llvm::cast<llvm::ConstantInt>(call.getArgOperand(operand))->getSExtValue();
}

inline std::string_view text_of(const llvm::Value* operand) {
  llvm::StringRef text;
  llvm::getConstantStringInfo(operand, text);
  return {text.data(), text.size()};
}

inline void replace(llvm::Instruction* old, llvm::Value* value) {
  old->replaceAllUsesWith(value);
  old->eraseFromParent();
}

}  // namespace ptolab::lifter
