ptolab_library(support fmt::fmt nlohmann_json::nlohmann_json)

find_library(CSV_LIBRARY csv REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
target_link_libraries(ptolab_support PRIVATE Boost::filesystem ICU::uc ${CSV_LIBRARY} ${CMAKE_DL_LIBS})
