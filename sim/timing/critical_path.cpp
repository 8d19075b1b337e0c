#include "sim/timing/critical_path.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace ptolab {

const Site CriticalPath::kIssue{"scalar issue"};
const Site CriticalPath::kBlockStart{"start of a queued block"};

void CriticalPath::compact(const std::function<void(const StampVisitor&)>& for_each_stamp) {
  // A step with two users is kept, and so is one that a stamp names.
  constexpr uint8_t kKept = 2;
  std::vector<uint8_t> users(steps_.size());
  for_each_stamp([&](Stamp& stamp) { users[stamp.step] = kKept; });
  for (size_t i = steps_.size() - 1; i > 0; --i)
    if (users[i] > 0 && users[steps_[i].parent] < kKept) ++users[steps_[i].parent];
  users[0] = kKept;

  struct Share {
    uint32_t stretch = 0;
    double cycles = 0;
  };
  std::unordered_map<const Site*, Share> shares;
  std::vector<const Site*> sites;
  std::vector<Step> kept(1);
  std::vector<uint32_t> moved_to(steps_.size());
  for (uint32_t last = 1; last < steps_.size(); ++last) {
    if (users[last] < kKept) continue;
    sites.clear();
    uint32_t at = last;
    do {
      const Step& step = steps_[at];
      Share& share = shares[step.site];
      if (share.stretch != last) {
        share = {last, 0};
        sites.push_back(step.site);
      }
      share.cycles += step.time - steps_[step.parent].time;
      at = step.parent;
    } while (users[at] < kKept);

    uint32_t parent = moved_to[at];
    for (const Site* site : sites) {
      kept.push_back({site, kept[parent].time + shares[site].cycles, parent});
      parent = static_cast<uint32_t>(kept.size() - 1);
    }
    kept.back().time = steps_[last].time;
    moved_to[last] = parent;
  }
  for_each_stamp([&](Stamp& stamp) { stamp.step = moved_to[stamp.step]; });
  steps_.assign(kept.begin(), kept.end());
  limit_ = std::max(kLeastLimit, 4 * steps_.size());
}

std::vector<CriticalStep> CriticalPath::summarise(const Stamp& end) const {
  if (!enabled_) return {};
  std::map<std::pair<int, std::string_view>, double> by_line;
  if (end.time > steps_[end.step].time) by_line[{0, kIssue.name}] = end.time - steps_[end.step].time;
  for (uint32_t at = end.step; at != 0; at = steps_[at].parent) {
    const Step& step = steps_[at];
    const Site site = step.site ? *step.site : Site{"instruction"};
    by_line[{site.line, site.name}] += step.time - steps_[step.parent].time;
  }
  std::vector<CriticalStep> summary;
  for (const auto& [place, cycles] : by_line)
    if (cycles > 0) summary.push_back({std::string(place.second), place.first, cycles});
  std::ranges::stable_sort(summary, std::greater(), &CriticalStep::cycles);
  return summary;
}

}  // namespace ptolab
