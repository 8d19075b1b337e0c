set(example ${PROJECT_SOURCE_DIR}/docs/example-plugin)
set(plugins ${PROJECT_BINARY_DIR}/plugins)
file(GLOB headers ${PROJECT_SOURCE_DIR}/models/*.h)
add_custom_command(
  OUTPUT ${plugins}/current/slow_cube.so ${plugins}/future/slow_cube.so
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${example} -DBUILD=${PROJECT_BINARY_DIR} -DOUTPUT=${plugins}
          -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/build_plugins.cmake
  DEPENDS ${example}/slow_cube.cpp ${example}/shortest_first.cpp ${example}/CMakeLists.txt build_plugins.cmake ${headers}
  COMMENT "Building the example plug-in against installed headers"
  VERBATIM)
add_custom_target(example_plugins DEPENDS ${plugins}/current/slow_cube.so)
add_dependencies(models_tests example_plugins)
target_compile_definitions(models_tests PRIVATE PTOLAB_PLUGIN_DIR="${plugins}")
