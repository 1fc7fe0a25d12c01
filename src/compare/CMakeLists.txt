add_library(compare STATIC comparison.cpp json.cpp places.cpp side.cpp text.cpp threshold.cpp)
target_link_libraries(compare PUBLIC report)

target_sources(tallymem PRIVATE ../cli/diff_command.cpp)
target_link_libraries(tallymem PRIVATE compare)
