#include "lifter/lift/instructions.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>

#include "lifter/lift/operands.h"
#include "lifter/lift/tile_calls.h"
#include "lifter/markers.h"

namespace ptolab::lifter {
namespace {

/// The numbers of PIPE_ALL and PIPE_FIX in lifter/include/cce.hpp. Those below are the same as ours.
constexpr int64_t kAllPipes = 6, kFixPipe = 10;
constexpr std::array<std::string_view, 3> kSyncAllCores{"aiv_only", "aic_only", "mix"};
constexpr int64_t kMostSignalIds = 32;

/// What is unset on every path is refused; a tile by its name, once it is lifted.
void lift_unset_check(const llvm::CallInst& check, Values& values) {
  llvm::Value* is_unset = check.getArgOperand(0);
  const std::string_view what = text_of(check.getArgOperand(1));
  if (const auto* always = llvm::dyn_cast<llvm::ConstantInt>(is_unset)) {
    if (always->isOne() && stated(check, 2) == 0) values.refuse("this uses {}", what);
  } else if (!llvm::isa<llvm::UndefValue>(is_unset)) {
    values.builder.branch(values.of(is_unset), [&] {
      values.builder.op("pto.trap", {}, {{"cpp.unset", fmt::format("\"{}\"", what)}});
    });
  }
}

}  // namespace

void Instructions::lift(llvm::BasicBlock& block) {
  checked_.clear();
  for (llvm::Instruction& instruction : block) {
    if (llvm::isa<llvm::PHINode, llvm::AllocaInst, llvm::FenceInst>(instruction)) continue;
    values_.stand_at(instruction);
    if (instruction.isTerminator()) return;
    if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction))
      lift_call(*call);
    else if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction))
      values_.bind(load, values_.load(*load));
    else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction))
      values_.store(*store);
    else
      values_.bind(&instruction, values_.compute(llvm::cast<llvm::Operator>(instruction)));
  }
}

int64_t Instructions::pipe_at(llvm::CallInst& call, unsigned operand) const {
  const std::optional<int64_t> pipe = values_.known(call.getArgOperand(operand));
  if (!pipe) values_.refuse("a pipe that is chosen at run time");
  if (pipe == kAllPipes || pipe == kFixPipe)
    return static_cast<int64_t>(pipe == kAllPipes ? Pipe::All : Pipe::FIX);
  if (pipe < 0 || pipe > kAllPipes) values_.refuse("the pipe number {}", *pipe);
  return *pipe;
}

// An id out of range is given as a value, which the checker judges when it is reached.
void Instructions::lift_with_id(llvm::CallInst& call, unsigned id_operand, int64_t ids,
                                Builder::Immediates immediates, const NamedAttributes& attributes) {
  const std::string name(text_of(call.getArgOperand(0)));
  const std::optional<int64_t> id = values_.known(call.getArgOperand(id_operand));
  if (id >= 0 && id < ids) {
    immediates[2] = *id;
    return values_.builder.op(name, {}, attributes, immediates);
  }
  values_.builder.op(find_op(name + "_dyn") != nullptr ? name + "_dyn" : name,
                     {values_.of(call.getArgOperand(id_operand))}, attributes, immediates);
}

bool Instructions::lift_synchronising(std::string_view marker, llvm::CallInst& call) {
  Builder& builder = values_.builder;
  if (automatic_ && (marker == "flag" || marker == "barrier" || marker == "token")) return true;
  if (marker == "flag") {
    lift_with_id(call, 3, kEventIds, {pipe_at(call, 1), pipe_at(call, 2)});
  } else if (marker == "barrier") {
    builder.barrier(static_cast<Pipe>(pipe_at(call, 0)));
  } else if (marker == "token") {
    if (values_.known(call.getArgOperand(3)) != 0) values_.refuse("a buffer token in another mode than 0");
    lift_with_id(call, 2, kBufferTokens, {pipe_at(call, 1)});
  } else if (marker == "signal") {
    const std::optional<int64_t> mode = values_.known(call.getArgOperand(2));
    if (!mode) values_.refuse("a signal whose mode is chosen at run time");
    lift_with_id(
        call, 3, kMostSignalIds, {pipe_at(call, 1)},
        mode < 0 ? NamedAttributes() : NamedAttributes{{"ffts_mode", fmt::format("{} : i32", *mode)}});
  } else if (marker == "sync_all") {
    builder.op("pto.syncall", {},
               {{"mode", "#pto.sync_all_mode<hard>"},
                {"core_type", fmt::format("#pto.sync_core_type<{}>", kSyncAllCores.at(stated(call, 0)))}});
  } else if (marker == "clean_cache") {
    const std::optional<int64_t> whole = values_.known(call.getArgOperand(1));
    if (!whole) values_.refuse("a dcci whose extent is chosen at run time");
    if (const Operand line = values_.of(call.getArgOperand(0)); whole != 0)
      builder.op("pto.cmo.cacheinvalid", {}, {{"scope", "all #pto.address_space<gm>"}});
    else if (line.type().kind == TypeKind::Pointer)
      builder.op("pto.cmo.cacheinvalid", {line});
  } else {
    return marker == "sync_address";
  }
  return true;
}

