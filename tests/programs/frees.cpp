#include <cstdlib>

extern "C" void release_in_library(void* block) { std::free(block); }
