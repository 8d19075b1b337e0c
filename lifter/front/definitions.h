// What only clang's syntax tree knows of the user's functions.
#pragma once

#include <clang/AST/DeclGroup.h>

#include "lifter/unit.h"

namespace clang {
class CodeGenerator;
}

namespace ptolab::lifter {

/// Makes clang generate code for the main file's functions even if nothing calls them.
void keep_functions(clang::DeclGroupRef declarations);

std::vector<Definition> definitions_of(clang::CodeGenerator& generator);

}  // namespace ptolab::lifter
