#include "compiler/tiling/tiler.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/number_in.h"
#include "support/work_bound.h"

namespace ptolab::graphs {

std::string KnobRange::text_of(int64_t value) const {
  return value < std::ssize(words) ? std::string(words[value]) : std::to_string(value);
}

std::optional<int64_t> KnobRange::value_of(std::string_view text) const {
  if (const auto word = std::find(words.begin(), words.end(), text); word != words.end())
    return word - words.begin();
  const std::optional<int64_t> value = number_in<int64_t>(text);
  return value && *value >= least && *value <= most && *value % multiple == 0 ? value : std::nullopt;
}

std::string KnobRange::legal_values() const {
  std::vector<std::string> choices(words.begin(), words.end());
  if (least <= most)
    choices.push_back(fmt::format(
        "{}from {} to {}", multiple > 1 ? fmt::format("a multiple of {} ", multiple) : "", least, most));
  return fmt::format("{}", fmt::join(choices, " or "));
}

KnobRange word_knob(std::string_view name, std::string_view meaning, std::vector<std::string_view> words,
                    bool modelled) {
  KnobRange knob{.name = name, .meaning = meaning, .words = std::move(words), .modelled = modelled};
  for (int64_t value = 0; value < std::ssize(knob.words); ++value) knob.values.push_back(value);
  return knob;
}

KnobRange cores_knob(int cores) {
  // The launch takes a 16-bit count.
  KnobRange knob{"cores", "Blocks in the launch", candidate_sizes(1, cores, cores), 1, UINT16_MAX};
  if (const int64_t between = cores * 5 / 6; knob.values.size() > 1 && between > knob.values.end()[-2])
    knob.values.insert(knob.values.end() - 1, between);
  return knob;
}

KnobRange buffers_knob(std::vector<int64_t> values) {
  static_assert(kAutoBuffers == 0);
  return {"buffers", "Slots that streamed tiles rotate through", std::move(values), 1, kMostBuffers, 1,
          {"auto"}};
}

std::vector<int64_t> candidate_sizes(int64_t unit, int64_t length, int64_t most) {
  std::vector<int64_t> values;
  const int64_t top = std::clamp<int64_t>(length, 1, most);
  for (int64_t rung = 1; values.empty() || values.back() < top;
       rung += std::max<int64_t>(std::bit_floor<uint64_t>(rung) / 2, 1))
    values.push_back(std::min(rung * unit, top));
  return values;
}

Schedule Tiler::filled(const PartialSchedule& given) const {
  Schedule schedule;
  for (size_t k = 0; k < knobs_.size(); ++k)
    schedule.push_back(given[k].value_or(knobs_[k].values.empty() ? 0 : knobs_[k].values[0]));
  return schedule;
}

bool Tiler::is_plain(const Schedule& schedule, std::initializer_list<size_t> except) const {
  Schedule plain = filled(PartialSchedule(knobs_.size()));
  for (const size_t k : except) plain[k] = schedule[k];
  return schedule == plain;
}

std::vector<Schedule> Tiler::cheapest(const PartialSchedule& given, size_t count) {
  std::vector<size_t> open;
  for (size_t k = knobs_.size(); k-- > 0;)
    if (!given[k] && knobs_[k].modelled && knobs_[k].values.size() > 1) open.push_back(k);
  std::multimap<double, Schedule> best;
  std::vector<size_t> places(knobs_.size());
  Schedule schedule = filled(given);
  for (bool more = true; more;) {
    spend_work();
    const std::optional<double> price = cycles(schedule);
    if (price && (best.size() < count || *price < best.rbegin()->first)) best.emplace(*price, schedule);
    if (best.size() > count) best.erase(std::prev(best.end()));
    more = std::any_of(open.begin(), open.end(), [&](size_t k) {
      places[k] = (places[k] + 1) % knobs_[k].values.size();
      schedule[k] = knobs_[k].values[places[k]];
      return places[k] != 0;
    });
  }
  // The smallest tiles come first. If the estimate finds no room even for them, placement has the last word.
  for (const size_t k : open)
    if (knobs_[k].name == "cores") schedule[k] = knobs_[k].values.back();
  if (best.empty()) return {schedule};
  std::vector<Schedule> ranked;
  for (auto& [price, found] : best) ranked.push_back(std::move(found));
  return ranked;
}

}  // namespace ptolab::graphs