bool Instructions::lift_array_marker(std::string_view marker, llvm::CallInst& call) {
  Builder& builder = values_.builder;
  const auto operand = [&](unsigned i) { return values_.of(call.getArgOperand(i)); };
  const auto declare = [&](const char* hint, Element element, int64_t length) {
    return builder.define(hint,
                          {TypeKind::Array, element == Element::Index ? Element::I64 : element, {}, {length}},
                          "pto.declare_local_array");
  };
  if (marker == "array") {
    values_.bind(&call,
                 declare("array", values_.element_of(call.getArgOperand(0)->getType()), stated(call, 1)));
  } else if (marker == "array_get") {
    const Operand value = builder.define("entry", Type::scalar(operand(0).type().element),
                                         "pto.local_array_get", {operand(0), operand(1)});
    values_.bind(&call, values_.convert(value, values_.element_of(call.getType())));
  } else if (marker == "array_set") {
    builder.op("pto.local_array_set",
               {operand(0), operand(1), values_.convert(operand(2), operand(0).type().element)});
  } else if (marker == "within") {
    // Choices among a variable's fields check no index, but an array of that length does.
    if (checked_.emplace(call.getArgOperand(0), stated(call, 1)).second)
      builder.op("pto.local_array_set", {declare("bounds", Element::I8, stated(call, 1)), operand(0),
                                         values_.number(Element::I8, 0)});
  } else {
    return false;
  }
  return true;
}

void Instructions::lift_call(llvm::CallInst& call) {
  const std::string_view marker = marker_of(&call);
  if (marker == "tile" || marker == "tensor" || marker == "integer" || marker == "real" || marker == "mode")
    return;
  if (marker == "call") return lift_tile_call(call, values_, names_);
  if (marker == "get_integer" || marker == "get_real")
    return values_.bind(&call, lift_get_value(call, values_, names_));
  if (marker == "parameter") return values_.bind(&call, values_.parameter(call));
  if (marker == "number") {
    const std::string_view name = text_of(call.getArgOperand(0));
    const Operand number =
        values_.pure(std::string(name.substr(name.find('_') + 1)), Type::scalar(Element::I64), name, {});
    return values_.bind(&call, values_.convert(number, Element::Index));
  }
  if (marker == "refuse")
    values_.refuse("{}: {}", text_of(call.getArgOperand(0)), text_of(call.getArgOperand(1)));
  if (marker == "if_unset") return lift_unset_check(call, values_);
  if (marker == "merged_count") values_.refuse("a read of the counts that TMRGSORT gives");
  if (lift_synchronising(marker, call) || lift_array_marker(marker, call)) return;

  if (const std::optional<Operand> value = values_.compute_intrinsic(call))
    return values_.bind(&call, *value);
  if (call.getIntrinsicID() == llvm::Intrinsic::trap) return values_.builder.op("pto.trap");
  if (const auto* hint = llvm::dyn_cast<llvm::IntrinsicInst>(&call);
      hint != nullptr && hint->isAssumeLikeIntrinsic())
    return;
  if (const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(call.getCalledOperand())) {
    // As in lifter/include/cce.hpp, the clock stands still and no code needs to be preloaded.
    const llvm::StringRef text = llvm::StringRef(assembly->getAsmString()).trim();
    if (text == "MOV $0, SYS_CNT" || text == "MOV $0, PC")
      return values_.bind(&call, values_.number(values_.element_of(call.getType()), 0));
    if (call.getType()->isVoidTy() && (text.empty() || text.equals_insensitive("nop"))) return;
    values_.refuse("inline assembly");
  }
  const llvm::Function* callee = call.getCalledFunction();
  if (callee == nullptr) values_.refuse("a call through a pointer to a function");
  if (llvm::isa<llvm::MemIntrinsic>(call))
    values_.refuse("a copy or a fill of a whole object in GM; move its fields one by one");
  const std::string name = llvm::demangle(callee->getName());
  if (callee->isIntrinsic())
    values_.refuse("the scalar function {} at run time",
                   llvm::StringRef(name).split('.').second.split('.').first.str());
  if (!callee->isDeclaration()) values_.refuse("the recursive call of {}", name);
  values_.refuse("a call of {}, which has no body in this file", name);
}

}  // namespace ptolab::lifter
