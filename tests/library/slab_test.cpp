// The transform over ranks, under a real MPI with up to 6 of them: on the working test driver, or on a GPU.
// A test must make the same calls on every rank, so none asserts.
#include <cuda.h>
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <vector_types.h>

#include <complex>
#include <functional>
#include <tallymem/fft_mpi.hpp>

#include "reference.h"

namespace {

using reference::Case;
using tallymem::buffer;
using tallymem::fft_kind;
using tallymem::fft_layout;
using tallymem::fft_route;
using tallymem::mpi_fft;
using tallymem::mpi_fft_options;
using tallymem::stream;
using testing::IsSubstring;

static_assert(tallymem::detail::real_bytes<float2> == 4 && tallymem::detail::real_bytes<double2> == 8 &&
              tallymem::detail::real_bytes<int2> == 0);

int rank;
int ranks;
bool is_last() { return rank == ranks - 1; }
std::string on_last_rank() { return "on rank " + std::to_string(ranks - 1) + ", "; }

/// Null if this driver has none.
template <class Function>
Function* of_driver(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}
const auto fail_launch = of_driver<void(int)>("test_driver_fail_launch");

/// The route by which this MPI can also be tested.
fft_route other_route() {
  return fail_launch != nullptr || std::getenv("MPI_IS_CUDA_AWARE") != nullptr ? fft_route::direct : fft_route::staged;
}

/// The status and the text, which must be the same on all ranks. It is empty if nothing was thrown.
std::string common_error_of(const std::function<void()>& action) {
  std::string own;
  try {
    action();
  } catch (const tallymem::error& error) {
    own = std::to_string(error.status()) + ": " + error.what();
  }
  std::string firsts = own;
  firsts.resize(4096);
  MPI_Bcast(firsts.data(), static_cast<int>(firsts.size()), MPI_CHAR, 0, MPI_COMM_WORLD);
  EXPECT_STREQ(own.c_str(), firsts.c_str());
  return own;
}

#define EXPECT_COMMON_ERROR(words, ...) \
  EXPECT_PRED_FORMAT2(IsSubstring, words, common_error_of([&] { static_cast<void>(__VA_ARGS__); }))

std::size_t least_limit(const Case& each, fft_layout layout) {
  const std::string words = common_error_of([&] { mpi_fft(MPI_COMM_WORLD, each.shape, each.kind, {0, layout}); });
  return words.empty() ? 0 : std::stoull(words.substr(words.find(" is ") + 4));
}

/// Where each real of a rank's part is in the whole array, as the documentation has it.
std::vector<std::size_t> places_of(const Case& each, int side, std::int64_t first, std::int64_t count) {
  const auto row = static_cast<std::int64_t>(each.array()) / each.shape[0];
  const auto column = static_cast<std::int64_t>(each.shape.size() == 2 ? 2 : each.row());
  const std::int64_t unit = side == 0 ? row : column;
  std::vector<std::size_t> places;
  for (std::int64_t above = 0; above < (side == 0 ? 1 : each.shape[0]); ++above) {
    for (std::int64_t at = first * unit; at < (first + count) * unit; ++at) places.push_back(above * row + at);
  }

  // The parts follow one another in the ranks' order, make up the whole, and differ by one at most.
  std::int64_t end = 0;
  MPI_Scan(&count, &end, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  const std::int64_t total = side == 0 ? each.shape[0] : row / column;
  EXPECT_EQ(first + count, end);
  EXPECT_EQ(count, (total + ranks - 1 - rank) / ranks);
  return places;
}

template <class Real>
void expect_right_in(const Case& each, const mpi_fft_options& options, std::mt19937& random) {
  SCOPED_TRACE(each.name() + " layout " + std::to_string(static_cast<int>(options.layout)) + " within " +
               std::to_string(options.workspace_limit));
  const std::vector<Real> input = reference::input_for<Real>(each, random);
  const reference::Values right = reference::transformed(each, {input.begin(), input.end()});
  const mpi_fft plan(MPI_COMM_WORLD, each.shape, each.kind, options);
  const tallymem::fft_part part = plan.part();
  EXPECT_LE(part.workspace_bytes, options.workspace_limit);
  std::vector from = places_of(each, 0, part.signal_first, part.signal_count);
  std::vector to =
      places_of(each, options.layout == fft_layout::natural ? 0 : 1, part.spectrum_first, part.spectrum_count);
  if (each.sign() == TALLYMEM_FFT_INVERSE) std::swap(from, to);

  constexpr std::size_t fence = 64;
  const std::size_t room = part.data_bytes / sizeof(Real);
  std::vector<Real> own(room + fence, NAN);
  std::fill_n(own.rbegin(), fence, 7);
  for (std::size_t at = 0; at < from.size(); ++at) own.at(at) = input[from[at]];
  buffer<Real> data(own.size(), stream());
  data.copy_from(own);
  const auto span = data.span().subspan(0, room);
  each.sign() == TALLYMEM_FFT_FORWARD ? plan.forward(span, data.stream()) : plan.inverse(span, data.stream());
  own = data.to_host();
  EXPECT_EQ(std::count(own.begin() + room, own.end(), 7), fence);

  std::vector<double> whole(right.size());
  for (std::size_t at = 0; at < to.size(); ++at) whole[to[at]] = own.at(at);
  MPI_Allreduce(MPI_IN_PLACE, whole.data(), static_cast<int>(whole.size()), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_LT(reference::error_of(each, whole, right), 6 * std::numeric_limits<Real>::epsilon());
}

void expect_right(const Case& each, const mpi_fft_options& options, std::mt19937& random) {
  (each.is_double() ? expect_right_in<double> : expect_right_in<float>)(each, options, random);
}

TEST(Slabs, AgreeWithFftwOverASweepOfShapesKindsLayoutsAndLimits) {
  std::mt19937 random(ranks);
  const char* rounds = std::getenv("ROUNDS");
  for (int round = rounds != nullptr ? std::stoi(rounds) : 80; round > 0; --round) {
    Case each;
    do each = reference::random_case(random, {1, 2, 3, 4, 5, 7, 12, 17, 20, 26, 33, 60}, 3000);
    while (each.shape.size() == 1 || each.batch != 1);
    const auto layout = static_cast<fft_layout>(random() % 2);
    const fft_route route = random() % 2 == 0 ? fft_route::automatic : other_route();
    const std::size_t least = least_limit(each, layout);
    const std::array limits{least, least + random() % (64 * each.array()), tallymem::unlimited};
    expect_right(each, {limits.at(round % 3), layout, route}, random);
    if (least == 0) continue;
    EXPECT_COMMON_ERROR("3: the least workspace limit",
                        mpi_fft(MPI_COMM_WORLD, each.shape, each.kind, {least - 1, layout}));
  }
}

TEST(Slabs, HoldWhenARankHasNothingAndWhenTheSidesAreLongAndUneven) {
  std::mt19937 random(1);
  for (const fft_layout layout : {fft_layout::natural, fft_layout::transposed}) {
    for (const Case& each :
         {Case{{1, 1}, fft_kind::c2c}, Case{{2, 3, 50}, fft_kind::r2c}, Case{{1009, 2}, fft_kind::z2d},
          Case{{151, 1202}, fft_kind::c2r}, Case{{3, 20000}, fft_kind::c2c}})
      expect_right(each, {2 * tallymem::MiB, layout, other_route()}, random);
  }
}

/// A plan and its data, which is all ones.
struct Job {
  explicit Job(const mpi_fft_options& options = {.workspace_limit = 16384})
      : plan(MPI_COMM_WORLD, {34, 19}, fft_kind::c2c, options), data(plan.part().data_bytes / sizeof(float), stream()) {
    data.copy_from(ones());
  }

  [[nodiscard]] std::vector<float> ones() const {
    return std::vector(data.size(), 1.0F);
  }  // NOLINT(modernize-return-braced-init-list)

  void expect_it_works() {
    data.copy_from(ones());
    plan.forward(data);
    EXPECT_NEAR(data.to_host()[0], rank == 0 ? 34 * 19 : 0, 1e-3);
  }

  mpi_fft plan;
  buffer<float> data;
};

TEST(Failure, RanksThatDisagreeAreAllToldHow) {
  if (ranks == 1) GTEST_SKIP() << "needs two ranks";
  EXPECT_COMMON_ERROR(
      "1: the ranks disagree: rank 0 was asked to plan 8 x 8, C2C, natural, within 67108864 bytes, and rank " +
          std::to_string(ranks - 1) + " to plan 8 x 9, C2C, natural, within 67108864 bytes",
      mpi_fft(MPI_COMM_WORLD, {8, is_last() ? 9 : 8}, fft_kind::c2c));
  EXPECT_COMMON_ERROR("R2C", mpi_fft(MPI_COMM_WORLD, {8, 8}, is_last() ? fft_kind::r2c : fft_kind::c2c));
  EXPECT_COMMON_ERROR("within 100 bytes", mpi_fft(MPI_COMM_WORLD, {8, 8}, fft_kind::c2c, {is_last() ? 100U : 9000U}));

  Job job;
  Job other({.layout = fft_layout::transposed});
  EXPECT_COMMON_ERROR(" to run inverse 34 x 19", is_last() ? job.plan.inverse(job.data) : job.plan.forward(job.data));
  EXPECT_COMMON_ERROR("C2C, transposed", is_last() ? other.plan.forward(other.data) : job.plan.forward(job.data));
  EXPECT_COMMON_ERROR(" to plan 34 x 19", is_last() ? static_cast<void>(Job()) : job.plan.forward(job.data));
  EXPECT_EQ(job.data.to_host(), job.ones());
  job.expect_it_works();
}

TEST(Failure, OneRanksBadArgumentIsEveryRanksErrorAndLeavesTheDataUntouched) {
  const std::string prefix = "1: " + on_last_rank();
  EXPECT_COMMON_ERROR(prefix + "each side", mpi_fft(MPI_COMM_WORLD, {8, is_last() ? 0 : 8}, fft_kind::c2c));
  EXPECT_COMMON_ERROR(prefix + "there is no GPU 99", Job({.device = tallymem::device(is_last() ? 99 : 0)}));
  EXPECT_COMMON_ERROR("must have 2 or 3 sides, and this has 1", mpi_fft(MPI_COMM_WORLD, {8}, fft_kind::c2c));
  EXPECT_COMMON_ERROR("2 is not a tallymem_fft_layout", Job({.layout = static_cast<fft_layout>(2)}));
  EXPECT_COMMON_ERROR("the communicator is MPI_COMM_NULL", mpi_fft(MPI_COMM_NULL, {8, 8}, fft_kind::c2c));

  Job job;
  const auto run_on_last = [&](tallymem::device_span<float> bad) {
    job.plan.forward(is_last() ? bad : job.data.span(), job.data.stream());
  };
  std::vector<float> host = job.ones();
  buffer<float> empty;
  EXPECT_COMMON_ERROR(prefix + "the data has 8 bytes, and needs", run_on_last(job.data.span().subspan(0, 2)));
  EXPECT_COMMON_ERROR("it is host memory", run_on_last({tallymem::device_ptr<float>(host.data()), host.size()}));
  EXPECT_COMMON_ERROR(prefix + "the data has 0 bytes", job.plan.forward(is_last() ? empty : job.data));
  buffer<std::complex<double>> doubles(job.data.size(), stream());
  EXPECT_COMMON_ERROR(prefix + "the data has reals of 8 bytes, and the plan is in single precision",
                      is_last() ? job.plan.forward(doubles) : job.plan.forward(job.data));
  std::array streams{job.data.stream(), job.data.stream()};
  if (is_last()) streams[1] = stream(std::move(streams.at(0)));
  EXPECT_COMMON_ERROR(prefix + "the stream is null", job.plan.forward(job.data.span(), streams[0]));
  EXPECT_COMMON_ERROR("is padded to", mpi_fft(MPI_COMM_WORLD, {8, 8}, fft_kind::r2c).forward(empty));
  EXPECT_EQ(job.data.to_host(), job.ones());
  job.expect_it_works();
}

TEST(Failure, SoIsItsLackOfMemory) {
  const tallymem::device gpu = tallymem::device::current();
  Job job;
  gpu.release_idle();
  if (is_last()) gpu.set_budget(gpu.usage().held);
  EXPECT_COMMON_ERROR("2: " + on_last_rank() + "cannot allocate", job.plan.forward(job.data));
  EXPECT_COMMON_ERROR("2: " + on_last_rank() + "cannot plan", mpi_fft(MPI_COMM_WORLD, {10, 10}, fft_kind::c2c));
  gpu.set_budget(tallymem::unlimited);
  EXPECT_EQ(job.data.to_host(), job.ones());
  job.expect_it_works();
}

TEST(Failure, ALaunchThatFailsAtAnyPointStopsAllRanks) {
  if (fail_launch == nullptr) GTEST_SKIP() << "needs the test driver";
  Job job({.workspace_limit = ranks == 1 ? 2048U : 8192U});
  int launches = 0;
  for (;; ++launches) {
    if (is_last()) fail_launch(launches);
    const std::string error = common_error_of([&] { job.plan.forward(job.data); });
    fail_launch(-1);
    if (error.empty()) break;
    EXPECT_PRED_FORMAT2(IsSubstring, "6: " + on_last_rank() + "cuLaunchKernel returned", error);
  }
  EXPECT_GT(launches, 8);
  job.expect_it_works();
}

// Or else its kernels could outlive the lease of their buffers.
TEST(Failure, ACallThatFailsMidwayStillWaitsForItsStream) {
  if (fail_launch == nullptr) GTEST_SKIP() << "needs the test driver, which runs nothing until it is waited for";
  Job job({.workspace_limit = ranks == 1 ? 2048U : 8192U});
  CUstream native = job.data.stream().native();
  CUcontext context = nullptr;
  bool has_run = false;
  const auto set = [](void* flag) { *static_cast<bool*>(flag) = true; };
  of_driver<CUresult(CUstream, CUcontext*)>("cuStreamGetCtx")(native, &context);
  of_driver<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent_v2")(context);
  of_driver<void(CUstream, void (*)(void*), void*)>("test_driver_queue")(native, set, &has_run);
  of_driver<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent_v2")(&context);
  if (is_last()) fail_launch(0);
  EXPECT_COMMON_ERROR("cuLaunchKernel returned", job.plan.forward(job.data));
  fail_launch(-1);
  EXPECT_TRUE(has_run);
  job.expect_it_works();
}

TEST(Failure, MemoryThatIsRefusedAtAnyPointLeavesTheDataUntouched) {
  const auto refuse = of_driver<void(int, int)>("test_driver_refuse");
  if (refuse == nullptr) GTEST_SKIP() << "needs the test driver";
  for (int granted = 0;; ++granted) {
    tallymem::device::current().release_idle();
    Job job;
    if (is_last()) refuse(granted, 1000);
    const std::string error = common_error_of([&] { job.plan.forward(job.data); });
    refuse(0, 0);
    EXPECT_TRUE(granted > 0 || ranks == 1 || !error.empty());
    if (error.empty()) break;
    EXPECT_PRED_FORMAT2(IsSubstring, "2: " + on_last_rank(), error);
    EXPECT_TRUE(job.data.to_host() == job.ones()) << granted;
  }
}

/// What MPI was given.
struct Seen {
  int exchanges;
  std::size_t most_bytes;
  unsigned memory_type;
  int code;  // to return
} seen;

int watched_all_to_all(void* group, const void* sent, const int* sent_counts, const int* sent_starts, void* received,
                       const int* received_counts, const int* received_starts) {
  ++seen.exchanges;
  seen.most_bytes = std::max<std::size_t>(seen.most_bytes, 8UL * (sent_starts[ranks - 1] + sent_counts[ranks - 1]));
  of_driver<decltype(cuPointerGetAttribute)>("cuPointerGetAttribute")(
      &seen.memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, reinterpret_cast<CUdeviceptr>(sent));
  return seen.code != 0 ? seen.code
                        : tallymem_mpi_all_to_all(group, sent, sent_counts, sent_starts, received, received_counts,
                                                  received_starts);
}

int run_watched(tallymem_fft_layout layout, bool is_cuda_aware, int code = 0) {
  tallymem_ranks watched = tallymem_mpi_ranks(MPI_COMM_WORLD);
  watched.takes_device_memory = is_cuda_aware ? 1 : 0;
  watched.all_to_all = watched_all_to_all;
  const std::int64_t shape[] = {60, 60, 60};
  const tallymem_fft_slab_options options{256 << 10, layout, TALLYMEM_FFT_AUTOMATIC, TALLYMEM_CURRENT_DEVICE};
  tallymem_fft_slab* plan = nullptr;
  EXPECT_EQ(tallymem_fft_slab_create(&plan, &watched, 3, shape, TALLYMEM_FFT_C2C, &options), 0);
  tallymem_fft_part part{};
  tallymem_fft_slab_part(plan, &part);
  buffer<char> data(part.data_bytes, stream());
  data.zero();
  seen = {.code = code};
  const int status = tallymem_fft_slab_execute(plan, data.data().get(), data.size(), -1, data.stream().native());
  tallymem_fft_slab_destroy(plan);
  return status;
}

TEST(Exchange, GoesInChunksAndOnceIfTransposed) {
  if (ranks == 1) GTEST_SKIP() << "needs two ranks";
  EXPECT_EQ(run_watched(TALLYMEM_FFT_TRANSPOSED, false), 0);
  const int once = seen.exchanges;
  EXPECT_GT(once, 8);
  EXPECT_LE(seen.most_bytes, 32U << 10);
  EXPECT_EQ(seen.memory_type, CU_MEMORYTYPE_HOST);

  EXPECT_EQ(run_watched(TALLYMEM_FFT_NATURAL, false), 0);
  EXPECT_EQ(seen.exchanges, 2 * once);

  EXPECT_EQ(run_watched(TALLYMEM_FFT_NATURAL, false, 15), TALLYMEM_MPI_ERROR);
  EXPECT_STREQ(tallymem_last_error(), "MPI's exchange returned error 15");
}

TEST(Exchange, IsDirectIfMpiIsCudaAwareAndHasNotSwitchedThatOff) {
  auto* const open_mpis_switch = static_cast<bool*>(dlsym(RTLD_DEFAULT, "opal_cuda_support"));
  if (ranks == 1 || open_mpis_switch == nullptr) GTEST_SKIP() << "needs two ranks of Open MPI";
  const bool before = *open_mpis_switch;
  for (const bool is_on : {true, false}) {
    *open_mpis_switch = is_on;
    EXPECT_EQ(run_watched(TALLYMEM_FFT_NATURAL, true, 15), TALLYMEM_MPI_ERROR);  // before MPI sees the memory
    EXPECT_EQ(seen.memory_type, is_on ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST);
  }
  *open_mpis_switch = before;
  if (std::getenv("MPI_IS_CUDA_AWARE") != nullptr) {
    EXPECT_TRUE(tallymem_mpi_is_cuda_aware() != 0 && before);
  }
}

TEST(Exchange, KeepsToItsOwnCommunicatorAndNoticesWhenThatIsFreed) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  const int side = 10 + rank % 2;
  const mpi_fft plan(half, {side, side}, fft_kind::z2z);
  buffer<double> data(plan.part().data_bytes / sizeof(double), stream());
  data.copy_from(std::vector(data.size(), 1.0));
  plan.forward(data);
  EXPECT_NEAR(data.to_host()[0], rank < 2 ? side * side : 0, 1e-9);
  MPI_Comm_free(&half);
  MPI_Comm_dup(MPI_COMM_WORLD, &half);  // likely with the same handle
  EXPECT_COMMON_ERROR("1: the plan's communicator has been freed", plan.forward(data));
  MPI_Comm_free(&half);
}

TEST(Memory, APlanMayBeDestroyedWhileItsCommunicatorIsBeingFreed) {
  const tallymem::device gpu = tallymem::device::current();
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &own);
  int key = 0;
  const auto destroy = [](MPI_Comm, int, void* plan, void*) -> int {
    delete static_cast<mpi_fft*>(plan);
    return MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, destroy, &key, nullptr);
  MPI_Comm_set_attr(own, key, new mpi_fft(own, {8, 8}, fft_kind::c2c));
  MPI_Comm_free(&own);
  MPI_Comm_free_keyval(&key);
  gpu.release_idle();
  EXPECT_EQ(gpu.usage().cached_objects, 0U);
}

TEST(Memory, PinnedMemoryCountsTowardsTheCachesBound) {
  const tallymem::device gpu = tallymem::device::current();
  gpu.release_idle();
  gpu.set_cache_limits(0, 16);
  Job({.route = fft_route::staged}).expect_it_works();
  EXPECT_EQ(gpu.usage().cached_objects, 0U);
  gpu.set_cache_limits(256 * tallymem::MiB, 16);
}

TEST(Memory, NothingIsLeftOnceThePlansAreIdleAndReleased) {
  Job({.route = other_route()}).expect_it_works();
  const tallymem::device gpu = tallymem::device::current();
  const tallymem_usage after_one = gpu.usage();
  for (int round = 0; round < 3; ++round) Job({.route = other_route()}).expect_it_works();
  EXPECT_EQ(gpu.usage().held, after_one.held);
  gpu.release_idle();
  EXPECT_EQ(gpu.usage().held + gpu.usage().pool_bytes + gpu.usage().cached_objects, 0U);
}

TEST(Memory, NorDoesTheDriverHaveAnyOfItByEitherRoute) {
  const auto blocks = of_driver<int()>("test_driver_blocks");
  const auto objects = of_driver<int()>("test_driver_objects");
  if (blocks == nullptr) GTEST_SKIP() << "needs the test driver";
  for (const fft_route route : {fft_route::staged, fft_route::direct}) {
    Job({.route = route}).expect_it_works();
    tallymem::device::current().release_idle();
    EXPECT_EQ(blocks(), 0);
    EXPECT_EQ(objects(), 0);
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
