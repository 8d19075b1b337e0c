#include "sim/timing/trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "compiler/ir/cpp_spelling.h"
#include "support/json_input.h"

namespace ptolab {
namespace {

/// The counters have at most this many samples; their interval doubles as the run grows.
constexpr size_t kMostBins = 2048;

/// Process 0 holds the counters.
std::string track_of(PipeId where) {
  return fmt::format(R"("pid":{},"tid":{})", where.core + 1,
                     (where.core + 1) * 10 + static_cast<int>(where.pipe));
}

std::string escaped(std::string_view text) {
  std::string result;
  for (const unsigned char c : text) {
    if (c < ' ' || c > '~' || c == '"' || c == '\\')
      result += fmt::format("\\u{:04x}", c);
    else
      result += static_cast<char>(c);
  }
  return result;
}

std::string place_fields(const Site* site) {
  const Location where = site ? site->where : Location{};
  if (where.origin == nullptr) return fmt::format(R"("line":{})", where.line);
  return fmt::format(R"("line":{},"file":{},"called_from":{})", where.line,
                     json_text_of<nlohmann::json>(where.origin->file),
                     json_text_of<nlohmann::json>(callers_of(where)));
}

/// As in `"reads":"UB 0-512, UB 1024-1536"`, in bytes, the end excluded.
void add_tiles(std::string& fields, std::string_view key, std::span<const TileRef> tiles) {
  std::string list;
  for (const TileRef& tile : tiles)
    if (!tile.empty())
      list += fmt::format("{}{} {}-{}", list.empty() ? "" : ", ", kSpaceNames[tile.space],
                          tile.region().begin, tile.region().end());
  if (!list.empty()) fields += fmt::format(R"(,"{}":"{}")", key, list);
}

}  // namespace

Trace::Trace(const std::string& path, double clock_mhz) : file_(path), clock_mhz_(clock_mhz) {
  file_.write(R"({"displayTimeUnit":"ns","otherData":{"source":"simulated"},"traceEvents":[)"
              "\n");
  file_.write(R"json({"ph":"M","pid":0,"name":"process_name","args":{"name":"memory (simulated)"}})json");
}

// Viewers count whole nanoseconds. Rounding each end by itself keeps neighbouring slices from overlapping.
double Trace::microseconds(double cycles) const { return std::round(cycles / clock_mhz_ * 1e3) / 1e3; }

void Trace::event(std::string_view fields) { file_.write(fmt::format(",\n{{{}}}", fields)); }

void Trace::slice(PipeId where, std::string_view name, std::string_view category, double from, double to,
                  std::string_view arguments) {
  event(fmt::format(R"("ph":"X",{},"name":"{}","cat":"{}","ts":{:.3f},"dur":{:.3f},"args":{{{}}})",
                    track_of(where), escaped(name), category, microseconds(from),
                    microseconds(to) - microseconds(from), arguments));
  tracks_[where.core][where.pipe] = {from, to};
}

void Trace::block_started(int core, CoreId share, double time) {
  if (tracks_.try_emplace(core).second) {
    event(fmt::format(R"("ph":"M","pid":{},"name":"process_name","args":{{"name":"core {}, {}"}})", core + 1,
                      core, kCoreKindNames[share.kind]));
    for (Pipe pipe : kPipes)
      if (has_pipe(share.kind, pipe))
        event(fmt::format(R"("ph":"M",{},"name":"thread_name","args":{{"name":"{}"}})",
                          track_of({core, pipe}), kPipeNames[pipe]));
  }
  slice({core, Pipe::S}, fmt::format("block {}", share.block), "block", time, time, "");
}

void Trace::issued(PipeId where, const Work& work) {
  std::string& fields = operands_[where.core][where.pipe].emplace_back();
  if (is_idle(work)) return;
  add_tiles(fields, "reads", std::span(work.sources).first(work.source_count));
  add_tiles(fields, "writes", std::array{work.destination, work.scratch});
}

void Trace::worked(PipeId where, const Site* site, double start, double end, double done) {
  std::deque<std::string>& operands = operands_[where.core][where.pipe];
  slice(where, site ? spelt_for(site->where, std::string(site->name)) : "instruction", "work", start, end,
        fmt::format(R"({},"cycles":{:.1f},"latency_cycles":{:.1f}{})", place_fields(site), end - start,
                    done - end, operands.front()));
  operands.pop_front();
}

void Trace::stalled(PipeId where, const Site* site, Stall cause, double from, double to) {
  slice(where, fmt::format("wait: {}", kStallNames[cause]), "stall", from, to, place_fields(site));
  tracks_[where.core][where.pipe].ends_in_flag_stall = cause <= Stall::FlagFix;
}

void Trace::flag_set(PipeId where, Pipe to, int id) {
  arrow_tails_[{where.core, where.pipe, to, id}].push_back(tracks_[where.core][where.pipe]);
}

void Trace::flag_taken(PipeId where, Pipe from, int id) {
  std::deque<Track>& tails = arrow_tails_[{where.core, from, where.pipe, id}];
  const Track tail = tails.front();
  tails.pop_front();
  Track& track = tracks_[where.core][where.pipe];
  if (!std::exchange(track.ends_in_flag_stall, false) || tail.from < 0) return;
  // An arrow attaches to the slices that hold its ends, and may not point back in time.
  const double leaves = (tail.from + std::min(tail.to, track.to)) / 2;
  const double lands = (std::max(leaves, track.from) + track.to) / 2;
  const std::string common = fmt::format(R"("name":"flag {}","cat":"flag","id":{})", id, ++arrows_);
  event(fmt::format(R"("ph":"s",{},{},"ts":{:.3f})", track_of({where.core, from}), common,
                    microseconds(leaves)));
  event(fmt::format(R"("ph":"f","bp":"e",{},{},"ts":{:.3f})", track_of(where), common, microseconds(lands)));
}

void Trace::transferred(double start, double end, double bytes, double hbm_bytes) {
  while (end >= bin_cycles_ * kMostBins) {
    std::vector<Bin> wider((bins_.size() + 1) / 2);
    for (size_t i = 0; i < bins_.size(); ++i) {
      wider[i / 2].bytes += bins_[i].bytes;
      wider[i / 2].hbm_bytes += bins_[i].hbm_bytes;
    }
    bins_ = std::move(wider);
    bin_cycles_ *= 2;
  }
  const auto last = static_cast<size_t>(end / bin_cycles_);
  bins_.resize(std::max(bins_.size(), last + 1));
  for (auto i = static_cast<size_t>(start / bin_cycles_); i <= last; ++i) {
    const double from = static_cast<double>(i) * bin_cycles_;
    const double share =
        end > start ? (std::min(end, from + bin_cycles_) - std::max(start, from)) / (end - start) : 1;
    bins_[i].bytes += share * bytes;
    bins_[i].hbm_bytes += share * hbm_bytes;
  }
}

void Trace::commit() {
  bins_.emplace_back();
  const double gb_s_per_byte = clock_mhz_ / bin_cycles_ / 1e3;
  for (size_t i = 0; i < bins_.size(); ++i)
    for (auto [name, bytes] :
         {std::pair{"GM bandwidth", bins_[i].bytes}, {"HBM bandwidth", bins_[i].hbm_bytes}})
      event(fmt::format(R"("ph":"C","pid":0,"name":"{}","ts":{:.3f},"args":{{"GB/s":{:.1f}}})", name,
                        microseconds(static_cast<double>(i) * bin_cycles_), bytes * gb_s_per_byte));
  file_.write("\n]}\n");
  file_.commit();
}

}  // namespace ptolab
