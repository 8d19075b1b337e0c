# A project of its own, since it needs clang and instruments only the sources of each parser. See ./run.
cmake_minimum_required(VERSION 3.25)
project(ptolab_fuzzers LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(root ${PROJECT_SOURCE_DIR}/../..)
cmake_path(NORMAL_PATH root)

find_package(fmt REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(ICU REQUIRED COMPONENTS uc)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
find_library(PROTOBUF_LIBRARY protobuf REQUIRED)

include_directories(${root})
link_libraries(fmt::fmt Eigen3::Eigen ICU::uc)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_compile_options(-O1 -gline-tables-only -ffunction-sections -fsanitize=fuzzer-no-link,address,undefined
                    -fno-sanitize-recover=all)
# Functions that a parser never calls may then refer to code that is not built.
add_link_options(-fsanitize=fuzzer,address,undefined -Wl,--gc-sections)

file(GLOB support_sources CONFIGURE_DEPENDS ${root}/support/*.cpp)
list(FILTER support_sources INCLUDE REGEX "(error|file_claims|files|hash|interrupt|json_input|limits|work_bound)\\.cpp$")
add_library(support STATIC ${support_sources})

# Makes fuzz_NAME from NAME.cpp and the sources that match the patterns.
function(fuzzer name)
  list(TRANSFORM ARGN PREPEND ${root}/)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(fuzz_${name} ${name}.cpp ${sources})
  target_link_libraries(fuzz_${name} support)
endfunction()

fuzzer(pto compiler/text/*.cpp compiler/ir/*.cpp)
fuzzer(npy hw/workload/npy.cpp sim/memory/matrix.cpp sim/memory/product.cpp compiler/ir/number.cpp)
fuzzer(topn hw/pgo/topn_file.cpp)
fuzzer(record compiler/stages/record.cpp)
fuzzer(onnx_text compiler/graph/onnx/*.cpp compiler/ir/extent.cpp compiler/ir/number.cpp)
target_link_libraries(fuzz_onnx_text ${ONNX_PROTO_LIBRARY} ${PROTOBUF_LIBRARY})
