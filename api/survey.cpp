#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/kernel_commands.h"
#include "compiler/cpp/cpp_files.h"
#include "models/chip/chip_file.h"

namespace ptolab::api {

OptionTable options_of(SurveyOptions& options) {
  return joined(
      {{{"FOLDER", "", &options.folder, "Searched for kernels in .pto and C++, with its subfolders", kInput},
        {"--seed", "N", &options.arguments.seed, "For the made-up arguments; default 1"},
        {"--mutate", "", &options.mutate,
         "Also delete each inserted flag pair or barrier, and see whether the checker notices"}},
       source_options(options)});
}

ReportOf<std::vector<SurveyRow>> survey(const SurveyOptions& options, const Audience& audience) {
  const CommandFiles claims(options);
  ReportOf<std::vector<SurveyRow>> report(audience);
  const SourceOptions& source = options.loading.source;
  if (!source.chip.empty()) load_chip(source.chip, source.chip_overrides);
  std::vector<SurveyRow>& rows = report.result;
  std::vector<std::string> paths = kernels_under(options.folder);
  std::erase_if(paths, [](const std::string& path) { return is_graph_file(path); });
  if (paths.empty())
    fail("there is no .pto file under {}, and no C++ file that defines a PTO kernel", options.folder);
  const std::vector<Input> kernels = with_halves_joined({paths.begin(), paths.end()});
  require_cpp_among(kernels, options);
  for (const Input& kernel : kernels)
    rows.push_back(survey_kernel(kernel, {source, options.arguments.seed.value_or(1), options.mutate}));
  audience.wants_json ? report.say_json(survey_json(rows)) : report.say("{}", survey_text(rows));
  if (std::ranges::all_of(rows, [](const SurveyRow& row) { return !row.refused_because.empty(); }))
    fail("every kernel under {} was refused", options.folder);
  if (std::ranges::any_of(rows, &SurveyRow::failed)) report.status = kExitFaulty;
  return report;
}

}  // namespace ptolab::api
