find_package(GTest REQUIRED)
include(GoogleTest)

# Makes the program NAME_tests from every source file in the folder tests/NAME.
function(ptolab_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  target_compile_definitions(${name}_tests PRIVATE PTOLAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Test bodies run once; optimising them would only slow the build.
  target_compile_options(${name}_tests PRIVATE -O0)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST)
endfunction()

add_library(test_kernels STATIC kernels.cpp)
target_link_libraries(test_kernels PUBLIC ptolab_experiments)
target_compile_definitions(test_kernels PRIVATE PTOLAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(test_kernels PRIVATE -O0)

find_package(rapidcheck REQUIRED)
ptolab_tests(compiler test_kernels)
ptolab_tests(fuzz test_kernels rapidcheck)
ptolab_tests(sim test_kernels)
ptolab_tests(models ptolab_models)
add_subdirectory(models)
ptolab_tests(experiments ptolab_experiments)
add_subdirectory(profiler)
add_subdirectory(bench)
add_subdirectory(stand_in)
