// Telling a search's files from those of others in the same folder, so that only ours are replaced. Each
// function throws InputError, naming the file, for one that is in the way.
#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace ptolab {

/// The files that an earlier export left, relative to the folder. No other may have the name of such a file.
std::set<std::string> earlier_export(const std::filesystem::path& folder);

/// Whether exporting to the folder or measuring it writes the file `path`, however that is spelled. Neither
/// need exist. This one does not throw.
bool is_search_file(const std::filesystem::path& folder, const std::string& path);

/// Those that measuring writes beside the manifest of the search `name`.
void require_own_measurements(const std::filesystem::path& folder, const std::string& name);
void require_own_topn(const std::filesystem::path& path);

}  // namespace ptolab
