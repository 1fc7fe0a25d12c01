// Built under several names, to be opened and closed.
#include <cstdlib>

extern "C" void* take(std::size_t bytes) { return std::malloc(bytes); }
