#pragma once

#include "lifter/front/source_files.h"
#include "lifter/unit.h"

namespace ptolab::lifter {

/// Runs clang's front end, and none of LLVM's passes. Throws ClangError.
Unit compile(const CppFile& file, const LiftRequest& request, CoreKind core, bool automatic,
             SourceFiles& files);

}  // namespace ptolab::lifter
