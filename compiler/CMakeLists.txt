ptolab_library(compiler ptolab_models Boost::headers)

# No time of a compile goes into the graph stages' own code, but much of a build would: so they are optimised lightly.
get_target_property(graph_sources ptolab_compiler SOURCES)
set(other_sources ${graph_sources})
list(FILTER graph_sources INCLUDE REGEX "/compiler/(graph|tiling)/")
list(REMOVE_ITEM other_sources ${graph_sources})
add_library(ptolab_graph OBJECT ${graph_sources})
set_target_properties(ptolab_graph PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP POSITION_INDEPENDENT_CODE ON)
target_link_libraries(ptolab_graph PRIVATE ptolab_models)
target_compile_options(ptolab_graph PRIVATE $<$<CONFIG:Release>:-O1> -fno-semantic-interposition)
set_target_properties(ptolab_compiler PROPERTIES SOURCES "${other_sources};$<TARGET_OBJECTS:ptolab_graph>")

find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
find_library(PROTOBUF_LIBRARY protobuf REQUIRED)
target_link_libraries(ptolab_compiler PRIVATE ${ONNX_PROTO_LIBRARY} ${PROTOBUF_LIBRARY})

# The hand-written examples double as the library that the knob `library` takes kernels from.
ptolab_embed(compiler ptolab::graphs kLibraryAddText experiments/kernels/add_manual.pto)
ptolab_embed(compiler ptolab::graphs kLibraryGemmText experiments/kernels/gemm_manual.pto)
