ptolab_library(hw ptolab_sim)

ptolab_embed(hw ptolab kCpuHarnessText hw/cpu/harness.hpp)
ptolab_embed(hw ptolab kCpuSourcePreludeText hw/cpu/source_prelude.hpp)
ptolab_embed(hw ptolab kPackedAbiText hw/packed/abi.h)
ptolab_embed(hw ptolab kPackedEntryText hw/packed/entry.hpp)
ptolab_embed(hw ptolab kTilingDataText hw/pgo/tiling_data.h)
ptolab_embed(hw ptolab kTilingAbiText hw/pgo/tiling_abi.h)
ptolab_embed(hw ptolab kHostTilingText hw/pgo/host_tiling.cpp)

# What the libraries of `--emit lib` load. Its one source is no part of ptolab_hw.
get_target_property(hw_sources ptolab_hw SOURCES)
list(FILTER hw_sources EXCLUDE REGEX "packed/runtime\\.cpp$")
set_target_properties(ptolab_hw PROPERTIES SOURCES "${hw_sources}")
add_library(ptolab_runtime SHARED packed/runtime.cpp)
target_link_libraries(ptolab_runtime PRIVATE ptolab_hw)
target_link_options(ptolab_runtime PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/packed/runtime.map)
install(TARGETS ptolab_runtime DESTINATION lib)

# It needs the table of an emitted library, so nothing else may bring it into a link.
set_source_files_properties(pgo/host_tiling.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
