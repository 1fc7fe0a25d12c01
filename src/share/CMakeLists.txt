add_library(share STATIC container.cpp disguise.cpp names.cpp pack.cpp public_text.cpp unpack.cpp)
target_link_libraries(share PUBLIC findings PRIVATE zstd)

target_sources(tallymem PRIVATE ../cli/share_command.cpp ../cli/sources.cpp)
target_link_libraries(tallymem PRIVATE share)
