/* How the library's C functions fail. Each returns 0 or one of these codes, and may be called from any thread. */
#ifndef TALLYMEM_ERROR_H
#define TALLYMEM_ERROR_H

#ifdef __cplusplus
#define TALLYMEM_API extern "C" __attribute__((visibility("default")))
#else
#define TALLYMEM_API
#endif

enum tallymem_status {
  TALLYMEM_OK = 0,
  TALLYMEM_INVALID_ARGUMENT = 1,
  /* Of the budget, the device or the host, after all that was idle had been given up. Everything stays usable. */
  TALLYMEM_OUT_OF_MEMORY = 2,
  /* The text names the least limit that would do. */
  TALLYMEM_WORKSPACE_TOO_SMALL = 3,
  /* The object has outlived a reset of its device, or CUDA has shut down. It can still be destroyed. */
  TALLYMEM_CONTEXT_LOST = 4,
  /* There is no driver, no GPU or no cuFFT. */
  TALLYMEM_NO_CUDA = 5,
  /* The driver, cuFFT or cuBLAS failed in some other way. */
  TALLYMEM_CUDA_ERROR = 6,
  /* MPI failed, and the communicator's error handler let it return. Other ranks may not know. */
  TALLYMEM_MPI_ERROR = 7
};

/* Explains this thread's last failure, until its next one. It is empty before the first, and never null. */
TALLYMEM_API const char* tallymem_last_error(void);

#endif
