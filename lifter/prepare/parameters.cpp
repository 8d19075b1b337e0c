#include "lifter/prepare/parameters.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include <set>

#include "compiler/ir/entry_arguments.h"
#include "lifter/markers.h"

namespace ptolab::lifter {
namespace {

/// The runtime keeps its own contexts from this word on.
constexpr int64_t kWordsOfArguments = 48;
/// The offsets in PtolabRecord of lifter/include/runtime.hpp.
enum RecordOffset : uint8_t { kAddress = 8, kStart = 16, kSizes = 24, kRecordEnd = 44 };

class Binder {
 public:
  Binder(llvm::Function& function, Places& places)
      : function_(function), places_(places), builder_(function.getContext()) {}

  void bind_arguments(const Definition& definition) {
    for (const Parameter& parameter : definition.parameters)
      if (!parameter.is_pointer && !parameter.element)
        fail_at(places_.of(function_),
                "unsupported: the parameter {} is a {}, but a kernel takes numbers and pointers",
                parameter.name, parameter.spelling);
    if (function_.arg_size() != definition.parameters.size())
      fail_at(places_.of(function_), "unsupported: a kernel cannot return a struct");
    for (llvm::Argument& argument : function_.args()) {
      const int64_t place = argument.getArgNo();
      Parameter parameter = definition.parameters[place];
      if (parameter.name.empty()) parameter.name = fmt::format("arg{}", place);
      argument.replaceAllUsesWith(add({place, 0}, parameter, argument.getType()));
    }
  }

  void bind_words() {
    llvm::Argument& words = *function_.getArg(0);
    for (const auto& [load, offset] : loads_through(&words)) {
      if (offset < 0 || offset / 8 >= kWordsOfArguments || offset % 8 != 0)
        places_.refuse(*load, "the runtime's arguments are the whole words from 0 to {}",
                       kWordsOfArguments - 1);
      llvm::Value* word = add({offset / 8, 0}, {fmt::format("arg{}", offset / 8), false, Element::I64},
                              builder_.getInt64Ty());
      llvm::IRBuilder<> here(load);
      llvm::Type* bits = here.getIntNTy(function_.getDataLayout().getTypeSizeInBits(load->getType()));
      replace(load, here.CreateBitOrPointerCast(here.CreateZExtOrTrunc(word, bits), load->getType()));
    }
    require_unused(&words, "each word of the runtime's arguments must be read at a constant index");
    for (const auto& [key, word] : std::map(values_)) bind_record(key.first, word);
  }

  void find_addresses() {
    for (llvm::Instruction& instruction : llvm::instructions(function_)) {
      llvm::Value* address = address_used_by(instruction);
      if (const Roots roots = address == nullptr ? Roots() : roots_of(address); roots.pointers.empty())
        for (const auto& [key, value] : values_)
          if (value == roots.integer) value->replaceAllUsesWith(as_pointer(key));
    }
  }

  Parameters parameters;

 private:
  using Key = Parameters::key_type;

  llvm::Value* declare(const std::string& name, llvm::Type* type) {
    std::string symbol = fmt::format("ptolab_parameter.{}.", name);
    llvm::raw_string_ostream(symbol) << *type;
    auto* callee =
        llvm::cast<llvm::Function>(function_.getParent()->getOrInsertFunction(symbol, type).getCallee());
    callee->setDoesNotAccessMemory();
    callee->setWillReturn();
    callee->setDoesNotThrow();
    if (type->isPointerTy()) callee->addRetAttr(llvm::Attribute::NonNull);
    builder_.SetInsertPoint(&function_.getEntryBlock(), function_.getEntryBlock().begin());
    return builder_.CreateCall(callee);
  }

  llvm::Value* add(Key key, const Parameter& parameter, llvm::Type* type) {
    if (parameters.emplace(key, parameter).second) values_[key] = declare(parameter.name, type);
    return values_[key];
  }

  /// Returns its address as an integer.
  llvm::Value* as_pointer(Key key) {
    Parameter& parameter = parameters.at(key);
    parameter = {parameter.name, true};
    llvm::Value* pointer = declare(parameter.name, builder_.getPtrTy());
    return builder_.CreatePtrToInt(pointer, builder_.getInt64Ty());
  }

  std::vector<std::pair<llvm::LoadInst*, int64_t>> loads_through(llvm::Value* pointer,
                                                                 int64_t offset = 0) const {
    std::vector<std::pair<llvm::LoadInst*, int64_t>> loads;
    for (llvm::User* user : pointer->users()) {
      llvm::APInt further(64, offset, true);
      if (auto* load = llvm::dyn_cast<llvm::LoadInst>(user))
        loads.emplace_back(load, offset);
      else if (const auto* element = llvm::dyn_cast<llvm::GEPOperator>(user);
               llvm::isa<llvm::IntToPtrInst>(user) ||
               (element != nullptr && element->accumulateConstantOffset(function_.getDataLayout(), further)))
        llvm::append_range(loads, loads_through(user, further.getSExtValue()));
    }
    return loads;
  }

