// A solver that takes a scratch buffer in every step and never frees it. It uses the driver API and a kernel in PTX,
// so that it builds without a CUDA toolkit.
#include <cuda.h>

#include <cstdio>
#include <cstdlib>

namespace {

constexpr unsigned cells = 1 << 20;
constexpr unsigned block = 256;

// out[i] = in[i] / 2
constexpr const char* halve_ptx = R"(
.version 6.0
.target sm_52
.address_size 64
.visible .entry halve(.param .u64 in, .param .u64 out) {
  .reg .u32 %r<4>; .reg .u64 %a<3>; .reg .f32 %f;
  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;
  mad.lo.u32 %r3, %r0, %r1, %r2; mul.wide.u32 %a0, %r3, 4;
  ld.param.u64 %a1, [in]; add.u64 %a1, %a1, %a0;
  ld.param.u64 %a2, [out]; add.u64 %a2, %a2, %a0;
  ld.f32 %f, [%a1]; mul.f32 %f, %f, 0f3F000000; st.f32 [%a2], %f;
  ret;
})";

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "leaky_solver: CUDA error %d\n", result);
  std::exit(1);
}

void launch(CUfunction kernel, CUdeviceptr in, CUdeviceptr out) {
  void* arguments[] = {&in, &out};
  check(cuLaunchKernel(kernel, cells / block, 1, 1, block, 1, 1, 0, nullptr, arguments, nullptr));
}

void smooth(CUfunction halve, CUdeviceptr field) {
  CUdeviceptr scratch = 0;
  check(cuMemAlloc(&scratch, cells * sizeof(float)));  // the leak
  launch(halve, field, scratch);
  launch(halve, scratch, field);
}

}  // namespace

int main() {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction halve = nullptr;
  CUdeviceptr field = 0;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuModuleLoadData(&module, halve_ptx));
  check(cuModuleGetFunction(&halve, module, "halve"));
  check(cuMemAlloc(&field, cells * sizeof(float)));
  for (int step = 0; step < 200; ++step) smooth(halve, field);
  check(cuCtxSynchronize());
  std::puts("solved");
}
