#include "models/detailed/parts.h"

namespace ptolab {
namespace {

template <Cost (*kRule)(const Chip&, const Work&)>
class Compute final : public ComputeModel {
 public:
  explicit Compute(const Chip& chip) : chip_(chip) {}
  Cost cost(const Work& work) override { return kRule(chip_, work); }

 private:
  const Chip& chip_;
};

class Dma final : public DmaModel {
 public:
  explicit Dma(const Chip& chip) : chip_(chip) {}
  Cost move_on_chip(const Work& work) override { return move_cost(chip_, work); }
  Transfer plan_transfer(const Work& work) override { return transfer_of(chip_, work); }

 private:
  const Chip& chip_;
};

}  // namespace

Models detailed_models(const Chip& chip) {
  return {.scalar = make_scalar_model(chip),
          .vector = std::make_unique<Compute<vector_cost>>(chip),
          .cube = std::make_unique<Compute<cube_cost>>(chip),
          .dma = std::make_unique<Dma>(chip),
          .memory = make_memory_model(chip),
          .issue = make_issue_model(chip)};
}

}  // namespace ptolab
