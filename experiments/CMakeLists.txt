ptolab_library(experiments ptolab_hw)

find_package(Eigen3 REQUIRED)
find_package(tomlplusplus REQUIRED)
target_link_libraries(ptolab_experiments PRIVATE Eigen3::Eigen tomlplusplus::tomlplusplus)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS validate/published.csv)
file(READ validate/published.csv published_text)
configure_file(validate/published_text.cpp.in published_text.cpp @ONLY)
target_sources(ptolab_experiments PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/published_text.cpp)

install(DIRECTORY kernels graphs captures DESTINATION share/ptolab)
