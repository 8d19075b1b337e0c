#include "hw/ascend/card_chip.h"

#include <algorithm>

#include "models/chip.h"
#include "models/chip/chip_file.h"

namespace ptolab {
namespace {

/// Cards of one family differ in clock or L2 where their cores do not, so a near name is not enough.
std::optional<Chip> shipped_chip_for(std::string_view soc) {
  constexpr std::array<std::pair<std::string_view, const char*>, 5> kChips{{{"Ascend910B1", "910b1"},
                                                                            {"Ascend910B2", "910b2"},
                                                                            {"Ascend910B3", "910b3"},
                                                                            {"Ascend910B4", "910b4"},
                                                                            {"Ascend910_9391", "910c"}}};
  for (const auto& [name, chip] : kChips)
    if (soc == name) return load_chip(chip);
  return soc.starts_with("Ascend950PR") ? std::optional(load_chip("950pr")) : std::nullopt;
}

}  // namespace

std::string WrongCard::for_export() const {
  const std::string_view text = what();
  const size_t advice = text.rfind("; name "), option = text.rfind(" with --chip");
  if (advice == std::string_view::npos || option == std::string_view::npos) return what();
  return fmt::format("{}; export the search again for the card's chip,{}", text.substr(0, advice),
                     text.substr(option));
}

void require_card_is_chip(const CardFacts& card, const LaunchPlan& plan) {
  const std::optional<Chip> shipped = shipped_chip_for(card.soc);
  const auto refuse = [&](const std::string& difference, bool shipped_fits) {
    throw WrongCard(fmt::format("the card, an {}, {}; name the card's chip with --chip {}", card.soc,
                                difference, shipped_fits ? shipped->name : "and a chip file for it"));
  };
  const auto cores = [&](int64_t told, int Chip::* count, int planned) {
    return told > 0 ? told : shipped ? *shipped.*count : planned;
  };
  const int64_t cube = cores(card.cube_cores, &Chip::cube_cores, plan.cube_cores);
  const int64_t vector = cores(card.vector_cores, &Chip::vector_cores, plan.vector_cores);
  const bool shipped_fits = shipped && shipped->cube_cores == cube && shipped->vector_cores == vector;
  if (cube != plan.cube_cores || vector != plan.vector_cores)
    refuse(fmt::format("has {} cube and {} vector cores, but {} has {} and {}", cube, vector, plan.chip,
                       plan.cube_cores, plan.vector_cores),
           shipped_fits);
  if (std::ranges::count(shipped_chip_names(), plan.chip) > 0 && (!shipped || shipped->name != plan.chip))
    refuse("is no " + plan.chip, shipped_fits);
  if (shipped && plan.clock_mhz.value_or(shipped->clock_mhz) != shipped->clock_mhz)
    refuse(fmt::format("runs at {} MHz, but {} at {}", shipped->clock_mhz, plan.chip, *plan.clock_mhz),
           shipped_fits);
  if (shipped && plan.l2_bytes != shipped->memory.l2_bytes)
    refuse(
        fmt::format("has {} bytes of L2, but {} has {}", shipped->memory.l2_bytes, plan.chip, plan.l2_bytes),
        shipped_fits);
}

}  // namespace ptolab
