# Builds outside ptolab's tree: cmake -S . -B build -DCMAKE_PREFIX_PATH=<where ptolab is installed>
cmake_minimum_required(VERSION 3.25)
project(slow_cube LANGUAGES CXX)

find_path(PTOLAB_INCLUDE_DIR models/plugin.h PATH_SUFFIXES ptolab REQUIRED)
add_library(slow_cube MODULE slow_cube.cpp)
target_compile_features(slow_cube PRIVATE cxx_std_20)
target_include_directories(slow_cube PRIVATE ${PTOLAB_INCLUDE_DIR})
set_target_properties(slow_cube PROPERTIES PREFIX "")
