# The device profiler on real threads. It is built by itself, so that all of it is under ThreadSanitizer.
find_package(Threads REQUIRED)
add_executable(profiler_stress stress.cpp ${PROJECT_SOURCE_DIR}/sim/profiler/host.cpp)
target_include_directories(profiler_stress PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(profiler_stress PRIVATE Threads::Threads)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  target_compile_options(profiler_stress PRIVATE -fsanitize=thread -O1 -g1)
  target_link_options(profiler_stress PRIVATE -fsanitize=thread)
endif()

# ThreadSanitizer cannot map its shadow under the widest address randomisation of newer kernels.
execute_process(COMMAND setarch -R true RESULT_VARIABLE cannot_fix_addresses OUTPUT_QUIET ERROR_QUIET)
if(NOT cannot_fix_addresses)
  set(launcher setarch -R)
endif()
add_test(NAME profiler_stress COMMAND ${launcher} $<TARGET_FILE:profiler_stress>)
