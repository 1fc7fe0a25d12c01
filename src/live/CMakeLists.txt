add_library(live STATIC follower.cpp history.cpp job.cpp screen.cpp supplies.cpp view.cpp)
target_link_libraries(live PUBLIC report symbols)

target_sources(tallymem PRIVATE ../cli/progress.cpp ../cli/top_command.cpp)
target_link_libraries(tallymem PRIVATE live)
