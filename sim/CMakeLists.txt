ptolab_library(sim ptolab_models nlohmann_json::nlohmann_json)
