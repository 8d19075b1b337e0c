#include "sim/check/clock.h"

#include <algorithm>

namespace ptolab {

Clock Clock::published(int32_t core) const {
  Clock result;
  result.remote_ = remote_;
  result.merge_remote(std::make_shared<std::vector<Entry>>(1, Entry{core, local}));
  return result;
}

void Clock::merge_remote(const Remote& other) {
  if (!remote_) {
    remote_ = other;
    return;
  }
  std::vector<Entry> merged;
  bool ours_adds = false;
  bool theirs_adds = false;
  auto ours = remote_->begin();
  for (const Entry& theirs : *other) {
    for (; ours != remote_->end() && ours->core < theirs.core; ++ours, ours_adds = true)
      merged.push_back(*ours);
    Entry& entry = merged.emplace_back(theirs);
    if (ours == remote_->end() || ours->core != theirs.core) {
      theirs_adds = true;
      continue;
    }
    for (const Pipe pipe : kPipes) {
      ours_adds = ours_adds || ours->times[pipe] > theirs.times[pipe];
      theirs_adds = theirs_adds || ours->times[pipe] < theirs.times[pipe];
      entry.times[pipe] = std::max(ours->times[pipe], theirs.times[pipe]);
    }
    ++ours;
  }
  ours_adds = ours_adds || ours != remote_->end();
  merged.insert(merged.end(), ours, remote_->end());
  // Sharing an equal table makes the next merge a comparison of pointers.
  if (!ours_adds)
    remote_ = other;
  else if (theirs_adds)
    remote_ = std::make_shared<std::vector<Entry>>(std::move(merged));
}

PerPipe<uint32_t> Clock::remote_times(int32_t core) const {
  if (!remote_) return {};
  const auto found = std::ranges::lower_bound(*remote_, core, {}, &Entry::core);
  return found != remote_->end() && found->core == core ? found->times : PerPipe<uint32_t>{};
}

void Clock::learn_own(int32_t core) {
  Clock own;
  own.local = remote_times(core);
  merge(own);
}

}  // namespace ptolab
