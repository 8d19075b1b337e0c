ptolab_library(experiments ptolab_hw)

find_package(Eigen3 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(LibXml2 REQUIRED)
target_link_libraries(ptolab_experiments PRIVATE Eigen3::Eigen tomlplusplus::tomlplusplus ${LIBXML2_LIBRARIES})
set_source_files_properties(ci/check_reports.cpp PROPERTIES INCLUDE_DIRECTORIES ${LIBXML2_INCLUDE_DIR})

ptolab_embed(experiments ptolab::validation kPublishedText experiments/validate/published.csv)
ptolab_embed(experiments ptolab::validation kSuiteDriverText experiments/calibrate/driver.hpp)

install(DIRECTORY kernels graphs captures DESTINATION share/ptolab)
