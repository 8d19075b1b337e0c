ptolab_library(api ptolab_experiments)
target_compile_definitions(ptolab_api PUBLIC PTOLAB_VERSION="${PROJECT_VERSION}")
# Options and reports take no time to speak of, and -O1 compiles a quarter faster.
target_compile_options(ptolab_api PUBLIC $<$<CONFIG:Release>:-O1>)
# In several batches, so that no core waits for the last one.
set_target_properties(ptolab_api PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 9)
