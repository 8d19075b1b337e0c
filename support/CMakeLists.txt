ptolab_library(support fmt::fmt)

find_library(CSV_LIBRARY csv REQUIRED)
target_link_libraries(ptolab_support PRIVATE ${CSV_LIBRARY} ${CMAKE_DL_LIBS})
