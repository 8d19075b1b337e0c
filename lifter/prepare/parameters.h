// A prepared function has no use for its arguments. In their place it calls ptolab_parameter.NAME.
#pragma once

#include "lifter/prepare/places.h"
#include "lifter/unit.h"

namespace ptolab::lifter {

/// The name of the parameter that this value is; empty if it is none.
std::string parameter_name(const llvm::Value* value);

/// What a pointer, or an address that is held in an integer, is derived from.
struct Roots {
  std::vector<llvm::Value*> pointers;  ///< The parameters that are pointers.
  llvm::Value* integer = nullptr;      ///< The first of 64 bits that is none.
  bool may_be_null = false;
};
Roots roots_of(llvm::Value* address);

/// The address in GM that an instruction uses, or null.
llvm::Value* address_used_by(llvm::Instruction& instruction);

/// Replaces the arguments, or the words of the runtime's `args`, and returns the parameters. An integer that
/// the kernel uses as an address in GM becomes a pointer.
Parameters bind_parameters(llvm::Function& function, const Definition& definition, bool of_runtime,
                           Places& places);

/// The words of `args` that a kernel_entry reads, as clang wrote it: before unused ones are lost.
Parameters words_read_by(llvm::Function& entry);

}  // namespace ptolab::lifter
