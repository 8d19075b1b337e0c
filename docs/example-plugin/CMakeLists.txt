# Builds outside ptolab's tree: cmake -S . -B build -DCMAKE_PREFIX_PATH=<where ptolab is installed>
cmake_minimum_required(VERSION 3.25)
project(slow_cube LANGUAGES CXX)

find_package(ptolab REQUIRED)
foreach(plugin slow_cube shortest_first)
  add_library(${plugin} MODULE ${plugin}.cpp)
  target_link_libraries(${plugin} PRIVATE ptolab::plugin)
  set_target_properties(${plugin} PROPERTIES PREFIX "")
endforeach()
