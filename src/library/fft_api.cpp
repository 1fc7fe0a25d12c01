// <tallymem/fft.h>
#include "library/arguments.h"
#include "library/fft/plan.h"

using namespace tallymem::library;

struct tallymem_fft {
  Device& device;
  Cache::Lease lease;

  [[nodiscard]] Plan& plan() const { return static_cast<Plan&>(*lease); }
};

int tallymem_fft_create(tallymem_fft** plan, int rank, const int64_t* shape, tallymem_fft_kind kind,
                        size_t workspace_limit) {
  return tallymem_fft_create_batched(plan, rank, shape, 1, kind, workspace_limit, TALLYMEM_CURRENT_DEVICE);
}

int tallymem_fft_create_batched(tallymem_fft** plan, int rank, const int64_t* shape, int64_t batch,
                                tallymem_fft_kind kind, size_t workspace_limit, int device) {
  return guarded([&] {
    given(plan, "plan") = nullptr;
    const Transform transform = Transform::from(rank, shape, batch, kind);
    Device& gpu = Device::at(device);
    *plan = new tallymem_fft{gpu, Plan::lease(gpu, gpu.context(), transform, workspace_limit)};
  });
}

int tallymem_fft_execute(tallymem_fft* plan, void* data, int sign, void* stream) {
  return guarded([&] {
    Plan& own = owned(plan, "plan").plan();
    const Context& context = *own.key.context;
    context.require_alive("plan");
    Device::require_not_exiting();
    own.transform.require_sign(sign);
    require_stream_of(context, static_cast<CUstream>(stream));
    const Scope scope(context);
    require_device_memory(context, data, own.transform.bytes(), static_cast<CUstream>(stream));
    own.transform.require_aligned(data);
    own.execute(plan->device, data, sign, static_cast<CUstream>(stream));
  });
}

int tallymem_fft_destroy(tallymem_fft* plan) {
  delete plan;
  return TALLYMEM_OK;
}

int tallymem_fft_sizes(const tallymem_fft* plan, size_t* data_bytes, size_t* workspace_bytes) {
  return guarded([&] {
    const Plan& own = owned(plan, "plan").plan();
    if (data_bytes != nullptr) *data_bytes = own.transform.bytes();
    if (workspace_bytes != nullptr) *workspace_bytes = own.schedule.workspace;
  });
}
