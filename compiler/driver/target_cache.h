// Keeps what the target stage made of each task, by a hash of all that went into it, this build included.
#pragma once

#include <functional>

#include "compiler/passes/task_graph.h"

namespace ptolab {

class TargetCache {
 public:
  /// With a folder, entries outlive the process. A damaged one is made again. If the folder cannot be
  /// written, `warn` hears of it once.
  TargetCache(const Chip& chip, std::string chip_profile, std::string folder, double work_factor,
              std::function<void(const std::string&)> warn)
      : chip_(chip),
        chip_profile_(std::move(chip_profile)),
        folder_(std::move(folder)),
        work_factor_(work_factor),
        warn_(std::move(warn)),
        stores_(!folder_.empty()) {}

  struct Entry {
    Compiled compiled;
    std::string printed;
    bool is_from_disk = false;  ///< Its ops' lines then refer to `printed`.
  };

  /// `text` is that of `kernel`. The reference lasts until the next call.
  const Entry& compiled(Kernel kernel, std::string_view text, const CompileOptions& options);
  int misses() const { return misses_; }

 private:
  std::optional<Entry> read(const std::string& path, const Choices& choices) const;
  void store(const std::string& path, const std::string& printed);

  const Chip& chip_;
  std::string chip_profile_;
  std::string folder_;
  double work_factor_;
  std::function<void(const std::string&)> warn_;
  bool stores_;
  std::map<std::string, Entry> entries_;
  size_t bytes_ = 0;
  int misses_ = 0;
};

}  // namespace ptolab
