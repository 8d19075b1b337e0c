# An imitation of a CANN installation, for ASCEND_HOME_PATH. It is never installed.
set(root ${PROJECT_BINARY_DIR}/stand_in)

add_library(acl_rt SHARED acl.cpp)
set_target_properties(acl_rt PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${root}/lib64)
target_compile_options(acl_rt PRIVATE -O0)

add_library(torch_npu SHARED torch_npu.cpp)
set_target_properties(torch_npu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${root}/lib64)
target_link_libraries(torch_npu PRIVATE acl_rt)

configure_file(bisheng.py ${root}/bin/bisheng COPYONLY)
configure_file(own_source.py ${root}/bin/own_source.py COPYONLY)
file(MAKE_DIRECTORY ${root}/lifter)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lifter/include ${root}/lifter/ptolab SYMBOLIC)
configure_file(include/pto/pto-inst.hpp ${root}/include/pto/pto-inst.hpp COPYONLY)

add_executable(kill_at_call kill_at_call.cpp)
