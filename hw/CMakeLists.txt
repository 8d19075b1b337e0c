ptolab_library(hw ptolab_sim)
