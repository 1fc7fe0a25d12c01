/* A 2-D or 3-D transform, in place, of an array that is spread over several processes in slabs. Programs make their
   plans through <tallymem/fft_mpi.h>, which is compiled with their own MPI, so that the library links none. */
#ifndef TALLYMEM_FFT_SLAB_H
#define TALLYMEM_FFT_SLAB_H

#include <tallymem/fft.h>

/* NOLINTBEGIN(modernize-use-using) */
typedef struct tallymem_fft_slab tallymem_fft_slab;

/* How the spectrum is spread. The signal is always spread along the first side. */
typedef enum tallymem_fft_layout {
  TALLYMEM_FFT_NATURAL = 0,   /* along the first side too, which takes two exchanges */
  TALLYMEM_FFT_TRANSPOSED = 1 /* along the second, which takes one. The sides keep their order */
} tallymem_fft_layout;

typedef enum tallymem_fft_route {
  TALLYMEM_FFT_AUTOMATIC = 0, /* direct if MPI says that it is CUDA-aware */
  TALLYMEM_FFT_STAGED = 1,    /* MPI is given pinned host memory */
  TALLYMEM_FFT_DIRECT = 2     /* MPI is given device memory */
} tallymem_fft_route;
/* NOLINTEND(modernize-use-using) */

/* The ranks must agree on the first two. */
struct tallymem_fft_slab_options {
  size_t workspace_limit; /* on each rank, for the transforms and the exchange together */
  tallymem_fft_layout layout;
  tallymem_fft_route route;
  int device;
};
/* To start from, since zeros are not the defaults. */
#define TALLYMEM_FFT_SLAB_DEFAULTS \
  {(size_t)64 << 20, TALLYMEM_FFT_NATURAL, TALLYMEM_FFT_AUTOMATIC, TALLYMEM_CURRENT_DEVICE}

/* What one rank has. Its part is row-major, with the whole of each other side. A count may be 0. */
struct tallymem_fft_part {
  int64_t signal_first, signal_count;     /* along the first side */
  int64_t spectrum_first, spectrum_count; /* along the side that the layout names */
  size_t data_bytes;                      /* the room that the data needs, which can be more than either */
  size_t workspace_bytes;                 /* pinned memory included */
};

/* The processes, and how to reach them. */
struct tallymem_ranks {
  void* group; /* passed to each call */
  int rank, count;
  int takes_device_memory;
  const char* (*trouble)(void* group); /* why they cannot be reached now, or null */
  void (*release)(void* group);        /* when the plan is destroyed, or could not be made */

  /* All ranks make these together. Each returns 0, or its library's code. */
  int (*maximum)(void* group, int64_t* values, int count); /* of each value over the ranks, in place */
  int (*broadcast)(void* group, void* bytes, int count, int from);
  /* Counts and starts are for each rank, in words of 8 bytes. */
  int (*all_to_all)(void* group, const void* sent, const int* sent_counts, const int* sent_starts, void* received,
                    const int* received_counts, const int* received_starts);
};

/* All ranks call these together, and get the same code and text from them. Null options mean the defaults. */
TALLYMEM_API int tallymem_fft_slab_create(tallymem_fft_slab** plan, const struct tallymem_ranks* ranks, int dimensions,
                                          const int64_t* shape, tallymem_fft_kind kind,
                                          const struct tallymem_fft_slab_options* options);
/* Follows the work on a cudaStream_t, and returns when the transform is complete. Forward, it takes the signal and
   leaves the spectrum. A bad argument or a lack of workspace on any rank leaves the data untouched on all. */
TALLYMEM_API int tallymem_fft_slab_execute(tallymem_fft_slab* plan, void* data, size_t bytes, int sign, void* stream);
/* Stands in for that on a rank that cannot go on, so that the others fail with this status and reason too. */
TALLYMEM_API int tallymem_fft_slab_decline(tallymem_fft_slab* plan, int status, const char* reason);

/* These involve no other rank. The first accepts null. */
TALLYMEM_API int tallymem_fft_slab_destroy(tallymem_fft_slab* plan);
TALLYMEM_API int tallymem_fft_slab_part(const tallymem_fft_slab* plan, struct tallymem_fft_part* part);

#endif
