ptolab_library(support fmt::fmt)
