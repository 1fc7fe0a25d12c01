#include "library/slab/slab_plan.h"

#include "library/arguments.h"
#include "library/run.h"

namespace tallymem::library {
namespace {

/// The exchange has one half of the limit, and the transforms have the other.
constexpr std::size_t halves = 2;

Plan& plan_of(const Cache::Lease& lease) { return static_cast<Plan&>(*lease); }

/// What a call needs until its stream is done, which it waits for however it ends.
class Underway {
 public:
  Underway(Device& device, const Context& context, CUstream stream, std::size_t work_bytes, std::string_view name,
           Cache::Lease mailboxes)
      : scope_(context),
        stream_(stream),
        mailboxes_(std::move(mailboxes)),
        area_(device, context, stream, work_bytes, name) {}
  Underway(const Underway&) = delete;
  Underway& operator=(const Underway&) = delete;
  ~Underway() { calls_.cuStreamSynchronize(stream_); }

  [[nodiscard]] const Mailboxes& mailboxes() const { return static_cast<const Mailboxes&>(*mailboxes_); }
  [[nodiscard]] std::byte* work_area() const { return area_.start(); }

 private:
  const Driver& calls_ = driver();
  Scope scope_;
  CUstream stream_;
  Cache::Lease mailboxes_;
  WorkArea area_;
};

}  // namespace

SlabPlan::Request SlabPlan::Request::from(int dimensions, const std::int64_t* shape, tallymem_fft_kind kind,
                                          const tallymem_fft_slab_options* options) {
  constexpr tallymem_fft_slab_options by_default = TALLYMEM_FFT_SLAB_DEFAULTS;
  require(dimensions == 2 || dimensions == 3, "a transform over ranks must have 2 or 3 sides, and this has ",
          dimensions);
  const Request request{Transform::from(dimensions, shape, 1, kind), options != nullptr ? *options : by_default};
  const auto layout = static_cast<int>(request.options.layout);
  const auto route = static_cast<int>(request.options.route);
  require(layout >= 0 && layout <= TALLYMEM_FFT_TRANSPOSED, layout, " is not a tallymem_fft_layout");
  require(route >= 0 && route <= TALLYMEM_FFT_DIRECT, route, " is not a tallymem_fft_route");
  return request;
}

std::string SlabPlan::Request::name() const {
  const std::size_t limit = options.workspace_limit;
  return text(whole.name(), options.layout == TALLYMEM_FFT_TRANSPOSED ? ", transposed, " : ", natural, ",
              limit == TALLYMEM_UNLIMITED ? "with no limit" : text("within ", limit, " bytes"));
}

SlabPlan::SlabPlan(Team team, const Request& request) : team_(std::move(team)), request_(request) {
  const tallymem_fft_slab_options& options = request.options;
  std::size_t own_least = 0;
  team_.attempt([&] {
    device_ = &Device::at(options.device);
    context_ = &device_->context();
    layout_ = std::make_unique<Layout>(request.whole, team_.rank(), team_.count(), options.workspace_limit / halves);
    is_staged_ =
        options.route == TALLYMEM_FFT_AUTOMATIC ? !team_.takes_device_memory() : options.route == TALLYMEM_FFT_STAGED;
    own_least = lease_parts();
  });
  if (const std::size_t least = team_.maximum(static_cast<std::int64_t>(own_least)); least != 0) {
    throw TooSmall(text(request.whole.name(), " on ", team_.count(), is_alone() ? " rank" : " ranks"), least,
                   options.workspace_limit);
  }
}

std::size_t SlabPlan::lease_parts() {
  const Transform& whole = request_.whole;
  const std::size_t limit = request_.options.workspace_limit;
  const std::size_t shares = is_alone() ? 1 : halves;
  std::size_t least = 0;
  const auto lease = [&](auto& leases, auto key, const auto& task) {
    try {
      const auto added = leases.emplace(key, Plan::lease(*device_, *context_, task, limit / shares)).first;
      work_bytes_ = std::max(work_bytes_, plan_of(added->second).schedule.workspace);
    } catch (const TooSmall& refusal) {
      least = std::max(least, shares * refusal.least);
    }
  };
  if (is_alone()) {
    lease(for_rows_, 1, whole);
    return least;
  }

  const Layout& layout = *layout_;
  const std::int64_t in_full_chunk = layout.chunk(0).rows_among(layout.own_rows());
  for (const std::int64_t rows : {in_full_chunk, layout.own_rows() % layout.chunk(0).rows}) {
    if (rows > 0) lease(for_rows_, rows, Transform{whole.kind, whole.rank - 1, {whole.sides[1], whole.sides[2]}, rows});
  }
  const Transform lines{whole.complex_kind(), 1, {whole.sides[0]}, layout.own_columns() * layout.slab.depth};
  for (const int sign : {TALLYMEM_FFT_FORWARD, TALLYMEM_FFT_INVERSE}) {
    if (lines.batch == 0 || !whole.goes(sign)) continue;
    Dealing dealing = layout.slab.dealing;
    dealing.before = is_natural() || sign == TALLYMEM_FFT_FORWARD;
    dealing.after = is_natural() || sign == TALLYMEM_FFT_INVERSE;
    lease(for_columns_, sign, DealtColumns{lines, dealing});
  }
  const Scope scope(*context_);
  device_->insist([] { return "load the kernels"; },
                  [&] { kernels_ = std::make_unique<Kernels>(*context_, whole.is_double()); });
  return layout.least_room() > limit / halves ? std::max(least, halves * layout.least_room()) : least;
}

tallymem_fft_part SlabPlan::part() const {
  tallymem_fft_part own = layout_->part(request_.options.layout);
  own.workspace_bytes = work_bytes_ + (is_alone() ? 0 : Layout::mailboxes * layout_->mailbox_bytes());
  return own;
}

void SlabPlan::check_arguments(void* data, std::size_t bytes, int sign, CUstream stream) const {
  context_->require_alive("plan");
  Device::require_not_exiting();
  request_.whole.require_sign(sign);
  require_stream_of(*context_, stream);
  const Scope scope(*context_);
  require(!is_capturing(stream), "a transform over ranks waits for its stream, so it cannot be captured in a graph");
  const std::size_t needed = part().data_bytes;
  require(bytes >= needed, "the data has ", bytes, " bytes, and needs the ", needed, " of the plan's data_bytes",
          request_.whole.is_real() ? ". A real kind's last side n is padded to 2 * (n / 2 + 1)" : "");
  if (needed == 0) return;
  require_device_memory(*context_, data, needed, stream);
  request_.whole.require_aligned(data);
}

void SlabPlan::execute(void* data, std::size_t bytes, int sign, CUstream stream) {
  std::unique_ptr<Underway> underway;
  team_.begin([&] {
    check_arguments(data, bytes, sign, stream);
    underway = std::make_unique<Underway>(
        *device_, *context_, stream, work_bytes_, "FFT plan " + request_.whole.name(),
        is_alone() ? Cache::Lease() : Mailboxes::lease(*device_, *context_, layout_->mailbox_bytes(), is_staged_));
    return text(sign == TALLYMEM_FFT_FORWARD ? "run forward " : "run inverse ", request_.name());
  });
  if (is_alone()) {
    team_.attempt([&] { plan_of(for_rows_.at(1)).execute_in(underway->work_area(), data, sign, stream); });
  } else {
    transform({team_, *layout_, *kernels_, underway->mailboxes(), data, request_.whole.element_bytes(), stream}, sign,
              underway->work_area());
  }
  team_.attempt([&] { TALLYMEM_CALL(cuStreamSynchronize, stream); });
}

void SlabPlan::decline(int status, const char* reason) const {
  team_.begin([&]() -> std::string {
    require(status > TALLYMEM_OK && status <= TALLYMEM_MPI_ERROR, status, " is not the status of a failure");
    throw Failure(static_cast<tallymem_status>(status), &given(reason, "the reason"));
  });
}

void SlabPlan::transform(const Exchange& exchange, int sign, std::byte* work_area) const {
  auto* const data = static_cast<std::byte*>(exchange.data);
  const auto run = [&](const Cache::Lease& lease, std::byte* start) {
    plan_of(lease).execute_in(work_area, start, sign, exchange.stream);
  };
  const auto on_rows = [&](std::int64_t first, std::int64_t count) {
    run(for_rows_.at(count), data + first * layout_->row_bytes());
  };
  const Exchange::OnRows transform_rows = std::cref(on_rows);  // which cannot throw on this rank alone
  const bool is_forward = sign == TALLYMEM_FFT_FORWARD;
  if (is_forward || is_natural()) exchange.outward(is_forward ? transform_rows : nullptr);
  team_.attempt([&] {
    if (!for_columns_.empty()) run(for_columns_.at(sign), data);
  });
  if (!is_forward || is_natural()) exchange.homeward(is_forward ? nullptr : transform_rows);
}

}  // namespace tallymem::library
