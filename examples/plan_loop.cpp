// The plan loop on libtallymem: each round makes two plans over all ranks, transforms 2048 x 4096 reals there and back,
// checks both results and destroys the plans. Device memory and address space stay as they were after the second round.
//   mpicxx -std=c++20 -g plan_loop.cpp -o plan_loop -ltallymem -lcuda
//   mpirun -n 4 ./plan_loop ROUNDS
#include <cuda.h>
#include <err.h>
#include <unistd.h>

#include <charconv>
#include <complex>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <numbers>
#include <tallymem/fft_mpi.hpp>

using tallymem::fft_kind;
using tallymem::MiB;

constexpr std::int64_t rows = 2048;
constexpr std::int64_t columns = 4096;
constexpr std::int64_t padded = 2 * (columns / 2 + 1);
constexpr float cells = rows * columns;

/// The signal is one plane wave, which differs from round to round, so its spectrum is one point.
class Wave {
 public:
  explicit Wave(long round) : down(round * 37 % rows), across(1 + round * 601 % (columns / 2 - 1)) {
    for (std::int64_t step = 0; step < columns; ++step)
      cosines_[step] = static_cast<float>(std::cos(2 * std::numbers::pi * static_cast<double>(step) / columns));
  }

  [[nodiscard]] float at(std::int64_t row, std::int64_t column) const {
    return cosines_[(row * down * (columns / rows) + column * across) % columns];
  }

  const std::int64_t down, across;

 private:
  float cosines_[columns];
};

/// Returns how many of this rank's values came out wrong.
long solve_round(const Wave& wave, const tallymem::stream& stream) {
  const tallymem::mpi_fft_options options{.layout = tallymem::fft_layout::transposed, .device = stream.device()};
  const tallymem::mpi_fft there(MPI_COMM_WORLD, {rows, columns}, fft_kind::r2c, options);
  const tallymem::mpi_fft back(MPI_COMM_WORLD, {rows, columns}, fft_kind::c2r, options);
  const tallymem::fft_part part = there.part();
  tallymem::buffer<float> data(part.data_bytes / sizeof(float), stream);
  std::vector<float> host(data.size());
  for (std::int64_t row = 0; row < part.signal_count; ++row) {
    for (std::int64_t column = 0; column < columns; ++column)
      host[row * padded + column] = wave.at(part.signal_first + row, column);
  }
  data.copy_from(host);

  long wrong = 0;
  const auto check = [&](float value, float right) { wrong += std::abs(value / cells - right) < 1e-4F ? 0 : 1; };
  there.forward(data);
  data.copy_to(host);
  for (std::int64_t row = 0; row < rows; ++row) {  // now this rank has every row, and some of the columns
    for (std::int64_t column = 0; column < part.spectrum_count; ++column) {
      const float* const value = &host[2 * (row * part.spectrum_count + column)];
      check(value[0], row == wave.down && part.spectrum_first + column == wave.across ? 0.5F : 0);
      check(value[1], 0);
    }
  }
  back.inverse(data);
  data.copy_to(host);
  for (std::int64_t row = 0; row < part.signal_count; ++row) {
    for (std::int64_t column = 0; column < columns; ++column)
      check(host[row * padded + column], wave.at(part.signal_first + row, column));
  }
  return wrong;
}

int rank_in(MPI_Comm communicator) {
  int rank = 0;
  MPI_Comm_rank(communicator, &rank);
  return rank;
}

/// A host's ranks take its GPUs in turn.
tallymem::device own_gpu() {
  MPI_Comm on_host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &on_host);
  const tallymem::device gpu(rank_in(on_host) % tallymem::device::count());
  MPI_Comm_free(&on_host);
  CUcontext context = nullptr;  // for cuMemGetInfo
  if (cuDevicePrimaryCtxRetain(&context, gpu.ordinal()) != CUDA_SUCCESS || cuCtxSetCurrent(context) != CUDA_SUCCESS)
    throw std::runtime_error("cannot use GPU " + std::to_string(gpu.ordinal()));
  return gpu;
}

void report(long round, const tallymem::stream& stream) {
  stream.synchronize();
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  MPI_Allreduce(MPI_IN_PLACE, &pages, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  std::size_t available = 0;
  std::size_t total = 0;
  cuMemGetInfo(&available, &total);
  if (rank_in(MPI_COMM_WORLD) == 0) {
    std::printf("round %ld: %zu MiB in use on rank 0's GPU, and %zu MiB of address space in all ranks\n", round,
                (total - available) / MiB, pages * getpagesize() / MiB);
    std::fflush(stdout);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) try {
  long rounds = 10;
  if (argc > 1) {
    const char* const end = argv[1] + std::strlen(argv[1]);
    const auto [stop, failure] = std::from_chars(argv[1], end, rounds);
    if (argc > 2 || failure != std::errc{} || stop != end || rounds < 1)
      errx(2, "usage: plan_loop [ROUNDS], with a whole number above 0");
  }
  MPI_Init(&argc, &argv);
  const tallymem::stream stream(own_gpu());
  long wrong = 0;
  for (long round = 1; round <= rounds && wrong == 0; ++round) {
    wrong = solve_round(Wave(round), stream);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (round <= 2 || round % 100 == 0 || round == rounds) report(round, stream);
    if (wrong != 0 && rank_in(MPI_COMM_WORLD) == 0) warnx("%ld values are wrong in round %ld", wrong, round);
  }
  MPI_Finalize();
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  errx(1, "%s", error.what());
}
