find_package(benchmark REQUIRED)
pkg_check_modules(systemc REQUIRED IMPORTED_TARGET systemc)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(benchmarks ${sources})
target_link_libraries(benchmarks PRIVATE ptolab_experiments PkgConfig::systemc benchmark::benchmark_main)
target_compile_definitions(benchmarks PRIVATE PTOLAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
