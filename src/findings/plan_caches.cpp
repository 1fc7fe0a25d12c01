#include "findings/plan_caches.h"

#include <fmt/format.h>

#include "findings/script_code.h"
#include "trace/proc_text.h"

namespace tallymem::findings {

std::string plan_cache_remedy(const Owner& owner, const Subject& subject) {
  if (owner.library != "cuFFT") return "";
  if (passes_through(owner.origin->stack, Landmark::cupy_fft)) {
    return "CuPy's plan cache keeps them, each with its work area in the pool. Call "
           "cupy.fft.config.get_plan_cache().clear() "
           "and then free_all_blocks(), or bound the cache with its set_memsize().";
  }
  if (owner.origin->library == "PyTorch")
    return "PyTorch's plan cache keeps them. Call torch.backends.cuda.cufft_plan_cache.clear(), or lower its max_size.";
  if (!passes_through(owner.origin->stack, Landmark::cuda_jl)) return "";
  std::pair<std::uint64_t, std::uint64_t> version;
  for (const auto& [name, text] : subject.dictionary.versions) {
    if (subject.name(name) == "CUDA.jl")
      version = {trace::leading_number(text), trace::leading_number(text.substr(text.find('.') + 1))};
  }
  const char* reclaim =
      version >= decltype(version)(5, 4) ? "Finalize the plan and call CUDA.reclaim(). If the plan survives that, call"
      : version.first != 0 ? "Before 5.4, CUDA.reclaim() leaves it there. Upgrade, or finalize the plan, call"
                           : "From 5.4, CUDA.reclaim() empties that. Otherwise call";
  return fmt::format(
      "CUDA.jl keeps a finalized plan in CUFFT.idle_handles. {} CUFFT.cufftDestroy on each handle in that cache and "
      "empty it.",
      reclaim);
}

}  // namespace tallymem::findings
