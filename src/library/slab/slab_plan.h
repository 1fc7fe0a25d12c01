// A transform over several ranks: each transforms its own rows, they exchange, and each transforms its own columns.
#pragma once

#include <map>

#include "library/fft/plan.h"
#include "library/slab/exchange.h"

namespace tallymem::library {

/// All ranks make it and execute it together, and throw together. It is for one thread at a time.
class SlabPlan {
 public:
  /// What the ranks have agreed on, and this one's own choices.
  struct Request {
    /// Checks a caller's.
    static Request from(int dimensions, const std::int64_t* shape, tallymem_fft_kind kind,
                        const tallymem_fft_slab_options* options);
    /// Of what they must agree on.
    [[nodiscard]] std::string name() const;

    Transform whole;
    tallymem_fft_slab_options options;
  };

  SlabPlan(Team team, const Request& request);

  void execute(void* data, std::size_t bytes, int sign, CUstream stream);
  void decline(int status, const char* reason) const;

  [[nodiscard]] tallymem_fft_part part() const;

 private:
  /// Returns the least limit that would do, if that is above the one given, and else 0.
  std::size_t lease_parts();
  void check_arguments(void* data, std::size_t bytes, int sign, CUstream stream) const;
  void transform(const Exchange& exchange, int sign, std::byte* work_area) const;

  /// A rank that is alone has the whole array as its one row.
  [[nodiscard]] bool is_alone() const { return team_.count() == 1; }
  [[nodiscard]] bool is_natural() const { return request_.options.layout == TALLYMEM_FFT_NATURAL; }

  const Team team_;
  const Request request_;
  Device* device_ = nullptr;
  const Context* context_ = nullptr;
  std::unique_ptr<Layout> layout_;
  std::unique_ptr<Kernels> kernels_;
  bool is_staged_ = true;
  std::map<std::int64_t, Cache::Lease> for_rows_;  // by their number
  std::map<int, Cache::Lease> for_columns_;        // by the sign
  std::size_t work_bytes_ = 0;
};

}  // namespace tallymem::library
