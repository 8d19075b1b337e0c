#include "support/new_folder.h"

#include <unistd.h>

#include "support/error.h"

namespace ptolab {

namespace fs = std::filesystem;

NewFolder::NewFolder(const fs::path& folder) {
  fs::path path;
  for (const fs::path& part : folder) {
    path /= part;
    std::error_code error;
    if (fs::create_directory(path, error)) made_.insert(made_.begin(), fs::absolute(path));
    if (error) fail("cannot make the folder {}: {}", folder.string(), error.message());
  }
}

NewFolder::~NewFolder() {
  for (const fs::path& path : made_) rmdir(path.c_str());
}

}  // namespace ptolab
