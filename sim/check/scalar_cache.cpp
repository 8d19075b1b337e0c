#include "sim/check/scalar_cache.h"

#include "sim/cores.h"

namespace ptolab {
namespace {

constexpr Rule kOneCore{"hw-native-sys/PTOAS issue 915",
                        "give each core whole lines, or store a tile instead"};
constexpr Rule kOneKind{"hw-native-sys/pypto issue 2005",
                        "give the scalars lines of their own, or put them into the tile with pto.tsetval"};
constexpr std::string_view kCoherence = "PTOAS docs/designs/ptoas-memory-consistency-design.md";
constexpr Rule kFresh{kCoherence, "add pto.cmo.cacheinvalid between that write and this load"};
constexpr Rule kWrittenBack{
    kCoherence, "add pto.cmo.cacheinvalid and pto.fence.barrier_all after that store, and before any signal"};

std::string who(const Touch& touch, const Touch& seen_from) {
  return fmt::format(
      "{} on {}{}", touch.site->name, line_name(touch.site->where, seen_from.site->where),
      touch.moment.core == seen_from.moment.core ? "" : fmt::format(" ({})", core_name(touch.moment.core)));
}

template <class Visit>
void for_each_write(Shadow& shadow, const Region& region, Visit&& visit) {
  shadow.update(region, false, [&](int64_t, const History& history) {
    if (history.write.moment.time != 0) visit(history.write);
    for (const Touch& addition : history.additions) visit(addition);
  });
}

}  // namespace

template <class Text>
void ScalarCaches::report(const Touch& later, const Touch& earlier, Taint taint, const Rule& rule,
                          Text&& text) {
  // Made-up addresses may share a line where real ones would not.
  run_.record.log.add(
      FaultKind::Illegal, later.site, earlier.site, (later.taint | earlier.taint | taint) != 0,
      [&] { return breach_message(later.site->name, run_.executable.kernel.arch, rule, text()); });
}

std::string ScalarCaches::line_name(Key key) const {
  return fmt::format("the cache line at bytes {} to {} of %{}", key.second * line_bytes_,
                     (key.second + 1) * line_bytes_ - 1, run_.executable.kernel.parameters[key.first].name);
}

void ScalarCaches::access(const GlobalRef& global, const Touch& touch, const Clock& known, Shadow& shadow) {
  const Key key{global.buffer, global.offset / line_bytes_};
  Cached& line = cores_[touch.moment.core][key];
  if (line.site == nullptr) line = {touch.site, touch.taint, known};
  if (touch.use == Use::Read)
    load(global, line, touch, known, shadow);
  else
    store(key, line, touch, shadow);
}

void ScalarCaches::load(const GlobalRef& global, const Cached& line, const Touch& touch, const Clock& known,
                        Shadow& shadow) {
  const int32_t core = touch.moment.core;
  for_each_write(shadow, {global.offset, size_of(global.element)}, [&](const Touch& write) {
    if (write.moment.core == core && (ideal_ || is_scalar_store(write))) return;
    // A write that not even the load waits for is a race.
    if (line.known.knows(core, write.moment) || !known.knows(core, write.moment)) return;
    report(touch, write, line.taint, kFresh, [&] {
      return fmt::format("needs what {} wrote, but may get old bytes: {} was fetched on {}, before that",
                         who(write, touch), line_name({global.buffer, global.offset / line_bytes_}),
                         ptolab::line_name(line.site->where, touch.site->where));
    });
  });
}

void ScalarCaches::store(Key key, Cached& line, const Touch& touch, Shadow& shadow) {
  if (line.stored == nullptr) {
    line.stored = &stored_[key];
    for_each_write(shadow, {key.second * line_bytes_, line_bytes_}, [&](const Touch& write) {
      if (!is_scalar_store(write)) report_mixed(key, touch, write);
    });
  }
  // A core may take a line over if it fetches it after the other has written it back.
  const Touch& other = line.stored->store;
  if (other.site != nullptr && other.moment.core != touch.moment.core &&
      !(has_arrived(*line.stored, touch.moment.core) && line.known.knows(touch.moment.core, other.moment)))
    report(touch, other, line.taint, kOneCore, [&] {
      return fmt::format("needs {} for {} alone, since it is written back whole, but {} stores there too",
                         line_name(key), core_name(touch.moment.core), who(other, touch));
    });
  *line.stored = {touch};
}

bool ScalarCaches::has_arrived(const Stored& line, int32_t core) {
  // Another core learns of the write-back only from a later signal.
  const int32_t owner = line.store.moment.core;
  return line.written_back && (core == owner || signals_[owner] > *line.written_back);
}

void ScalarCaches::report_mixed(Key key, const Touch& later, const Touch& earlier) {
  report(later, earlier, 0, kOneKind, [&] {
    return fmt::format(
        "needs {} to get only scalar stores or only tile stores, since it is written back whole, but {} "
        "writes "
        "there too",
        line_name(key), who(earlier, later));
  });
}

void ScalarCaches::write_past(int32_t buffer, const Region& region, const Touch& touch) {
  const Key last{buffer, (region.end() - 1) / line_bytes_};
  auto line = stored_.lower_bound({buffer, region.begin / line_bytes_});
  for (int64_t i = 0; i < region.count && line != stored_.end() && line->first <= last; ++i) {
    const int64_t begin = region.begin + i * region.pitch;
    const Key end{buffer, (begin + region.run - 1) / line_bytes_};
    for (line = stored_.lower_bound({buffer, begin / line_bytes_});
         line != stored_.end() && line->first <= end; ++line)
      report_mixed(line->first, touch, line->second.store);
  }
}

void ScalarCaches::read_stored(int32_t buffer, int64_t address, const Touch& store, const Touch& read) {
  if (read.moment.core == store.moment.core && read.moment.pipe == Pipe::S) return;
  const Key key{buffer, address / line_bytes_};
  if (const auto line = stored_.find(key);
      line != stored_.end() && !has_arrived(line->second, read.moment.core))
    report(read, store, 0, kWrittenBack, [&] {
      return fmt::format("needs what {} stored, but {} may not have been written back to GM",
                         who(store, read), line_name(key));
    });
}

void ScalarCaches::invalidate(const GlobalRef& window, int32_t core) {
  Cache& cache = cores_[core];
  const auto write_back = [&](const Cached& line) {
    if (line.stored != nullptr && line.stored->store.moment.core == core)
      line.stored->written_back = signals_[core];
  };
  if (window.bytes() == 0) {
    for (const auto& [key, line] : cache) write_back(line);
    cores_.erase(core);
  } else if (const auto line = cache.find({window.buffer, window.offset / line_bytes_});
             line != cache.end()) {
    write_back(line->second);
    cache.erase(line);
  }
}

}  // namespace ptolab
