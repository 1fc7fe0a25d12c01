target_sources(tallymem PRIVATE ../cli/share_command.cpp)
