find_package(CLI11 REQUIRED)

add_executable(ptolab main.cpp)
add_dependencies(ptolab ptolab_runtime)
target_link_libraries(ptolab PRIVATE ptolab_api CLI11::CLI11)

add_executable(ptolab-pgo-runner pgo_runner/main.cpp)
target_link_libraries(ptolab-pgo-runner PRIVATE ptolab_hw)
# It simulates nothing, so it has no sc_main for SystemC. Not every toolchain drops an unused library by itself.
target_link_options(ptolab-pgo-runner PRIVATE LINKER:--as-needed)
add_dependencies(ptolab ptolab-pgo-runner)
install(TARGETS ptolab ptolab-pgo-runner DESTINATION bin)