  void require_unused(llvm::Value* value, std::string_view rule) {
    for (llvm::User* user : value->users()) {
      if (!llvm::isa<llvm::GetElementPtrInst, llvm::IntToPtrInst>(user))
        places_.refuse(*llvm::cast<llvm::Instruction>(user), "{}", rule);
      require_unused(user, rule);
    }
  }

  static bool is_record(llvm::Value* word) {
    return llvm::any_of(word->users(), [](llvm::User* user) {
      const auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(user);
      if (element == nullptr) return llvm::isa<llvm::IntToPtrInst>(user) && is_record(user);
      const auto* type = llvm::dyn_cast<llvm::StructType>(element->getSourceElementType());
      return type != nullptr && type->hasName() && type->getName() == "struct.PtolabRecord";
    });
  }

  void bind_record(int64_t number, llvm::Value* word) {
    if (!is_record(word)) return;
    llvm::Value* address = as_pointer({number, 0});
    parameters.at({number, 0}).in_record = true;
    for (const auto& [load, offset] : loads_through(word)) {
      if (offset < kAddress || offset >= kRecordEnd ||
          !load->getType()->isIntegerTy(offset < kSizes ? 64 : 32))
        continue;
      const auto dimension = static_cast<int>(offset - kSizes) / 4;
      const Parameter size{size_argument_name(fmt::format("arg{}", number), dimension),
                           false,
                           Element::U32,
                           {},
                           true,
                           dimension};
      replace(load, offset == kAddress ? address
                    : offset == kStart ? builder_.getInt64(0)
                                       : add({number, offset}, size, load->getType()));
    }
    require_unused(word, "the fields of a tensor's record must be read one by one, at constant indices");
  }

  llvm::Function& function_;
  Places& places_;
  llvm::IRBuilder<> builder_;
  std::map<Key, llvm::Value*> values_;
};

}  // namespace

std::string parameter_name(const llvm::Value* value) {
  if (marker_of(value) != "parameter") return {};
  return llvm::cast<llvm::CallInst>(value)
      ->getCalledFunction()
      ->getName()
      .split('.')
      .second.split('.')
      .first.str();
}

Roots roots_of(llvm::Value* address) {
  Roots roots;
  std::set<llvm::Value*> seen;
  for (std::vector<llvm::Value*> open{address}; !open.empty();) {
    llvm::Value* value = open.back();
    open.pop_back();
    if (!seen.insert(value).second) continue;
    roots.may_be_null = roots.may_be_null || llvm::isa<llvm::ConstantPointerNull>(value);
    if (marker_of(value) == "parameter") {
      if (value->getType()->isPointerTy()) roots.pointers.push_back(value);
      if (value->getType()->isIntegerTy(64) && roots.integer == nullptr) roots.integer = value;
    }
    auto* user = llvm::dyn_cast<llvm::Operator>(value);
    switch (user == nullptr ? 0 : user->getOpcode()) {
      case llvm::Instruction::Add:
      case llvm::Instruction::PHI: llvm::append_range(open, llvm::reverse(user->operands())); break;
      case llvm::Instruction::Select:
        open.insert(open.end(), {user->getOperand(2), user->getOperand(1)});
        break;
      case llvm::Instruction::Sub:
      case llvm::Instruction::And:
      case llvm::Instruction::Freeze:
      case llvm::Instruction::GetElementPtr:
      case llvm::Instruction::IntToPtr:
      case llvm::Instruction::PtrToInt: open.push_back(user->getOperand(0)); break;
      default: break;
    }
  }
  return roots;
}

llvm::Value* address_used_by(llvm::Instruction& instruction) {
  return marker_of(&instruction) == "tensor" ? instruction.getOperand(kTensorData)
                                             : llvm::getLoadStorePointerOperand(&instruction);
}

Parameters words_read_by(llvm::Function& entry) {
  const auto is_args = [&](llvm::Value* value) {
    auto* load = llvm::dyn_cast<llvm::LoadInst>(value);
    return load != nullptr && llvm::any_of(load->getPointerOperand()->users(), [&](llvm::User* user) {
             return llvm::isa<llvm::StoreInst>(user) && user->getOperand(0) == entry.getArg(0);
           });
  };
  Parameters words;
  for (llvm::Instruction& instruction : llvm::instructions(entry)) {
    auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    if (load == nullptr) continue;
    llvm::APInt offset(64, 0);
    if (!is_args(load->getPointerOperand()->stripAndAccumulateConstantOffsets(entry.getDataLayout(), offset,
                                                                              true)) ||
        offset.uge(8 * kWordsOfArguments))
      continue;
    const int64_t number = offset.getSExtValue() / 8;
    Parameter word{fmt::format("arg{}", number)};
    word.is_pointer = word.in_record = llvm::any_of(load->users(), llvm::IsaPred<llvm::IntToPtrInst>);
    if (!word.is_pointer) word.element = Element::I64;
    words.emplace(Parameters::key_type{number, 0}, word);
  }
  return words;
}

Parameters bind_parameters(llvm::Function& function, const Definition& definition, bool of_runtime,
                           Places& places) {
  Binder binder(function, places);
  of_runtime ? binder.bind_words() : binder.bind_arguments(definition);
  binder.find_addresses();
  return binder.parameters;
}

}  // namespace ptolab::lifter
