# A project of its own, since it needs clang and instruments only the sources of each parser. See ./run.
cmake_minimum_required(VERSION 3.25)
project(ptolab_fuzzers LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(root ${PROJECT_SOURCE_DIR}/../..)
cmake_path(NORMAL_PATH root)

find_package(fmt REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

include_directories(${root})
link_libraries(fmt::fmt Eigen3::Eigen)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_compile_options(-O1 -gline-tables-only -ffunction-sections -fsanitize=fuzzer-no-link,address,undefined
                    -fno-sanitize-recover=all)
# Functions that a parser never calls may then refer to code that is not built.
add_link_options(-fsanitize=fuzzer,address,undefined -Wl,--gc-sections)

add_library(support STATIC ${root}/support/error.cpp ${root}/support/limits.cpp)

# Makes fuzz_NAME from NAME.cpp and the sources that match the patterns.
function(fuzzer name)
  list(TRANSFORM ARGN PREPEND ${root}/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(fuzz_${name} ${name}.cpp ${sources})
  target_link_libraries(fuzz_${name} support)
endfunction()

fuzzer(pto compiler/text/*.cpp compiler/ir/*.cpp)
fuzzer(npy hw/workload/npy.cpp sim/memory/matrix.cpp sim/memory/product.cpp compiler/ir/number.cpp)
fuzzer(topn hw/pgo/topn_file.cpp support/files.cpp support/file_claims.cpp)
fuzzer(record compiler/stages/record.cpp support/hash.cpp)
