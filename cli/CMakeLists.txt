find_package(CLI11 REQUIRED)

# The commands are a library, which the Python module runs too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
add_library(ptolab_commands STATIC ${sources})
target_link_libraries(ptolab_commands PUBLIC ptolab_experiments)
target_compile_definitions(ptolab_commands PUBLIC PTOLAB_VERSION="${PROJECT_VERSION}")
set_target_properties(ptolab_commands PROPERTIES POSITION_INDEPENDENT_CODE ON)
# Options and printing take no time to speak of, and -O1 compiles a quarter faster.
target_compile_options(ptolab_commands PUBLIC $<$<CONFIG:Release>:-O1>)

add_executable(ptolab main.cpp)
add_dependencies(ptolab ptolab_runtime)
target_link_libraries(ptolab PRIVATE ptolab_commands CLI11::CLI11)

add_executable(ptolab-pgo-runner pgo_runner/main.cpp)
target_link_libraries(ptolab-pgo-runner PRIVATE ptolab_hw)
# It simulates nothing, so it has no sc_main for SystemC. Not every toolchain drops an unused library by itself.
target_link_options(ptolab-pgo-runner PRIVATE LINKER:--as-needed)
add_dependencies(ptolab ptolab-pgo-runner)
install(TARGETS ptolab ptolab-pgo-runner DESTINATION bin)
