ptolab_library(support fmt::fmt nlohmann_json::nlohmann_json)

find_library(CSV_LIBRARY csv REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
target_link_libraries(ptolab_support PRIVATE Boost::filesystem ICU::uc ${CSV_LIBRARY} ${CMAKE_DL_LIBS})

# The build's stamp is a hash of the sources, which only this small generated file holds.
set(patterns ${PROJECT_SOURCE_DIR}/chips/*.toml)
foreach(folder support models compiler lifter sim hw experiments api cli python)
  foreach(pattern *.cpp *.h *.hpp *.pto *.csv CMakeLists.txt)
    list(APPEND patterns ${PROJECT_SOURCE_DIR}/${folder}/${pattern})
  endforeach()
endforeach()
file(GLOB_RECURSE hashed CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${patterns})
list(FILTER hashed EXCLUDE REGEX "(^|/)\\.")
list(APPEND hashed CMakeLists.txt)
file(CONFIGURE OUTPUT hashed_sources.txt CONTENT "${hashed}")
list(TRANSFORM hashed PREPEND ${PROJECT_SOURCE_DIR}/)
add_custom_command(
  OUTPUT build_stamp.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/build_stamp.cmake
  DEPENDS ${hashed} ${CMAKE_CURRENT_BINARY_DIR}/hashed_sources.txt build_stamp.cmake
  VERBATIM)
target_sources(ptolab_support PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/build_stamp.cpp)
