#pragma once

#include <deque>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "sim/timing/listener.h"
#include "support/files.h"

namespace ptolab {

/// Writes a run as Chrome trace JSON while it happens: a process for each core, a thread for each pipe, an
/// arrow for each flag that held a pipe up, and counters of bandwidth.
class Trace final : public Listener {
 public:
  Trace(const std::string& path, double clock_mhz);

  void block_started(int core, CoreId share, double time) override;
  void issued(PipeId where, const Work& work) override;
  void worked(PipeId where, const Site* site, double start, double end, double done) override;
  void stalled(PipeId where, const Site* site, Stall cause, double from, double to) override;
  void flag_set(PipeId where, Pipe to, int id) override;
  void flag_taken(PipeId where, Pipe from, int id) override;
  void transferred(double start, double end, double bytes, double hbm_bytes) override;

  /// Adds an event of the caller's own: the fields of one JSON object.
  void event(std::string_view fields);
  void commit();

 private:
  struct Track {
    double from = -1;  ///< Of its latest slice.
    double to = -1;
    bool ends_in_flag_stall = false;
  };
  struct Bin {
    double bytes = 0;
    double hbm_bytes = 0;
  };

  void slice(PipeId where, std::string_view name, std::string_view category, double from, double to,
             std::string_view arguments);
  double microseconds(double cycles) const;

  OutputFile file_;
  double clock_mhz_;
  std::map<int, PerPipe<Track>> tracks_;
  std::map<std::tuple<int, Pipe, Pipe, int>, std::deque<Track>> arrow_tails_;
  std::map<int, PerPipe<std::deque<std::string>>> operands_;  ///< Of work that is issued and not done.
  int64_t arrows_ = 0;
  std::vector<Bin> bins_;
  double bin_cycles_ = 64;
};

}  // namespace ptolab
