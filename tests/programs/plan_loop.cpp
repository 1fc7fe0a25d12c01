// Makes a plan in each round, with whichever cuFFT it is linked to. With OPENED defined, it opens one itself.
//
//   plan_loop ROUNDS leak|destroy|keep_one
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "../libraries/stand_ins.h"

#ifdef OPENED
#define FFT(name) \
  reinterpret_cast<decltype(&name)>(dlsym(dlopen("libcufft.so.12", RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND), #name))
#else
#define FFT(name) name
#endif

int main(int count, char** words) {
  CUcontext context = nullptr;
  if (count != 3 || cuInit(0) != CUDA_SUCCESS || cuDevicePrimaryCtxRetain(&context, 0) != CUDA_SUCCESS) return 99;
  cuCtxSetCurrent(context);
  int kept = 0;
  if (std::strcmp(words[2], "keep_one") == 0) FFT(cufftPlan2d)(&kept, 64, 64, fft_c2c);
  for (long round = 1; round <= std::strtol(words[1], nullptr, 10); ++round) {
    int plan = 0;
    if (FFT(cufftPlan2d)(&plan, 2048, 4096, fft_c2c) != 0) {  // PLAN
      std::printf("%ld\n", round);
      return 1;
    }
    FFT(cufftExecC2C)(plan, nullptr, nullptr, 1);
    if (std::strcmp(words[2], "leak") != 0) FFT(cufftDestroy)(plan);
  }
  if (kept != 0) FFT(cufftDestroy)(kept);
}
