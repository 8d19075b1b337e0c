// Making and loading the host tiling library.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>

#include "hw/pgo/topn_file.h"

namespace ptolab {

/// Its source files by name, for tilings from topn_record whose keys count from 0.
std::map<std::string, std::string> tiling_library_sources(const std::vector<TopnRecord>& tilings);
/// The path of the library, built by the host's C++ compiler or taken from the cache.
std::string build_tiling_library(const std::vector<TopnRecord>& tilings);

/// Safe to use from several threads, and from the callback of one of its own calls.
class TilingLibrary {
 public:
  struct Solutions {
    std::vector<TopnRecord> best;
    std::vector<autofuse::Perf> kept;  ///< The default and all that beat it, fastest first.
  };
  /// Sets the time of each candidate that it can measure.
  using Measure = std::function<void(std::vector<autofuse::Perf>&)>;

  /// Throws InputError if the file does not load or lacks one of the six exports.
  explicit TilingLibrary(const std::string& path);
  TilingLibrary(const TilingLibrary&) = delete;
  ~TilingLibrary() { unload(); }

  uint64_t key_count();
  /// Throws InputError unless the key is below key_count().
  size_t key_of(autofuse::AutofuseTilingData tiling);
  std::string repr_of(const autofuse::AutofuseTilingData& tiling);
  /// Nothing if the library found no solution. An exception from `measure` is passed on.
  std::optional<Solutions> search(int topn, autofuse::ResLimit limit, const Measure& measure);

  /// Waits until no call is active. Calls that start after it has returned throw InputError.
  void unload();

 private:
  class ActiveCall;

  const std::string path_;
  std::mutex mutex_;
  std::condition_variable idle_;
  int active_calls_ = 0;
  void* library_ = nullptr;
};

}  // namespace ptolab
