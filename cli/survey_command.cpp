#include <nlohmann/json.hpp>

#include "cli/kernel_command.h"
#include "experiments/survey/survey.h"
#include "models/chip/chip_file.h"

namespace ptolab {
namespace {

class SurveyCommand final : public KernelCommand {
 public:
  SurveyCommand()
      : KernelCommand("survey",
                      "Compile, check and time every kernel in a folder, as written and with --auto",
                      "survey experiments/kernels --mutate") {
    options = {{"FOLDER", "", &folder_, "Searched for .pto files, with its subfolders"},
               {"--seed", "N", &argument_specs_.seed, "For the made-up arguments; default 1"},
               {"--mutate", "", &mutate_,
                "Also delete each inserted flag pair or barrier, and see whether the checker notices"}};
    add_source_options();
  }

  int run() override {
    const SurveyOptions survey{source_options_, argument_specs_.seed.value_or(1), mutate_};
    if (!survey.source.chip.empty()) load_chip(survey.source.chip, survey.source.chip_overrides);
    std::vector<SurveyRow> rows;
    for (const std::string& path : kernels_under(folder_)) rows.push_back(survey_kernel(path, survey));
    if (json)
      print_json(survey_json(rows));
    else
      fmt::print("{}", survey_text(rows));
    if (std::all_of(rows.begin(), rows.end(),
                    [](const SurveyRow& row) { return !row.refused_because.empty(); }))
      fail("every kernel under {} was refused", folder_);
    return std::any_of(rows.begin(), rows.end(), [](const SurveyRow& row) { return row.failed(); })
               ? kExitFaulty
               : kExitDone;
  }

 private:
  std::string folder_;
  bool mutate_ = false;
};

}  // namespace

std::unique_ptr<Command> make_survey_command() { return std::make_unique<SurveyCommand>(); }

}  // namespace ptolab
