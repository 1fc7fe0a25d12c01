/* The transform of <tallymem/fft_slab.h> over an MPI communicator. Link the program with its MPI. */
#ifndef TALLYMEM_FFT_MPI_H
#define TALLYMEM_FFT_MPI_H

#include <mpi.h>
#include <tallymem/fft_slab.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

/* NOLINTBEGIN(modernize-*, readability-implicit-bool-conversion): it is C as well */
static inline int tallymem_mpi_is_cuda_aware(void) {
  int is_aware = 0;
#if defined(MPIX_CUDA_AWARE_SUPPORT) /* Open MPI */
  is_aware = MPIX_Query_cuda_support();
#elif defined(MPIX_GPU_SUPPORT_CUDA) /* MPICH, and those that are made from it */
  MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &is_aware);
#endif
  return is_aware;
}

static inline int tallymem_mpi_maximum(int64_t group, int64_t* values, int count) {
  return MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_MAX, MPI_Comm_f2c((MPI_Fint)group));
}

static inline int tallymem_mpi_broadcast(int64_t group, void* bytes, int count, int from) {
  return MPI_Bcast(bytes, count, MPI_BYTE, from, MPI_Comm_f2c((MPI_Fint)group));
}

static inline int tallymem_mpi_all_to_all(int64_t group, const void* sent, const int* sent_counts,
                                          const int* sent_starts, void* received, const int* received_counts,
                                          const int* received_starts) {
  return MPI_Alltoallv(sent, sent_counts, sent_starts, MPI_UINT64_T, received, received_counts, received_starts,
                       MPI_UINT64_T, MPI_Comm_f2c((MPI_Fint)group));
}

/* The count stays 0 unless MPI is running and this is a communicator within one group. */
static inline struct tallymem_ranks tallymem_mpi_ranks(MPI_Comm communicator) {
  struct tallymem_ranks ranks = {0, 0, 0, 0, tallymem_mpi_maximum, tallymem_mpi_broadcast, tallymem_mpi_all_to_all};
  int has_started = 0;
  int has_ended = 0;
  int joins_groups = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  if (!has_started || has_ended || communicator == MPI_COMM_NULL) return ranks;
  MPI_Comm_test_inter(communicator, &joins_groups);
  if (joins_groups) return ranks;
  ranks.group = MPI_Comm_c2f(communicator);
  ranks.takes_device_memory = tallymem_mpi_is_cuda_aware();
  MPI_Comm_rank(communicator, &ranks.rank);
  MPI_Comm_size(communicator, &ranks.count);
  return ranks;
}

/* The plan uses the communicator itself, which must last as long as it is executed. */
static inline int tallymem_fft_mpi_create(tallymem_fft_slab** plan, MPI_Comm communicator, int dimensions,
                                          const int64_t* shape, tallymem_fft_kind kind,
                                          const struct tallymem_fft_slab_options* options) {
  const struct tallymem_ranks ranks = tallymem_mpi_ranks(communicator);
  return tallymem_fft_slab_create(plan, &ranks, dimensions, shape, kind, options);
}
/* NOLINTEND(modernize-*, readability-implicit-bool-conversion) */

#endif
