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
   it could not be destroyed alone. An attribute tells when the communicator is freed, since its handle is used again.
   That and the plans share this record, so a plan is destroyed with no call of MPI. */
struct tallymem_mpi_group {
  MPI_Comm communicator;
  const char* trouble;
  int users;
};

static inline void tallymem_mpi_release(void* group) {
  if (group && __atomic_sub_fetch(&((struct tallymem_mpi_group*)group)->users, 1, __ATOMIC_ACQ_REL) == 0) free(group);
}

static inline int tallymem_mpi_on_free(MPI_Comm communicator, int key, void* group, void* unused) {
  (void)communicator, (void)key, (void)unused;
  ((struct tallymem_mpi_group*)group)->trouble = "the plan's communicator has been freed";
  tallymem_mpi_release(group);
  return MPI_SUCCESS;
}

static inline struct tallymem_mpi_group* tallymem_mpi_new_group(MPI_Comm communicator, const char* trouble) {
  struct tallymem_mpi_group* const group = (struct tallymem_mpi_group*)malloc(sizeof *group);
  const struct tallymem_mpi_group filled = {communicator, trouble, 1};
  if (group) *group = filled;
  return group;
}

/* With one more user. Threads that race for the key make one each, which does no harm. */
static inline struct tallymem_mpi_group* tallymem_mpi_group_of(MPI_Comm communicator) {
  static int known_key = MPI_KEYVAL_INVALID;
  int key = __atomic_load_n(&known_key, __ATOMIC_ACQUIRE);
  struct tallymem_mpi_group* group = NULL;
  int is_found = 0;
  if (key == MPI_KEYVAL_INVALID) {
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, tallymem_mpi_on_free, &key, NULL);
    __atomic_store_n(&known_key, key, __ATOMIC_RELEASE);
  }
  MPI_Comm_get_attr(communicator, key, &group, &is_found);
  if (!is_found) {
    group = tallymem_mpi_new_group(communicator, NULL);
    if (!group) return NULL;
    MPI_Comm_set_attr(communicator, key, group);
  }
  __atomic_add_fetch(&group->users, 1, __ATOMIC_RELAXED);
  return group;
}

static inline const char* tallymem_mpi_why_stopped(void) {
  int has_started = 0;
  int has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  return !has_started ? "MPI_Init has not been called" : has_ended ? "MPI_Finalize has been called" : NULL;
}

static inline const char* tallymem_mpi_trouble(void* group) {
  const char* const stopped = tallymem_mpi_why_stopped();
  return stopped ? stopped : group ? ((struct tallymem_mpi_group*)group)->trouble : "the host is out of memory";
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
  struct tallymem_ranks ranks = {NULL,
                                 0,
                                 0,
                                 0,
                                 tallymem_mpi_trouble,
                                 tallymem_mpi_release,
                                 tallymem_mpi_maximum,
                                 tallymem_mpi_broadcast,
                                 tallymem_mpi_all_to_all};
  int joins_groups = 0;
  if (tallymem_mpi_why_stopped()) return ranks;
  if (communicator != MPI_COMM_NULL) MPI_Comm_test_inter(communicator, &joins_groups);
  if (communicator == MPI_COMM_NULL || joins_groups) {
    ranks.group = tallymem_mpi_new_group(
        communicator, joins_groups ? "the communicator is an intercommunicator" : "the communicator is MPI_COMM_NULL");
    return ranks;
  }
  ranks.group = tallymem_mpi_group_of(communicator);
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
