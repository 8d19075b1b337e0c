ptolab_library(hw ptolab_sim)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cpu/harness.hpp)
file(READ cpu/harness.hpp harness_text)
configure_file(embedded_text.cpp.in embedded_text.cpp @ONLY)
target_sources(ptolab_hw PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_text.cpp)
