// <tallymem/fft_slab.h>
#include "library/slab/slab_plan.h"

using namespace tallymem::library;

struct tallymem_fft_slab {
  std::optional<SlabPlan> plan;
};

int tallymem_fft_slab_create(tallymem_fft_slab** plan, const tallymem_ranks* ranks, int dimensions,
                             const int64_t* shape, tallymem_fft_kind kind, const tallymem_fft_slab_options* options) {
  return guarded([&] {
    if (plan != nullptr) *plan = nullptr;
    Team team(ranks);
    SlabPlan::Request request{};
    std::unique_ptr<tallymem_fft_slab> made;
    team.begin([&] {
      given(plan, "plan");
      request = SlabPlan::Request::from(dimensions, shape, kind, options);
      made = std::make_unique<tallymem_fft_slab>();  // here, where the others would hear of a failure
      return "plan " + request.name();
    });
    made->plan.emplace(std::move(team), request);
    *plan = made.release();
  });
}

int tallymem_fft_slab_execute(tallymem_fft_slab* plan, void* data, size_t bytes, int sign, void* stream) {
  return guarded([&] { owned(plan, "plan").plan->execute(data, bytes, sign, static_cast<CUstream>(stream)); });
}

int tallymem_fft_slab_decline(tallymem_fft_slab* plan, int status, const char* reason) {
  return guarded([&] { owned(plan, "plan").plan->decline(status, reason); });
}

int tallymem_fft_slab_destroy(tallymem_fft_slab* plan) {
  delete plan;
  return TALLYMEM_OK;
}

int tallymem_fft_slab_part(const tallymem_fft_slab* plan, tallymem_fft_part* part) {
  return guarded([&] { given(part, "part") = owned(plan, "plan").plan->part(); });
}
