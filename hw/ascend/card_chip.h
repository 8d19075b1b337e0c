#pragma once

#include "hw/ascend/card.h"
#include "hw/ascend/launch_plan.h"
#include "support/error.h"

namespace ptolab {

/// The card is another chip than the one under whose name its times would be reported.
class WrongCard : public InputError {
  using InputError::InputError;

 public:
  /// The message for a folder, whose chip was settled when it was exported.
  std::string for_export() const;
};

/// A shipped chip stands only for the card of its name. Any chip must have the card's cores, and the clock
/// and L2 of the shipped chip for that card, if there is one. Throws WrongCard.
void require_card_is_chip(const CardFacts& card, const LaunchPlan& plan);

}  // namespace ptolab
