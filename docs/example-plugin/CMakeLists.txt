# Builds outside ptolab's tree: cmake -S . -B build -DCMAKE_PREFIX_PATH=<where ptolab is installed>
cmake_minimum_required(VERSION 3.25)
project(slow_cube LANGUAGES CXX)

find_package(ptolab REQUIRED)
add_library(slow_cube MODULE slow_cube.cpp)
target_link_libraries(slow_cube PRIVATE ptolab::plugin)
set_target_properties(slow_cube PROPERTIES PREFIX "")
