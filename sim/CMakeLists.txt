ptolab_library(sim ptolab_compiler nlohmann_json::nlohmann_json)

find_package(Eigen3 REQUIRED NO_MODULE)
target_link_libraries(ptolab_sim PRIVATE Eigen3::Eigen)

pkg_check_modules(systemc REQUIRED IMPORTED_TARGET systemc)
target_link_libraries(ptolab_sim PRIVATE PkgConfig::systemc)
# SystemC links only to code that claims the C++ standard that it was built with, which a symbol's name gives.
file(STRINGS ${systemc_LINK_LIBRARIES} systemc_symbol REGEX "sc_api_version_.*cxx[0-9]+L" LIMIT_COUNT 1)
if(systemc_symbol MATCHES "cxx([0-9]+L)")
  target_compile_definitions(ptolab_sim PUBLIC SC_CPLUSPLUS=${CMAKE_MATCH_1} SC_ALLOW_DEPRECATED_IEEE_API)
endif()
