#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "experiments/advice/advice_report.h"
#include "experiments/advice/layer.h"
#include "support/printable.h"

namespace ptolab::advice {

void add_to_json(const LayerAdvice& result, nlohmann::ordered_json& object) {
  const auto list = [&](const std::vector<LayerAdvice::Row>& rows) {
    nlohmann::ordered_json all = nlohmann::ordered_json::array();
    for (const LayerAdvice::Row& row : rows) {
      all.push_back(advice_json(row.advice, row.path, result.time_us));
      all.back()["kernels"] = row.kernels;
      if (row.alone_gain) all.back()["alone_gain_percent"] = 100 * *row.alone_gain;
    }
    return all;
  };
  object["advice"] = list(result.rows);
  object["no_gain"] = list(result.no_gain);
  object.update({{"noise_us", result.noise_us},
                 {"combined_us", result.combined_us},
                 {"limit", result.limit},
                 {"tried", result.tried},
                 {"untried", result.untried}});
  for (const std::string& note : result.notes) object["notes"].push_back(note);
}

std::string to_text(const LayerAdvice& result) {
  constexpr size_t kMostWithoutGain = 8;
  std::string text =
      fmt::format("a gain of up to {:.1f} us ({:.1f}%) is the schedule's noise, and counts as none\n\n",
                  result.noise_us, 100 * result.noise_us / result.time_us);
  text += result.rows.empty()
              ? fmt::format("none of {} changes saves more than that\n", result.tried)
              : fmt::format("{:>9}{:>14}  of {} changes tried\n", "saves", "time", result.tried);
  for (const LayerAdvice::Row& row : result.rows) text += advice_text(row.advice, row.path, result.time_us);
  if (!result.no_gain.empty())
    text += fmt::format("\n{:>9}{:>14}  faster alone, but no gain in the layer\n", "alone", "layer");
  for (const LayerAdvice::Row& row :
       std::span(result.no_gain).first(std::min(result.no_gain.size(), kMostWithoutGain)))
    text +=
        printable(fmt::format("{:>8.1f}%{:>13.1f}%  {}", 100 * row.alone_gain.value_or(0),
                              100 * (1 - row.advice.time_us / result.time_us), row.advice.change.message)) +
        '\n';
  return text +
         closing_text({result.time_us, result.combined_us}, result.limit, result.untried, result.notes);
}

}  // namespace ptolab::advice
