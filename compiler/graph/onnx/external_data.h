#pragma once

#include <cstdint>
#include <string>

namespace ptolab::graphs {

/// `size` bytes from `offset` on of the file that the model at `model_path` calls `location`. With links
/// resolved, that file must lie in or below the model's folder, or beside the file that the model is a link
/// to. Errors name `what`.
std::string read_external_data(const std::string& model_path, const std::string& location, int64_t offset,
                               int64_t size, const std::string& what);

}  // namespace ptolab::graphs
