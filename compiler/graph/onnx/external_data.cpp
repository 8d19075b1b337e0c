#include "compiler/graph/onnx/external_data.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "support/error.h"
#include "support/read_log.h"

namespace ptolab::graphs {

std::string read_external_data(const std::string& model_path, const std::string& location, int64_t offset,
                               int64_t size, const std::string& what) {
  namespace fs = std::filesystem;
  if (location.empty() || location.starts_with('/') || location.find('\0') != std::string::npos ||
      ("/" + location + "/").find("/../") != std::string::npos)
    fail("the data of {} must lie in or below the model's folder, but is said to be at '{}'", what, location);
  const std::string path = fs::path(model_path).parent_path() / location;
  const auto resolved = [&](const fs::path& name) {
    std::error_code error;
    fs::path real = fs::canonical(name, error);
    if (error) fail("cannot read {}, which holds the data of {}: {}", path, what, error.message());
    return real;
  };
  const fs::path data = resolved(path);
  const fs::path folder = resolved(fs::absolute(model_path).parent_path());
  const bool is_inside =
      std::mismatch(folder.begin(), folder.end(), data.begin(), data.end()).first == folder.end();
  // In a Hugging Face cache, the model and its data are both links into one folder.
  if (!is_inside && data.parent_path() != resolved(model_path).parent_path())
    fail("the data of {} must lie in or below the model's folder, {}, but {} leads to {}", what,
         folder.string(), path, data.string());
  if (!fs::is_regular_file(data)) fail("{}, which holds the data of {}, is no regular file", path, what);

  std::ifstream file(data, std::ios::binary | std::ios::ate);
  if (!file) fail("cannot read {}, which holds the data of {}: {}", path, what, std::strerror(errno));
  ReadLog::note(path);
  const bool long_enough = static_cast<int64_t>(file.tellg()) - offset >= size;
  std::string bytes(long_enough ? size : 0, '\0');
  if (!long_enough || !file.seekg(offset).read(bytes.data(), size))
    fail("{} is too short for {}, which needs {} bytes from offset {}", path, what, size, offset);
  return bytes;
}

}  // namespace ptolab::graphs
