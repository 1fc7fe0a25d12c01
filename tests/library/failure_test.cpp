// Each allocation of a story fails in its turn.
#include <climits>
#include <cstdlib>
#include <new>

#include "fixture.h"

namespace {

thread_local int until_host_failure = -1;

}  // namespace

void* operator new(std::size_t bytes) {
  const bool fails = until_host_failure == 0;
  if (until_host_failure >= 0) --until_host_failure;
  if (fails) throw std::bad_alloc();
  return std::malloc(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace {

class Failure : public Library {
 protected:
  /// Returns whether it came to its end. If not, the transform has either been made or left the data as it was.
  static bool story() {
    std::vector<buffer<float>> parts;
    bool is_filled = false;
    bool is_transformed = false;
    bool has_ended = false;
    try {
      second.set_budget(100 * MiB);
      const std::vector<float> ones(std::size_t{34} * 36 * 2, 1);
      parts = tallymem::per_device<float>({ones.size(), 10});
      parts[0].copy_from(ones);
      is_filled = true;
      panelled_plan().forward(parts[0]);
      is_transformed = true;
      parts[0].move_to(stream(first));
      tallymem::cublas(second).run(parts[1].stream(), cublasWork);
      has_ended = true;
    } catch (const tallymem::error& error) {
      EXPECT_EQ(error.status(), TALLYMEM_OUT_OF_MEMORY) << error.what();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the story's own
    }
    had_host_failure = std::exchange(until_host_failure, -1) < 0;
    had_refusal = test_driver_refused() != 0;
    if (is_filled) {
      EXPECT_EQ(parts[0].to_host()[0], is_transformed ? 34 * 36 : 1);
    }
    return has_ended;
  }

  /// Nothing may be left, and the next story starts from nothing, with no pool and no kernels.
  void start_again() {
    TearDown();
    reset(first);
    SetUp();
  }

  static inline bool had_host_failure;
  static inline bool had_refusal;
};

TEST_F(Failure, ARefusalThatPassesIsNotNoticed) {
  int step = 0;
  do {
    start_again();
    test_driver_refuse(step++, 1);
    EXPECT_TRUE(story()) << step;
  } while (had_refusal);
  EXPECT_GT(step, 15);
}

TEST_F(Failure, ARefusalThatLastsIsAnErrorAndAllWorksOnceItEnds) {
  for (int step = 0;; ++step) {
    start_again();
    test_driver_refuse(step, INT_MAX);
    const bool has_ended = story();
    ASSERT_EQ(has_ended, !had_refusal) << step;
    if (has_ended) break;
    EXPECT_TRUE(story()) << step;
  }
}

TEST_F(Failure, SoIsALackOfHostMemory) {
  int step = 0;
  for (;; ++step) {
    start_again();
    until_host_failure = step;
    const bool has_ended = story();
    ASSERT_EQ(has_ended, !had_host_failure) << step;
    if (has_ended) break;
    EXPECT_TRUE(story()) << step;
  }
  EXPECT_GT(step, 30);
}

}  // namespace
