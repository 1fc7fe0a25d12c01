#include "library/fft/lanes.h"

namespace tallymem::library {

Lanes::Lanes(const Context& context, int count) {
  for (int lane = 1; lane < count; ++lane) streams_.push_back(others_.emplace_back(make_stream(context)).get());
  if (count > 1) between_ = make_event(context);
}

bool Lanes::claim(CUstream callers) {
  if (others_.empty()) return false;
  const StreamId id = id_of(callers);
  if (id != last_user_ && driver().cuEventQuery(between_.get()) == CUDA_ERROR_NOT_READY) return false;
  last_user_ = id;
  return true;
}

CUresult Lanes::join(std::span<const CUstream> streams) const {
  CUresult worst = CUDA_SUCCESS;
  for (CUstream other : streams.subspan(1)) {
    if (const CUresult result = order(other, streams.front()); result != CUDA_SUCCESS) worst = result;
  }
  return worst;
}

CUresult Lanes::order(CUstream earlier, CUstream later) const {
  const CUresult recorded = driver().cuEventRecord(between_.get(), earlier);
  return recorded != CUDA_SUCCESS ? recorded : driver().cuStreamWaitEvent(later, between_.get(), 0);
}

}  // namespace tallymem::library
