add_executable(fold_trace fold_trace.cpp)
target_link_libraries(fold_trace PRIVATE compact)
target_link_options(fold_trace PRIVATE -static-libstdc++ -static-libgcc)
