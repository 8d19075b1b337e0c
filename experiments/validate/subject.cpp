// Which rows bear on the chip under study, and on what chip each is simulated.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "experiments/validate/case.h"
#include "models/chip/chip_file.h"
#include "models/chip/chip_parameters.h"
#include "models/chip/core_ratio.h"
#include "support/error.h"

namespace ptolab::validation {

std::optional<Chip> chip_under_study(const std::string& measured_on, const Chip& subject) {
  const std::string base_name = shipped_name_of(subject);
  if (measured_on.empty() || measured_on == subject.name || measured_on == base_name) return subject;
  Chip chip = load_chip(measured_on);
  if (std::ranges::count(chip.ancestors, base_name) == 0) return std::nullopt;

  Chip base = load_chip(base_name);
  Chip changed = subject;
  const std::vector<Parameter> own = parameters_of(chip), inherited = parameters_of(base),
                               wanted = parameters_of(changed);
  for (size_t i = 0; i < own.size(); ++i)
    if (own[i].get() == inherited[i].get()) own[i].set(wanted[i].get());
  chip.plugin = subject.plugin;
  // One of the two counts may now be the subject's.
  chip.vector_cores = chip.cube_cores * vector_cores_per_cube(subject);
  check_consistent(chip);
  return chip;
}

std::vector<Case> prepare_cases(const std::vector<Measurement>& rows, const std::optional<Chip>& subject,
                                const std::vector<std::string>& overrides) {
  std::map<std::string, std::optional<Chip>> chips;
  std::vector<Case> cases;
  for (const Measurement& row : rows) {
    try {
      if (!subject && row.chip.empty()) fail("it names no chip; add a chip column, or give --chip");
      if (!chips.contains(row.chip))
        chips[row.chip] = subject ? chip_under_study(row.chip, *subject) : load_chip(row.chip, overrides);
      if (chips[row.chip]) cases.emplace_back(row, *chips[row.chip]);
    } catch (const InputError& error) {
      throw in_case(row, error);
    }
  }
  if (cases.empty() && subject) {
    std::vector<std::string> names;
    for (const auto& [name, chip] : chips) names.push_back(name);
    fail("no row was measured on {} or on a chip that extends it; the rows' chips are: {}", subject->name,
         fmt::join(names, ", "));
  }
  return cases;
}

}  // namespace ptolab::validation
