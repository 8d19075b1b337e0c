ptolab_library(hw ptolab_sim)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cpu/harness.hpp packed/abi.h packed/entry.hpp)
file(READ cpu/harness.hpp harness_text)
file(READ packed/abi.h packed_abi_text)
file(READ packed/entry.hpp packed_entry_text)
configure_file(embedded_text.cpp.in embedded_text.cpp @ONLY)
target_sources(ptolab_hw PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_text.cpp)

# What the libraries of `--emit lib` load. Its one source is no part of ptolab_hw.
get_target_property(hw_sources ptolab_hw SOURCES)
list(FILTER hw_sources EXCLUDE REGEX "packed/runtime\\.cpp$")
set_target_properties(ptolab_hw PROPERTIES SOURCES "${hw_sources}")
add_library(ptolab_runtime SHARED packed/runtime.cpp)
target_link_libraries(ptolab_runtime PRIVATE ptolab_hw)
target_link_options(ptolab_runtime PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/packed/runtime.map)
install(TARGETS ptolab_runtime DESTINATION lib)
