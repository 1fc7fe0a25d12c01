/* The transform of <tallymem/fft_slab.h> over an MPI communicator. Link the program with its MPI. */
#ifndef TALLYMEM_FFT_MPI_H
#define TALLYMEM_FFT_MPI_H

#include <mpi.h>
#include <stdlib.h>
#include <tallymem/fft_slab.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

/* NOLINTBEGIN(modernize-*, readability-implicit-bool-conversion): it is C as well */
/* A plan has no duplicate of its communicator: ranks that run different plans by mistake would then wait for ever, and
   it could not be destroyed alone. An attribute tells it when the communicator is freed, since the handle is used
   again. */
struct tallymem_mpi_group {
  MPI_Comm communicator;
  int has_key, key;
  const char* trouble;
};

static inline int tallymem_mpi_on_free(MPI_Comm communicator, int key, void* group, void* unused) {
  (void)communicator, (void)key, (void)unused;
  ((struct tallymem_mpi_group*)group)->trouble = "the plan's communicator has been freed";
  return MPI_SUCCESS;
}

static inline const char* tallymem_mpi_trouble(void* group) {
  int has_started = 0;
  int has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  if (!has_started) return "MPI_Init has not been called";
  if (has_ended) return "MPI_Finalize has been called";
  return group ? ((struct tallymem_mpi_group*)group)->trouble : "the host is out of memory";
}

static inline void tallymem_mpi_release(void* group) {
  struct tallymem_mpi_group* const own = (struct tallymem_mpi_group*)group;
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  if (own && own->has_key && !has_ended) {
    if (!own->trouble) MPI_Comm_delete_attr(own->communicator, own->key);
    MPI_Comm_free_keyval(&own->key);
  }
  free(own);
}

static inline int tallymem_mpi_is_cuda_aware(void) {
  int is_aware = 0;
#if defined(MPIX_CUDA_AWARE_SUPPORT) /* Open MPI */
  is_aware = MPIX_Query_cuda_support();
#elif defined(MPIX_GPU_SUPPORT_CUDA) /* MPICH, and those that are made from it */
  MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &is_aware);
#endif
  return is_aware;
}

static inline int tallymem_mpi_maximum(void* group, int64_t* values, int count) {
  return MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_MAX,
                       ((struct tallymem_mpi_group*)group)->communicator);
}

static inline int tallymem_mpi_broadcast(void* group, void* bytes, int count, int from) {
  return MPI_Bcast(bytes, count, MPI_BYTE, from, ((struct tallymem_mpi_group*)group)->communicator);
}

static inline int tallymem_mpi_all_to_all(void* group, const void* sent, const int* sent_counts, const int* sent_starts,
                                          void* received, const int* received_counts, const int* received_starts) {
  return MPI_Alltoallv(sent, sent_counts, sent_starts, MPI_UINT64_T, received, received_counts, received_starts,
                       MPI_UINT64_T, ((struct tallymem_mpi_group*)group)->communicator);
}

/* For one call of tallymem_fft_slab_create. */
static inline struct tallymem_ranks tallymem_mpi_ranks(MPI_Comm communicator) {
  struct tallymem_mpi_group* const group = (struct tallymem_mpi_group*)calloc(1, sizeof *group);
  struct tallymem_ranks ranks = {group,
                                 0,
                                 0,
                                 0,
                                 tallymem_mpi_trouble,
                                 tallymem_mpi_release,
                                 tallymem_mpi_maximum,
                                 tallymem_mpi_broadcast,
                                 tallymem_mpi_all_to_all};
  int joins_groups = 0;
  if (tallymem_mpi_trouble(group)) return ranks;
  group->trouble = "the communicator is MPI_COMM_NULL";
  if (communicator == MPI_COMM_NULL) return ranks;
  MPI_Comm_test_inter(communicator, &joins_groups);
  group->trouble = joins_groups ? "the communicator is an intercommunicator" : NULL;
  if (joins_groups) return ranks;

  group->communicator = communicator;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, tallymem_mpi_on_free, &group->key, NULL);
  group->has_key = 1;
  MPI_Comm_set_attr(communicator, group->key, group);
  MPI_Comm_rank(communicator, &ranks.rank);
  MPI_Comm_size(communicator, &ranks.count);
  ranks.takes_device_memory = tallymem_mpi_is_cuda_aware();
  return ranks;
}

/* The communicator must not be freed until the plan has run for the last time. */
static inline int tallymem_fft_mpi_create(tallymem_fft_slab** plan, MPI_Comm communicator, int dimensions,
                                          const int64_t* shape, tallymem_fft_kind kind,
                                          const struct tallymem_fft_slab_options* options) {
  const struct tallymem_ranks ranks = tallymem_mpi_ranks(communicator);
  return tallymem_fft_slab_create(plan, &ranks, dimensions, shape, kind, options);
}
/* NOLINTEND(modernize-*, readability-implicit-bool-conversion) */

#endif
