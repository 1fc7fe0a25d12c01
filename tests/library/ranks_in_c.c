/* Transforms 5 x 4 ones over the ranks. */
#include <stdio.h>
#include <tallymem/buffer.h>
#include <tallymem/fft_mpi.h>

static void check(int status) {
  if (status == 0) return;
  puts(tallymem_last_error());
  MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char** argv) {
  const int64_t shape[] = {5, 4};
  struct tallymem_fft_slab_options options = TALLYMEM_FFT_SLAB_DEFAULTS;
  options.layout = TALLYMEM_FFT_TRANSPOSED;
  tallymem_fft_slab* plan = NULL;
  if (tallymem_fft_mpi_create(&plan, MPI_COMM_WORLD, 2, shape, TALLYMEM_FFT_C2C, NULL)) puts(tallymem_last_error());

  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  struct tallymem_fft_part part;
  check(tallymem_fft_mpi_create(&plan, MPI_COMM_WORLD, 2, shape, TALLYMEM_FFT_C2C, &options));
  check(tallymem_fft_slab_part(plan, &part));

  float values[40] = {0};
  for (int at = 0; at < 40; at += 2) values[at] = 1;
  tallymem_stream* stream = NULL;
  tallymem_buffer* buffer = NULL;
  void* data = NULL;
  check(tallymem_stream_borrow(&stream, NULL, 0));
  check(tallymem_buffer_create(&buffer, part.data_bytes, 1, stream, "data", 0));
  check(tallymem_buffer_data(buffer, &data));
  check(tallymem_buffer_copy_from(buffer, values, part.data_bytes, 0));
  check(tallymem_fft_slab_execute(plan, data, part.data_bytes, TALLYMEM_FFT_FORWARD, NULL));
  check(tallymem_buffer_copy_to(buffer, values, part.data_bytes, 0));
  printf("rank %d has columns %d to %d, and %d first\n", rank, (int)part.spectrum_first,
         (int)(part.spectrum_first + part.spectrum_count), (int)values[0]);

  MPI_Finalize();
  if (tallymem_fft_slab_execute(plan, data, part.data_bytes, TALLYMEM_FFT_INVERSE, NULL)) puts(tallymem_last_error());
  tallymem_buffer_destroy(buffer);
  tallymem_stream_release(stream);
  return tallymem_fft_slab_destroy(plan);
}
