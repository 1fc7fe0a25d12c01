// Time and memory of the transform over ranks that share GPU 0, within 64 MiB each: mpirun -n RANKS fft_ranks
// The ranks must keep in step, which Google Benchmark does not provide for.
#include <cuda.h>
#include <err.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <tallymem/fft_mpi.hpp>

namespace {

using tallymem::fft_kind;
using tallymem::fft_layout;
using tallymem::MiB;

/// Of the whole GPU, once all ranks are here.
std::size_t in_use() {
  std::size_t available = 0;
  std::size_t total = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  if (cuMemGetInfo(&available, &total) != CUDA_SUCCESS) errx(1, "cuMemGetInfo failed");
  MPI_Barrier(MPI_COMM_WORLD);
  return total - available;
}

void measure(const char* name, const tallymem::fft_shape& shape, fft_kind kind, fft_layout layout) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const tallymem::stream on;
  on.device().release_idle();
  const std::size_t before = in_use();
  const tallymem::mpi_fft plan(MPI_COMM_WORLD, shape, kind, {.layout = layout});
  tallymem::buffer<char> data(plan.part().data_bytes, on);
  std::array<double, 5> seconds{};
  for (double& each : seconds) {
    cuMemsetD8Async(reinterpret_cast<CUdeviceptr>(data.data().get()), 0x3c, data.size(), on.native());
    on.synchronize();
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    plan.forward(data);  // it ends on all ranks together
    each = MPI_Wtime() - start;
  }
  std::ranges::sort(seconds);
  const std::size_t taken = (in_use() - before) / ranks;
  if (rank != 0) return;
  std::printf(
      "%d ranks, %s, %s: %.1f ms; a rank has %zu MiB of data and %.1f MiB of workspace, and took %zu MiB of the GPU\n",
      ranks, name, layout == fft_layout::natural ? "natural" : "transposed", 1000 * seconds[seconds.size() / 2],
      data.size() / MiB, static_cast<double>(plan.part().workspace_bytes) / MiB, taken / MiB);
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  CUcontext context = nullptr;
  if (cuInit(0) != CUDA_SUCCESS || cuDevicePrimaryCtxRetain(&context, 0) != CUDA_SUCCESS) errx(1, "there is no GPU");
  cuCtxSetCurrent(context);
  for (const fft_layout layout : {fft_layout::transposed, fft_layout::natural}) {
    measure("2048 x 4096 R2C", {2048, 4096}, fft_kind::r2c, layout);
    measure("16384 x 16384 C2C", {16384, 16384}, fft_kind::c2c, layout);
    measure("512 cubed C2C", {512, 512, 512}, fft_kind::c2c, layout);
  }
  MPI_Finalize();
} catch (const std::exception& error) {
  errx(1, "%s", error.what());
}
