// libtallymem on the working test driver.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <tallymem/cublas.hpp>
#include <tallymem/tallymem.hpp>

#include "working/control.h"

extern "C" int test_cufft_plans_made();

using tallymem::buffer;
using tallymem::device;
using tallymem::fft;
using tallymem::fft_kind;
using tallymem::stream;

/// Each test starts with no budget and an empty cache, and must leave the driver as it found it.
class Library : public testing::Test {
 protected:
  static constexpr device first{0}, second{1};

  void SetUp() override;
  void TearDown() override;

  /// As cudaSetDevice does.
  static CUcontext select(device gpu);
  /// As cudaDeviceReset does: the ended context stays current.
  static void reset(device gpu);

  /// What the driver shows beside the context.
  static std::int64_t taken(device gpu) { return test_driver_figure(gpu.ordinal()) - test_driver::context_bytes; }

  /// The text of the error, which must have this status.
  static std::string error_of(tallymem_status status, const std::function<void()>& action);
};

/// An error with this status, whose text has these words.
#define EXPECT_ERROR(status, words, ...) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, words, error_of(status, [&] { static_cast<void>(__VA_ARGS__); }))

/// A plan that takes two lanes, a work area, cuFFT and the library's own kernels, and an array for it.
inline fft panelled_plan(device where = device(0), std::int64_t rows = 34) {
  return fft({rows, 36}, fft_kind::c2c, {.workspace_limit = 8192, .device = where});
}
inline buffer<float> array_for(const fft& plan, const stream& on) { return {plan.data_bytes() / sizeof(float), on}; }
