ptolab_library(support fmt::fmt nlohmann_json::nlohmann_json)

find_library(CSV_LIBRARY csv REQUIRED)
target_link_libraries(ptolab_support PRIVATE ${CSV_LIBRARY} ${CMAKE_DL_LIBS})
