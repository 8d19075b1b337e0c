find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ptolab ${sources})
target_link_libraries(ptolab PRIVATE ptolab_experiments CLI11::CLI11)
target_compile_definitions(ptolab PRIVATE PTOLAB_VERSION="${PROJECT_VERSION}")
# Options and printing take no time to speak of, and -O1 compiles a quarter faster.
target_compile_options(ptolab PRIVATE $<$<CONFIG:Release>:-O1>)
