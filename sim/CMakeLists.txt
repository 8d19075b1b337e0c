ptolab_library(sim ptolab_compiler)

find_package(Eigen3 REQUIRED NO_MODULE)
target_link_libraries(ptolab_sim PRIVATE Eigen3::Eigen)

pkg_check_modules(systemc REQUIRED IMPORTED_TARGET systemc)
target_link_libraries(ptolab_sim PRIVATE PkgConfig::systemc)
# SystemC links only to code that claims the C++ standard that it was built with, which a symbol's name gives.
file(STRINGS ${systemc_LINK_LIBRARIES} systemc_symbol REGEX "sc_api_version_.*cxx[0-9]+L" LIMIT_COUNT 1)
if(systemc_symbol MATCHES "cxx([0-9]+L)")
  target_compile_definitions(ptolab_sim PUBLIC SC_CPLUSPLUS=${CMAKE_MATCH_1} SC_ALLOW_DEPRECATED_IEEE_API)
endif()

# Eigen picks its vector width when it is compiled, so the product is built twice. Renaming Eigen's namespace
# keeps the linker from mixing the two; only an optimised build inlines everything else that they share.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND CMAKE_BUILD_TYPE STREQUAL "Release")
  add_library(product_avx2 OBJECT memory/product.cpp)
  target_include_directories(product_avx2 PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(product_avx2 PRIVATE Eigen3::Eigen)
  target_compile_options(product_avx2 PRIVATE -mavx2 -fPIC)
  target_compile_definitions(product_avx2 PRIVATE PTOLAB_BUILDING_AVX2 Eigen=EigenAvx2)
  target_sources(ptolab_sim PRIVATE $<TARGET_OBJECTS:product_avx2>)
  set_source_files_properties(memory/product.cpp PROPERTIES COMPILE_DEFINITIONS PTOLAB_HAS_AVX2_PRODUCT)
endif()
