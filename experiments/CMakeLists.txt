ptolab_library(experiments ptolab_hw)
