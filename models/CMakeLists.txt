find_package(tomlplusplus REQUIRED)
ptolab_library(models ptolab_support)
target_link_libraries(ptolab_models PRIVATE tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})

ptolab_embed(models ptolab kShippedChips chips/*.toml)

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

install(DIRECTORY ${PROJECT_SOURCE_DIR}/chips DESTINATION share/ptolab FILES_MATCHING PATTERN *.toml)
