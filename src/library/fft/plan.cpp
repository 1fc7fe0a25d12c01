#include "library/fft/plan.h"

#include <algorithm>
#include <set>

#include "library/run.h"

namespace tallymem::library {
namespace {

std::set<Transform> parts_of(const Schedule& schedule) {
  std::set<Transform> parts;
  for (const Pass& pass : schedule.passes) {
    for (const std::int64_t lines : {pass.per_panel, pass.last_panel()}) {
      if (const std::optional<Transform> part = pass.transform_of(lines)) parts.insert(*part);
    }
  }
  return parts;
}

std::size_t tables_of(const Schedule& schedule) {
  std::size_t bytes = 0;
  for (const Transform& part : parts_of(schedule)) bytes += CufftPlan::table_bytes(part);
  return bytes;
}

Cache::Lease lease_plan(Device& device, const CacheKey& key, const Transform& transform, std::size_t limit,
                        const auto& task) {
  const auto make = [&] {
    const Context& context = *key.context;
    const auto bytes = [&](CUdevice_attribute which) { return static_cast<std::size_t>(context.attribute(which)); };
    const Machine machine{[&](const Transform& part) { return CufftPlan::work_bytes(context, part); },
                          bytes(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE), SweepKernels::most_shared_bytes(context)};
    auto [schedule, least] = make_schedule(task, limit, machine);
    if (schedule) return std::make_unique<Plan>(device.budget, key, transform, std::move(*schedule));
    if (least) throw TooSmall(transform.name(), *least, limit);
    free_bytes();  // fails with the real cause if there is one: after a kernel's fault, cuFFT accepts nothing
    throw Failure(TALLYMEM_INVALID_ARGUMENT, "cuFFT does not accept a side of ", transform.name());
  };
  return device.lease(key, Cache::Sharing::shared, [&] { return "plan " + transform.name(); }, make);
}

}  // namespace

Cache::Lease Plan::lease(Device& device, const Context& context, const Transform& transform, std::size_t limit) {
  const auto& sides = transform.sides;
  const CacheKey key{&context,
                     CacheKey::Kind::fft,
                     {sides[0], sides[1], sides[2], transform.batch, transform.kind, static_cast<std::int64_t>(limit)}};
  return lease_plan(device, key, transform, limit, transform);
}

Cache::Lease Plan::lease(Device& device, const Context& context, const DealtColumns& columns, std::size_t limit) {
  const auto& [lines, dealing] = columns;
  const std::int64_t variant = lines.kind * 4 + (dealing.before ? 2 : 0) + (dealing.after ? 1 : 0);
  const CacheKey key{
      &context,
      CacheKey::Kind::fft_columns,
      {lines.sides[0], lines.batch, dealing.rows.ranks, dealing.shift, variant, static_cast<std::int64_t>(limit)}};
  return lease_plan(device, key, lines, limit, columns);
}

Plan::Plan(Budget& budget, const CacheKey& its_key, const Transform& its_transform, Schedule its_schedule)
    : Cached(budget, its_key, tables_of(its_schedule), "FFT plan " + its_transform.name()),
      transform(its_transform),
      schedule(std::move(its_schedule)),
      lanes_(*key.context, std::ranges::max(schedule.passes, {}, &Pass::lanes).lanes) {
  const Context& context = *key.context;
  for (const Pass& pass : schedule.passes) {
    for (const std::int64_t lines : {pass.per_panel, pass.last_panel()}) {
      const std::optional<Transform> part = pass.transform_of(lines);
      if (!part) continue;
      const CufftPlan& plan = plans_.try_emplace(*part, context, *part).first->second;
      if (plan.needed_work_bytes > pass.lane_bytes - pass.panel_bytes)
        throw Failure(TALLYMEM_CUDA_ERROR, "cuFFT wants a larger work area for ", part->name(), " than it said");
    }
    if (pass.way == Pass::Way::swept) {
      sweep_kernels_ = std::make_unique<SweepKernels>(context, transform.is_double());
    } else if (pass.way != Pass::Way::direct) {
      kernels_ = std::make_unique<Kernels>(context, transform.is_double());
    }
  }
  static std::once_flag once;
  std::call_once(once, watch_for_exit);
}

void Plan::execute(Device& device, void* data, int sign, CUstream stream) {
  const std::lock_guard lock(queueing_);
  const Run run(device, *this, stream, schedule.workspace);
  // A stream that joins a capture stays in it until the end, and other callers may need these before that.
  run_passes(data, sign, stream, run.work_area(), !run.is_captured() && lanes_.claim(stream));
}

void Plan::execute_in(std::byte* work_area, void* data, int sign, CUstream stream) {
  const std::lock_guard lock(queueing_);
  run_passes(data, sign, stream, work_area, lanes_.claim(stream));
}

void Plan::run_passes(void* data, int sign, CUstream stream, std::byte* work_area, bool has_lanes) {
  for (const Pass& pass : schedule.passes) {
    if (pass.way == Pass::Way::swept) sweep_kernels_->fill(pass.factors.twiddles(work_area), stream);
    lanes_.run(stream, has_lanes ? pass.lanes : 1, [&](std::span<const CUstream> streams) {
      run_pass(pass, static_cast<std::byte*>(data), sign, streams, work_area);
    });
  }
}

void Plan::run_pass(const Pass& pass, std::byte* data, int sign, std::span<const CUstream> streams,
                    std::byte* work_area) const {
  // A lane that is alone may take the others' room too, unless cuFFT has been planned for one's.
  const bool takes_all = pass.way == Pass::Way::swept && streams.size() == 1;
  const std::int64_t per_panel = pass.per_panel * (takes_all ? pass.lanes : 1);
  std::size_t turn = 0;
  for (std::int64_t block = 0; block < pass.blocks; ++block) {
    std::byte* const start = data + block * pass.block_stride * transform.element_bytes();
    for (std::int64_t first = 0; first < pass.count; first += per_panel) {
      const std::size_t lane = turn++ % streams.size();
      run_panel(pass, start, first, std::min(per_panel, pass.count - first), sign,
                {streams[lane], work_area + pass.table_bytes + lane * pass.lane_bytes, work_area});
    }
  }
}

void Plan::run_panel(const Pass& pass, std::byte* block, std::int64_t first, std::int64_t count, int sign,
                     const Lane& lane) const {
  const auto transform_at = [&](std::byte* lines) {
    if (const std::optional<Transform> part = pass.transform_of(count))
      plans_.at(*part).execute(lines, sign, lane.room + pass.panel_bytes, lane.stream);
  };
  switch (pass.way) {
    case Pass::Way::direct:
      return transform_at(block + first * pass.lines.length * transform.element_bytes());
    case Pass::Way::fold:
      return kernels_->fold({block, pass.lines.length, sign}, lane.stream);
    case Pass::Way::swept: {
      const Box box = pass.box_at(block, first, count, transform.element_bytes());
      for (const Sweep& sweep : pass.factors.sweeps(box, lane.room, lane.tables, sign))
        sweep_kernels_->sweep(sweep, lane.stream);
      return;
    }
    case Pass::Way::gathered: {
      const Move move{
          .array = block, .panel = lane.room, .lines = pass.lines, .first = first, .count = count, .sign = sign};
      kernels_->gather(move, lane.stream);
      transform_at(lane.room);
      return kernels_->scatter(move, lane.stream);
    }
  }
}

}  // namespace tallymem::library
