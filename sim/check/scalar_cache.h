#pragma once

#include <boost/container_hash/hash.hpp>
#include <map>
#include <unordered_map>

#include "compiler/ir/ops/rules.h"
#include "sim/check/shadow.h"
#include "sim/interpreter/run_state.h"

namespace ptolab {

/// Each core's scalar loads and stores go through a cache that holds GM in whole lines, and that neither the
/// other pipes nor the other cores see. This reports the accesses that go wrong for that reason. It is told
/// only of tensors that the kernel writes, each of which starts on a line.
class ScalarCaches {
 public:
  /// With `ideal`, clocks say nothing of the order within a core.
  ScalarCaches(RunState& run, bool ideal)
      : run_(run), ideal_(ideal), line_bytes_(run.executable.chip.scalar.cache_line_bytes) {}

  /// Also an element of a scatter, but not what a gather stages, since the library writes that back itself.
  static bool is_scalar_store(const Touch& touch) {
    return touch.moment.pipe == Pipe::S && touch.use == Use::Write &&
           touch.site->op->info->global_use == GlobalUse::Write;
  }
  bool has_stores() const { return !stored_.empty(); }

  /// A scalar load or store, before `shadow` of its tensor records it.
  void access(const GlobalRef& global, const Touch& touch, const Clock& known, Shadow& shadow);
  /// A tile op writes the region.
  void write_past(int32_t buffer, const Region& region, const Touch& touch);
  /// `read`, which is ordered after the scalar store, takes that store's bytes.
  void read_stored(int32_t buffer, int64_t address, const Touch& store, const Touch& read);
  /// Writes back and forgets the line of the window's first byte, or all lines if the window is empty.
  void invalidate(const GlobalRef& window, int32_t core);
  void note_signal(int32_t core) { ++signals_[core]; }
  void retire(int32_t core) { cores_.erase(core); }

 private:
  using Key = std::pair<int32_t, int64_t>;  ///< A buffer, and the number of a line in it.
  struct Stored {
    Touch store;  ///< The latest.
    /// How many signals its core had issued when it wrote the line back.
    std::optional<int64_t> written_back;
  };
  struct Cached {
    const Site* site = nullptr;  ///< The access that fetched the line,
    Taint taint = 0;
    Clock known;  ///< and what was complete by then.
    Stored* stored = nullptr;
  };
  using Cache = std::unordered_map<Key, Cached, boost::hash<Key>>;

  void store(Key key, Cached& line, const Touch& touch, Shadow& shadow);
  void load(const GlobalRef& global, const Cached& line, const Touch& touch, const Clock& known,
            Shadow& shadow);
  /// Whether the line is in GM for a core that is ordered after the store.
  bool has_arrived(const Stored& line, int32_t core);
  void report_mixed(Key key, const Touch& later, const Touch& earlier);
  std::string line_name(Key key) const;
  template <class Text>
  void report(const Touch& later, const Touch& earlier, Taint taint, const Rule& rule, Text&& text);

  RunState& run_;
  bool ideal_;
  int64_t line_bytes_;
  std::unordered_map<int32_t, Cache> cores_;
  std::map<Key, Stored> stored_;
  std::unordered_map<int32_t, int64_t> signals_;  ///< By the core that issued them.
};

}  // namespace ptolab
