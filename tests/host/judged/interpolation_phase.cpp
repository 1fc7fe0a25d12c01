// A model interpolates 60 fields through raw work arrays that it never frees, and then runs flat for long.
// expect: leak space=host bytes=120MiB site=A
#include <cmath>
#include <cstdio>
#include <vector>

constexpr size_t cells = 1 << 18;

static void interpolate(int field, std::vector<double>& state) {
  double* source = new double[cells];  // site A
  for (size_t i = 0; i < cells; ++i) source[i] = field + static_cast<double>(i) * 1e-6;
  for (size_t i = 0; i < cells; ++i) state[i] += 0.5 * (source[i] + source[(i * 7 + field) % cells]);
}

int main() {
  std::vector<double> state(cells);
  for (int field = 0; field < 60; ++field) interpolate(field, state);
  for (int step = 0; step < 400; ++step) {
    std::vector<double> next(cells);
    for (size_t i = 1; i + 1 < cells; ++i) next[i] = std::sqrt(0.5 * (state[i - 1] + state[i + 1]) + 1);
    state.swap(next);
  }
  printf("%g\n", state[cells / 2]);
}
