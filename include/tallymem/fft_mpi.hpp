#pragma once

#include <tallymem/fft_mpi.h>

#include <tallymem/fft.hpp>

namespace tallymem {

enum class fft_layout { natural = TALLYMEM_FFT_NATURAL, transposed = TALLYMEM_FFT_TRANSPOSED };
enum class fft_route { automatic = TALLYMEM_FFT_AUTOMATIC, staged = TALLYMEM_FFT_STAGED, direct = TALLYMEM_FFT_DIRECT };
using fft_part = tallymem_fft_part;

struct mpi_fft_options {
  std::size_t workspace_limit = 64 * MiB;
  fft_layout layout = fft_layout::natural;
  fft_route route = fft_route::automatic;
  tallymem::device device{TALLYMEM_CURRENT_DEVICE};
};

namespace detail {

/// Of a real number, or one of CUDA's pairs. It is 0 for any other type, such as plain bytes.
template <class T, class = void>
inline constexpr std::size_t member_bytes = std::is_floating_point_v<T> ? sizeof(T) : 0;
template <class T>
inline constexpr std::size_t member_bytes<T, std::void_t<decltype(T::x), decltype(T::y)>> =
    member_bytes<decltype(T::x)>;

/// The same, or of a complex number's parts.
template <class T, class = void>
inline constexpr std::size_t real_bytes = member_bytes<T>;
template <class T>
inline constexpr std::size_t real_bytes<T, std::void_t<decltype(T().real())>> = real_bytes<decltype(T().real())>;

}  // namespace detail

/// A transform in place over a communicator's ranks, laid out as <tallymem/fft_slab.h> says. They all make it and run
/// it together, and if one throws, all do. Each may destroy it alone. The communicator must last while it is run.
class mpi_fft {
 public:
  mpi_fft(MPI_Comm communicator, const fft_shape& shape, fft_kind kind, const mpi_fft_options& options = {})
      : real_bytes_(kind >= fft_kind::z2z ? sizeof(double) : sizeof(float)) {
    const tallymem_fft_slab_options in_c{options.workspace_limit, static_cast<tallymem_fft_layout>(options.layout),
                                         static_cast<tallymem_fft_route>(options.route), options.device.ordinal()};
    tallymem_fft_slab* made = nullptr;
    detail::check(tallymem_fft_mpi_create(&made, communicator, shape.rank, shape.sides,
                                          static_cast<tallymem_fft_kind>(kind), &in_c));
    plan_.reset(made);
  }

  [[nodiscard]] fft_part part() const {
    fft_part own{};
    detail::check(tallymem_fft_slab_part(plan_.get(), &own));
    return own;
  }

  /// The data must have at least `part().data_bytes`. They return when the transform is complete.
  template <class T>
  void forward(device_span<T> data, const stream& on) const {
    execute(TALLYMEM_FFT_FORWARD, [&] { return operands_of(data, on); });
  }
  template <class T>
  void inverse(device_span<T> data, const stream& on) const {
    execute(TALLYMEM_FFT_INVERSE, [&] { return operands_of(data, on); });
  }

  /// On the buffer's own stream.
  template <class T>
  void forward(buffer<T>& data) const {
    execute(TALLYMEM_FFT_FORWARD, [&] { return operands_of(data); });
  }
  template <class T>
  void inverse(buffer<T>& data) const {
    execute(TALLYMEM_FFT_INVERSE, [&] { return operands_of(data); });
  }

 private:
  struct operands {
    void* data;
    std::size_t bytes;
    CUstream_st* stream;
  };

  template <class T>
  [[nodiscard]] operands operands_of(device_span<T> data, const stream& on) const {
    if (const std::size_t given = detail::real_bytes<T>; given != 0 && given != real_bytes_) {
      throw error(TALLYMEM_INVALID_ARGUMENT, "the data has reals of " + std::to_string(given) +
                                                 " bytes, and the plan is in " +
                                                 (real_bytes_ == sizeof(float) ? "single" : "double") + " precision");
    }
    return {data.data().get(), data.size_bytes(), on.native()};
  }
  template <class T>
  [[nodiscard]] operands operands_of(buffer<T>& data) const {
    return data.empty() ? operands{} : operands_of(data.span(), data.stream());
  }

  /// To throw on this rank alone would leave the others waiting.
  template <class Find>
  void execute(int sign, const Find& find) const {
    operands found{};
    try {
      found = find();
    } catch (const error& own) {
      return detail::check(tallymem_fft_slab_decline(plan_.get(), own.status(), own.what()));
    }
    detail::check(tallymem_fft_slab_execute(plan_.get(), found.data, found.bytes, sign, found.stream));
  }

  std::size_t real_bytes_;
  detail::owner<tallymem_fft_slab, tallymem_fft_slab_destroy> plan_;
};

}  // namespace tallymem
