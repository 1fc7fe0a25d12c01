// A schedule with the cuFFT plans, kernels and streams that it takes to run it.
#pragma once

#include <map>
#include <mutex>

#include "library/device.h"
#include "library/fft/cufft.h"
#include "library/fft/kernels.h"
#include "library/fft/lanes.h"
#include "library/fft/schedule.h"

namespace tallymem::library {

/// Safe across threads. It needs a Scope.
class Plan : public Cached {
 public:
  /// From the device's cache if it is there. They need no Scope.
  static Cache::Lease lease(Device& device, const Context& context, const Transform& transform, std::size_t limit);
  static Cache::Lease lease(Device& device, const Context& context, const DealtColumns& columns, std::size_t limit);

  Plan(Budget& budget, const CacheKey& its_key, const Transform& its_transform, Schedule its_schedule);

  void execute(Device& device, void* data, int sign, CUstream stream);
  /// It takes nothing, so it cannot run short. The caller keeps the plan until the stream is done, and does not
  /// capture.
  void execute_in(std::byte* work_area, void* data, int sign, CUstream stream);

  const Transform transform;
  const Schedule schedule;

 private:
  struct Lane {
    CUstream stream;
    std::byte* room;
    const std::byte* tables;
  };

  void run_passes(void* data, int sign, CUstream stream, std::byte* work_area, bool has_lanes);
  void run_pass(const Pass& pass, std::byte* data, int sign, std::span<const CUstream> streams,
                std::byte* work_area) const;
  void run_panel(const Pass& pass, std::byte* block, std::int64_t first, std::int64_t count, int sign,
                 const Lane& lane) const;

  std::mutex queueing_;  // a cuFFT plan has one stream and one work area at a time
  std::map<Transform, CufftPlan> plans_;
  std::unique_ptr<Kernels> kernels_;
  std::unique_ptr<SweepKernels> sweep_kernels_;
  Lanes lanes_;
};

}  // namespace tallymem::library
