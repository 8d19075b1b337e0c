# In a wheel the package's folder is the installation prefix: it holds bin/, lib/, include/ and share/.
# The build folder gets the same package, made of links, at python/ptolab.
set(package ${CMAKE_CURRENT_BINARY_DIR}/ptolab)
file(MAKE_DIRECTORY ${package}/share/ptolab)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ptolab ptolab/*.py ptolab/*.pyi ptolab/*.typed)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ptolab/${module} ${package}/${module} SYMBOLIC)
endforeach()
foreach(folder chips experiments/kernels experiments/graphs experiments/captures)
  cmake_path(GET folder FILENAME name)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${package}/share/ptolab/${name} SYMBOLIC)
endforeach()

if(NOT SKBUILD)
  # The commands that run Python need no compiled module.
  install(DIRECTORY ptolab DESTINATION share/ptolab/python PATTERN __pycache__ EXCLUDE)
endif()

if(NOT PTOLAB_PYTHON)
  return()
endif()

if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE core.cpp)
target_link_libraries(_core PRIVATE ptolab_api)
target_compile_options(nanobind-static PRIVATE -O1 -w)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
if(SKBUILD)
  install(TARGETS _core DESTINATION .)
endif()
