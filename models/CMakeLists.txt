find_package(tomlplusplus REQUIRED)
ptolab_library(models ptolab_support)
target_link_libraries(ptolab_models PRIVATE tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})

file(GLOB chip_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/chips/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${chip_files})
foreach(chip_file IN LISTS chip_files)
  cmake_path(GET chip_file STEM chip_name)
  file(READ ${chip_file} chip_text)
  string(APPEND chip_rows "{\"${chip_name}\", R\"toml(${chip_text})toml\"},\n")
endforeach()
configure_file(chip/shipped_chips.cpp.in shipped_chips.cpp @ONLY)
target_sources(ptolab_models PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/shipped_chips.cpp)

# What a plug-in is built against. It links to nothing.
install(FILES chip.h hardware.h interfaces.h operand.h plugin.h policy.h work.h
        DESTINATION include/ptolab/models COMPONENT headers)
install(FILES ${PROJECT_SOURCE_DIR}/support/enum_array.h DESTINATION include/ptolab/support COMPONENT headers)
add_library(plugin INTERFACE)
target_include_directories(plugin INTERFACE $<INSTALL_INTERFACE:include/ptolab>)
target_compile_features(plugin INTERFACE cxx_std_20)
install(TARGETS plugin EXPORT ptolab)
install(EXPORT ptolab NAMESPACE ptolab:: FILE ptolabConfig.cmake DESTINATION share/cmake/ptolab COMPONENT headers)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(ptolabConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ptolabConfigVersion.cmake DESTINATION share/cmake/ptolab COMPONENT headers)

install(FILES ${chip_files} DESTINATION share/ptolab/chips)
