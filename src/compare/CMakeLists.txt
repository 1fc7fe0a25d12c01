target_sources(tallymem PRIVATE ../cli/diff_command.cpp)
