// The headers that stand in for the vendor's. They lie in no real folder.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ptolab::lifter {

inline constexpr std::string_view kOwnRoot = "/<ptolab>";
inline constexpr std::string_view kLibraryFolder = "/<ptolab>/library";
inline constexpr std::string_view kRuntimeFolder = "/<ptolab>/runtime";
/// Included ahead of every file.
inline constexpr std::string_view kCompilerHeader = "/<ptolab>/library/ptolab/cce.hpp";

/// The text of the header at this path under kOwnRoot, if there is one.
std::optional<std::string> own_header(std::string_view path);

/// Keeps the macros of -D from a header of ours, where a name such as T means something else.
std::string hidden_from(const std::vector<std::string>& definitions, const std::string& header);

}  // namespace ptolab::lifter
