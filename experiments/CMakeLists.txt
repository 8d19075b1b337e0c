ptolab_library(experiments ptolab_hw)

find_package(Eigen3 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(LibXml2 REQUIRED)
target_link_libraries(ptolab_experiments PRIVATE Eigen3::Eigen tomlplusplus::tomlplusplus ${LIBXML2_LIBRARIES})
set_source_files_properties(ci/check_reports.cpp PROPERTIES INCLUDE_DIRECTORIES ${LIBXML2_INCLUDE_DIR})

ptolab_embed(experiments ptolab::validation kPublishedText experiments/validate/published.csv)

install(DIRECTORY kernels graphs captures DESTINATION share/ptolab)

# These only write and read a little text, so they are built as one file.
file(GLOB profile_sources CONFIGURE_DEPENDS profile/*.cpp)
set_source_files_properties(${profile_sources} PROPERTIES UNITY_GROUP profile)
# So are these, which leave their work to the compiler and the simulator.
file(GLOB advice_sources CONFIGURE_DEPENDS advice/*.cpp)
set_source_files_properties(${advice_sources} PROPERTIES UNITY_GROUP advice)
set_target_properties(ptolab_experiments PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
