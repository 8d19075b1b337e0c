find_package(CLI11 REQUIRED)

# `ptolab --version` names the sources by their hash, which only this small generated file holds.
set(patterns ${PROJECT_SOURCE_DIR}/chips/*.toml)
foreach(folder support models compiler sim hw experiments api cli)
  foreach(pattern *.cpp *.h *.pto CMakeLists.txt)
    list(APPEND patterns ${PROJECT_SOURCE_DIR}/${folder}/${pattern})
  endforeach()
endforeach()
file(GLOB_RECURSE hashed CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${patterns})
list(FILTER hashed EXCLUDE REGEX "(^|/)\\.")
list(APPEND hashed CMakeLists.txt)
file(CONFIGURE OUTPUT hashed_sources.txt CONTENT "${hashed}")
list(TRANSFORM hashed PREPEND ${PROJECT_SOURCE_DIR}/)
add_custom_command(
  OUTPUT source_hash.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/source_hash.cmake
  DEPENDS ${hashed} ${CMAKE_CURRENT_BINARY_DIR}/hashed_sources.txt source_hash.cmake
  VERBATIM)

add_executable(ptolab main.cpp source_hash.cpp)
add_dependencies(ptolab ptolab_runtime)
target_link_libraries(ptolab PRIVATE ptolab_api CLI11::CLI11)

add_executable(ptolab-pgo-runner pgo_runner/main.cpp)
target_link_libraries(ptolab-pgo-runner PRIVATE ptolab_hw)
# It simulates nothing, so it has no sc_main for SystemC. Not every toolchain drops an unused library by itself.
target_link_options(ptolab-pgo-runner PRIVATE LINKER:--as-needed)
add_dependencies(ptolab ptolab-pgo-runner)
install(TARGETS ptolab ptolab-pgo-runner DESTINATION bin)
