ptolab_library(models ptolab_support)
