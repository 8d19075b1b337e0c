ptolab_library(compiler ptolab_models Boost::headers)
