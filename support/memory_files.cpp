#include "support/memory_files.h"

#include <utility>

namespace ptolab {
namespace {

thread_local MemoryFiles* current_files = nullptr;

}  // namespace

MemoryFiles::MemoryFiles() : outer_(std::exchange(current_files, this)) {}

MemoryFiles::~MemoryFiles() { current_files = outer_; }

std::string* MemoryFiles::find(const std::string& path) {
  if (current_files == nullptr) return nullptr;
  const auto found = current_files->contents.find(path);
  return found == current_files->contents.end() ? nullptr : &found->second;
}

}  // namespace ptolab
