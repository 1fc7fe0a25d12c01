set(fuzzers suppressions trace share)

if(NOT TALLYMEM_FUZZ)
  # Never built: this gives clang-tidy their compile commands.
  list(TRANSFORM fuzzers APPEND _fuzzer.cpp)
  add_library(fuzzer_sources OBJECT EXCLUDE_FROM_ALL bundle.cpp fold.cpp mutator.cpp ${fuzzers})
  target_link_libraries(fuzzer_sources PRIVATE cli)
  return()
endif()

add_library(fuzz_harness STATIC bundle.cpp)
target_link_libraries(fuzz_harness PUBLIC cli)
set(checked ${analysis_targets} fuzz_harness)
foreach(name ${fuzzers})
  add_executable(fuzz_${name} ${name}_fuzzer.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_harness)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  list(APPEND checked fuzz_${name})
endforeach()
add_executable(fuzz_fold fold.cpp)
target_link_libraries(fuzz_fold PRIVATE fuzz_harness)
list(APPEND checked fuzz_fold)
# Without instrumentation, since its own paths are of no interest.
add_library(fuzz_mutator OBJECT mutator.cpp)
target_link_libraries(fuzz_mutator PRIVATE trace)
target_link_libraries(fuzz_trace PRIVATE fuzz_mutator)
target_link_libraries(fuzz_share PRIVATE fuzz_mutator)

# Tracing comparisons would take most of the time, and the mutator knows the fields anyway.
sanitize(TARGETS ${checked} FLAGS -O1 -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,indirect-calls,stack-depth)
