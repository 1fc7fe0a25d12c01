#pragma once

#include <cstdio>
#include <cstdlib>

/// For the runtime's and the driver's results alike.
#define CHECK(call)                                                           \
  do {                                                                        \
    if (const int result = static_cast<int>(call)) {                          \
      std::fprintf(stderr, "line %d: %s gave %d\n", __LINE__, #call, result); \
      std::exit(1);                                                           \
    }                                                                         \
  } while (false)

constexpr std::size_t MiB = 1 << 20;
