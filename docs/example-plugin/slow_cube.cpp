// A plug-in that asks: what if the cube unit were slower? It wraps the detailed model's cube part, and takes
// the factor from the chip's parameter plugin.cube_slowdown, or else 2.
#include <utility>

#include "models/plugin.h"

namespace {

class SlowCube final : public ptolab::ComputeModel {
 public:
  SlowCube(std::unique_ptr<ComputeModel> usual, double factor) : usual_(std::move(usual)), factor_(factor) {}

  ptolab::Cost cost(const ptolab::Work& work) override {
    ptolab::Cost cost = usual_->cost(work);
    cost.busy *= factor_;
    cost.peak *= factor_;
    return cost;
  }

 private:
  std::unique_ptr<ComputeModel> usual_;
  double factor_;
};

}  // namespace

PTOLAB_PLUGIN(const ptolab::Chip& chip, ptolab::Models& models) {
  const auto factor = chip.plugin.find("cube_slowdown");
  models.cube =
      std::make_unique<SlowCube>(std::move(models.cube), factor == chip.plugin.end() ? 2 : factor->second);
}
