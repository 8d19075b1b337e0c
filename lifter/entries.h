// Which functions of a file are its kernels, and which of them --entry means.
#pragma once

#include "compiler/cpp/lifting.h"
#include "lifter/unit.h"

namespace ptolab::lifter {

EntryForm form_of(const Definition& definition);

/// The `__global__` functions; without any, the runtime's entry; without that, the functions that no other
/// calls. Those that do nothing are left out, unless all are such.
std::vector<std::string> kernels_in(const std::vector<const Unit*>& units);

/// The functions that `entry` names: one of `kernels` by its number, or any function by its name, with or
/// without its namespaces and template arguments.
std::vector<std::string> named_by(const std::string& entry, const std::vector<std::string>& kernels,
                                  const std::vector<const Unit*>& units);

/// C++ that makes the template instance `entry`. Throws InputError if that is more than a name with
/// arguments.
std::string instantiation_of(const std::string& entry);
/// The name of the function that such text has made in this unit.
std::string instantiated_in(const Unit& unit);

/// The names with their numbers, one to a line.
std::string numbered(const std::vector<std::string>& kernels, const std::vector<std::string>& shown);

}  // namespace ptolab::lifter
