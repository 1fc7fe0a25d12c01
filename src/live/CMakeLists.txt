target_sources(tallymem PRIVATE ../cli/progress.cpp ../cli/top_command.cpp)
