// The driver's functions, by their rows in the table.
#pragma once

// Declares every version under its own name, and defines no name as a macro for another.
#define __CUDA_API_VERSION_INTERNAL  // NOLINT(*-reserved-*)
#include <cuda.h>
#include <cudaTypedefs.h>

#include <array>
#include <cstdint>
#include <tuple>

#include "record/cuda/table.h"
#include "record/route/redirect.h"

namespace tallymem::record::cuda {

#define TALLYMEM_ROW(name, suffix, ...) name##suffix,
#define TALLYMEM_ROW_PT(name, suffix, version, mode, ...) name##suffix, name##suffix##mode,
enum class Function : std::uint16_t { TALLYMEM_CUDA_TABLE(TALLYMEM_ROW, TALLYMEM_ROW_PT, TALLYMEM_ROW) count };
#undef TALLYMEM_ROW
#undef TALLYMEM_ROW_PT

inline constexpr auto function_count = static_cast<std::size_t>(Function::count);

struct Row {
  const char* symbol;
  const char* name;
  int version;
  bool per_thread_stream;
};

#define TALLYMEM_ROW(name, suffix, version, ...) Row{#name #suffix, #name, version, false},
#define TALLYMEM_ROW_PT(name, suffix, version, mode, since, handler) \
  Row{#name #suffix, #name, version, false}, Row{#name #suffix #mode, #name, since, true},
#define TALLYMEM_QUERY(name, suffix, version) Row{#name #suffix, #name, version, false},
inline constexpr std::array<Row, function_count> rows{
    {TALLYMEM_CUDA_TABLE(TALLYMEM_ROW, TALLYMEM_ROW_PT, TALLYMEM_QUERY)}};
#undef TALLYMEM_ROW
#undef TALLYMEM_ROW_PT
#undef TALLYMEM_QUERY

constexpr const Row& row_of(Function function) { return rows[static_cast<std::size_t>(function)]; }

/// In the order of the rows.
extern constinit std::array<Redirection, function_count> redirections;

/// Calls the driver past any hook. A driver that is too old for the function does not support it.
template <Function F, class Pointer>
struct Direct;
template <Function F, class... Arguments>
struct Direct<F, CUresult (*)(Arguments...)> {
  CUresult operator()(Arguments... arguments) const {
    const auto real = reinterpret_cast<CUresult (*)(Arguments...)>(redirections[static_cast<std::size_t>(F)].real);
    return real != nullptr ? real(arguments...) : CUDA_ERROR_NOT_SUPPORTED;
  }
};

namespace driver {
#define TALLYMEM_QUERY(name, suffix, version) \
  inline constexpr Direct<Function::name##suffix, PFN_##name##_v##version> name##suffix;
#define TALLYMEM_ROW(name, suffix, version, handler) \
  inline constexpr Direct<Function::name##suffix, PFN_##name##_v##version> name##suffix;
#define TALLYMEM_ROW_PT(...)
TALLYMEM_CUDA_TABLE(TALLYMEM_ROW, TALLYMEM_ROW_PT, TALLYMEM_QUERY)
#undef TALLYMEM_ROW
#undef TALLYMEM_ROW_PT
#undef TALLYMEM_QUERY
}  // namespace driver

/// While any thread captures a graph, many queries fail and spoil the capture unless they are made in this mode.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver::cuThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { driver::cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// Handles and addresses alike, as a trace stores them.
template <class Handle>
std::uint64_t key_of(Handle handle) {
  return (std::uint64_t)handle;
}

template <class... Arguments>
auto last_of(Arguments... arguments) {
  return std::get<sizeof...(arguments) - 1>(std::tuple(arguments...));
}

}  // namespace tallymem::record::cuda
