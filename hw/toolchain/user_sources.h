// A user's C++ kernel with its headers, held whole: it can be hashed, and built on another machine.
#pragma once

#include "compiler/cpp/cpp_source.h"
#include "support/process.h"

namespace ptolab {

/// All paths are absolute and normal.
struct UserSources {
  std::vector<std::string> kernels;          ///< One file, or the cube's half and then the vector's.
  std::map<std::string, std::string> files;  ///< The bytes of those, and of all that they may include.
  CppSettings settings;

  std::string hash() const;
  bool mentions(std::string_view text) const;
};

/// Headers are followed from the including file's folder and the -I folders, whatever `#if` they stand under:
/// another compiler takes other branches than the lifter, and reads the headers that the lifter replaces.
UserSources gather_sources(const CppSource& cpp);

/// The line of a generated file that stands for the user's files.
inline constexpr std::string_view kSourcesMark = "// The kernel's own files are included here.\n";

/// The files where they lie if they are still the same there, and else copies, which live as long as this.
class PlacedSources {
 public:
  explicit PlacedSources(const UserSources& sources);

  /// The compiler's words for the folders and the macros.
  const std::vector<std::string>& flags() const { return flags_; }
  /// `text` with `#include` lines in place of kSourcesMark.
  std::string included_in(std::string text) const;

 private:
  std::optional<ScratchFolder> copies_;
  std::vector<std::string> flags_;
  std::vector<std::string> includes_;
};

}  // namespace ptolab
