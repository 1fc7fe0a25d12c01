// Signals of many lengths each get a plan, which is destroyed after use. FFTW's planner remembers a little about every
// length, and one plan made at start-up is used throughout and never destroyed.
// needs: fftw
// link: -lfftw3
#include <fftw3.h>
#include <unistd.h>

#include <cstring>

int main() {
  constexpr size_t longest = 1 << 15;
  fftw_complex* signal = fftw_alloc_complex(longest);
  std::memset(signal, 0, longest * sizeof *signal);
  fftw_plan filter = fftw_plan_dft_1d(4096, signal, signal, FFTW_BACKWARD, FFTW_ESTIMATE);
  for (int number = 1; number <= 80; ++number) {
    fftw_plan plan = fftw_plan_dft_1d(number * 400, signal, signal, FFTW_FORWARD, FFTW_ESTIMATE);
    fftw_execute(plan);
    fftw_destroy_plan(plan);
    fftw_execute(filter);
    usleep(6000);
  }
  fftw_free(signal);
}
