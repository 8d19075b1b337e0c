#include "sim/timing/critical_path.h"

#include <array>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "compiler/ir/cpp_spelling.h"

namespace ptolab {
namespace {

/// Sums cycles by site, for one stretch after another.
class SiteSums {
 public:
  struct Sum {
    const Site* site = nullptr;
    double cycles = 0;
  };

  void add(const Site* site, double cycles) {
    // A table by address in front of the map, whose division would be most of a compaction.
    Sum*& sum = recent_[reinterpret_cast<uintptr_t>(site) * 0x9E3779B97F4A7C15 >> 56];
    if (!sum || sum->site != site) sum = &sums_.try_emplace(site, Sum{site}).first->second;
    if (sum->cycles == 0 && cycles > 0) used_.push_back(sum);
    sum->cycles += std::max(cycles, 0.0);
  }

  void take_all(const auto& visit) {
    for (Sum* sum : used_) visit(sum->site, std::exchange(sum->cycles, 0));
    used_.clear();
  }

 private:
  std::unordered_map<const Site*, Sum> sums_;
  std::array<Sum*, 256> recent_{};
  std::vector<Sum*> used_;
};

}  // namespace

const Site CriticalPath::kDispatch{"dispatch"};
const Site CriticalPath::kBlockStart{"start of a queued block"};
const Site CriticalPath::kFetch{"instruction fetch"};

void CriticalPath::compact(const std::function<void(const StampVisitor&)>& for_each_stamp) {
  // A step with two users is kept, and so is one that a stamp names.
  constexpr uint8_t kKept = 2;
  std::vector<uint8_t> users(size_);
  std::vector<TimeAndCause*> stamps;
  for_each_stamp([&](TimeAndCause& stamp) { stamps.push_back(&stamp); });
  for (const TimeAndCause* stamp : stamps) users[stamp->step] = kKept;
  for (size_t i = size_ - 1; i > 0; --i)
    if (users[i] > 0 && users[steps_[i].parent] < kKept) ++users[steps_[i].parent];
  users[0] = kKept;

  SiteSums sums;
  std::vector<Step> kept(1);
  std::vector<uint32_t> moved_to(size_);
  for (uint32_t last = 1; last < size_; ++last) {
    if (users[last] < kKept) continue;
    uint32_t at = steps_[last].parent;
    double time = steps_[last].start;
    for (; users[at] < kKept; at = steps_[at].parent) {
      sums.add(steps_[at].site, steps_[at].cycles_until(time));
      time = steps_[at].start;
    }
    uint32_t parent = moved_to[at];
    const auto keep = [&](const Site* site, double start, double done) {
      kept.push_back({site, start, done, parent});
      parent = static_cast<uint32_t>(kept.size() - 1);
    };
    sums.take_all([&](const Site* site, double cycles) {
      keep(site, time, time + cycles);
      time += cycles;
    });
    keep(steps_[last].site, steps_[last].start, steps_[last].done);
    moved_to[last] = parent;
  }
  for (TimeAndCause* stamp : stamps) stamp->step = moved_to[stamp->step];
  size_ = static_cast<uint32_t>(kept.size());
  std::ranges::copy(kept, steps_.begin());
  limit_ = std::max(kLeastLimit, 8 * kept.size());
}

std::vector<CriticalStep> CriticalPath::summarise(const TimeAndCause& end) const {
  if (!enabled_) return {};
  std::map<std::pair<Location, std::string_view>, double> by_place;
  double unexplained = end.time;
  double time = end.time;
  for (uint32_t at = end.step; at != 0; at = steps_[at].parent) {
    const Step& step = steps_[at];
    const Site site = step.site ? *step.site : Site{"instruction"};
    if (step.site != &kDispatch) by_place[{site.where, site.name}] += step.cycles_until(time);
    unexplained -= step.cycles_until(time);
    time = step.start;
  }
  by_place[{Location{}, "scalar issue and flags"}] = unexplained;
  std::vector<CriticalStep> summary;
  for (const auto& [place, cycles] : by_place)
    if (cycles > 1e-9 * end.time)
      summary.push_back({spelt_for(place.first, std::string(place.second)), place.first, cycles});
  std::ranges::sort(summary, {}, [](const CriticalStep& step) {
    return std::tuple(-step.cycles, step.where, std::string_view(step.name));
  });
  return summary;
}

}  // namespace ptolab
