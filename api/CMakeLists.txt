ptolab_library(api ptolab_experiments)
target_compile_definitions(ptolab_api PUBLIC PTOLAB_VERSION="${PROJECT_VERSION}")
# Options and reports take no time to speak of, and -O1 compiles a quarter faster.
target_compile_options(ptolab_api PUBLIC $<$<CONFIG:Release>:-O1>)
# Most of a file's time goes into the same headers and JSON templates, which a batch compiles once.
set_target_properties(ptolab_api PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 9)
