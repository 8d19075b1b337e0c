cmake_minimum_required(VERSION 3.25)
project(ptolab VERSION 0.1.0 LANGUAGES CXX)

option(PTOLAB_WERROR "Treat compiler warnings as errors" OFF)
option(PTOLAB_TESTS "Build the tests and benchmarks" ON)
option(PTOLAB_PYTHON "Build the Python module, which needs nanobind" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# support/installation.h finds programs and libraries here.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  # With relative paths, another copy of the sources, such as pip makes, is served from the cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

# Fused multiply-adds would make values and times differ between hosts.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
if(PTOLAB_WERROR)
  add_compile_options(-Werror)
endif()

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Boost REQUIRED COMPONENTS filesystem)
find_package(PkgConfig REQUIRED)

# Makes the library ptolab_NAME from every source file under the calling folder. Most of a file's time goes into
# headers and templates, so each folder is built as one batch, in which no two files may give one name two meanings.
function(ptolab_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(ptolab_${name} STATIC ${sources})
  target_include_directories(ptolab_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(ptolab_${name} PUBLIC ${ARGN})
  foreach(source IN LISTS sources)
    string(REGEX REPLACE ".*/([a-z]+)/[^/]+$" "\\1" folder ${source})
    file(STRINGS ${source} configures_a_library REGEX "^#define (BOOST|XXH)_")
    if(NOT configures_a_library)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
    endif()
  endforeach()
  set_target_properties(ptolab_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_compile_options(ptolab_${name} PRIVATE -fno-semantic-interposition)
endfunction()

# Defines the constant NAMESPACE::NAME in ptolab_LIBRARY. It is a string_view of the file at PATH, or, if PATH has a *,
# a span of each such file's stem and text.
function(ptolab_embed library namespace name path)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file IN LISTS files)
    file(READ ${file} text)
    cmake_path(GET file STEM stem)
    set(literal "R\"embedded(${text})embedded\"")
    string(APPEND rows "{\"${stem}\", ${literal}},\n")
  endforeach()
  set(code "extern constexpr std::string_view ${name} = ${literal};")
  if(path MATCHES "\\*")
    set(code "constexpr std::pair<std::string_view, std::string_view> kRows[]{${rows}};
              extern constexpr std::span ${name} = std::span(kRows, std::size(kRows));")
  endif()
  file(CONFIGURE OUTPUT ${name}.cpp @ONLY
       CONTENT "#include <span>\n#include <string_view>\n#include <utility>\nnamespace @namespace@ {\n@code@\n}\n")
  target_sources(ptolab_${library} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
endfunction()

# A folder may include only from those before it.
add_subdirectory(support)
add_subdirectory(models)
add_subdirectory(compiler)
add_subdirectory(sim)
add_subdirectory(hw)
add_subdirectory(experiments)
add_subdirectory(api)
add_subdirectory(cli)
add_subdirectory(python)
add_subdirectory(lifter)

# All that is installed, without the tests.
add_custom_target(products)
foreach(folder hw experiments cli python)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  if(targets)
    add_dependencies(products ${targets})
  endif()
endforeach()

if(PTOLAB_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
