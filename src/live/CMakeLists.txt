target_sources(tallymem PRIVATE ../cli/top_command.cpp)
