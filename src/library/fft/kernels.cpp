#include "library/fft/kernels.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>

#include "library/failure.h"

#define TALLYMEM_CARRY(name)                     \
  asm(".pushsection .rodata\n"                   \
      "tallymem_" #name "_ptx: .incbin \"" #name \
      ".ptx\"\n"                                 \
      ".byte 0\n"                                \
      ".popsection");                            \
  extern "C" [[gnu::visibility("hidden")]] const char tallymem_##name##_ptx[]
TALLYMEM_CARRY(moves);
TALLYMEM_CARRY(sweep_float);
TALLYMEM_CARRY(sweep_double);

namespace tallymem::library {
namespace {

CUmodule module_in(const Context& context, const char* ptx) {
  static std::mutex mutex;
  static auto& modules = *new std::map<std::pair<const Context*, const char*>, CUmodule>;
  const std::lock_guard lock(mutex);
  CUmodule& known = modules[{&context, ptx}];
  if (known != nullptr) return known;
  CUmodule loaded = nullptr;
  TALLYMEM_CALL(cuModuleLoadData, &loaded, ptx);
  return known = loaded;
}

CUfunction kernel_in(CUmodule module, std::string_view name, bool is_double) {
  CUfunction kernel = nullptr;
  const std::string symbol = text("tallymem_", name, is_double ? "_double" : "_float");
  TALLYMEM_CALL(cuModuleGetFunction, &kernel, module, symbol.c_str());
  return kernel;
}

void launch(CUfunction kernel, std::int64_t blocks, void* argument, CUstream stream, unsigned threads = plain_threads,
            std::size_t shared_bytes = 0) {
  TALLYMEM_CALL(cuLaunchKernel, kernel, blocks, 1, 1, threads, 1, 1, shared_bytes, stream, &argument, nullptr);
}

/// With a thread for each item.
void launch_for(std::int64_t items, CUfunction kernel, void* argument, CUstream stream) {
  if (items > 0) launch(kernel, (items - 1) / plain_threads + 1, argument, stream);
}

unsigned bits_to_hold(std::int64_t count) { return std::bit_width(static_cast<std::uint64_t>(count - 1)); }

std::int64_t tiles_for(std::int64_t count, unsigned bits) { return ((count - 1) >> bits) + 1; }

/// A tile is square, unless few or short lines would leave most of it empty.
void launch_tiles(CUfunction kernel, Move move, CUstream stream) {
  constexpr unsigned square = Move::tile_bits / 2;
  const unsigned height_bits = std::min(square, bits_to_hold(move.lines.length));
  move.width_bits = std::min({Move::tile_bits - height_bits, bits_to_hold(move.count), bits_to_hold(Move::threads)});
  move.tiles_across = tiles_for(move.count, move.width_bits);
  launch(kernel, move.tiles_across * tiles_for(move.lines.length, Move::tile_bits - move.width_bits), &move, stream);
}

}  // namespace

Kernels::Kernels(const Context& context, bool is_double) {
  const auto find = [&, module = module_in(context, tallymem_moves_ptx)](std::string_view name) {
    return kernel_in(module, name, is_double);
  };
  gather_ = find("gather");
  scatter_ = find("scatter");
  gather_step_ = find("gather_step");
  scatter_step_ = find("scatter_step");
  fold_ = find("fold");
  parcel_ = find("parcel");
}

void Kernels::gather(const Move& move, CUstream stream) const {
  launch_tiles(move.lines.step == Step::none ? gather_ : gather_step_, move, stream);
}

void Kernels::scatter(const Move& move, CUstream stream) const {
  launch_tiles(move.lines.step == Step::none ? scatter_ : scatter_step_, move, stream);
}

void Kernels::fold(Fold fold, CUstream stream) const { launch_for(fold.half / 2 + 1, fold_, &fold, stream); }

void Kernels::copy(Parcel parcel, CUstream stream) const { launch_for(parcel.elements(), parcel_, &parcel, stream); }

SweepKernels::SweepKernels(const Context& context, bool is_double)
    : element_bytes_(is_double ? sizeof(Complex<double>) : sizeof(Complex<float>)) {
  CUmodule module = module_in(context, is_double ? tallymem_sweep_double_ptx : tallymem_sweep_float_ptx);
  fill_ = kernel_in(module, "twiddles", is_double);
  sweep_ = kernel_in(module, "sweep", is_double);
  TALLYMEM_CALL(cuFuncSetAttribute, sweep_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                static_cast<int>(most_shared_bytes(context)));
}

std::size_t SweepKernels::most_shared_bytes(const Context& context) {
  constexpr int tiles_at_once = 3;
  return context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) / tiles_at_once;
}

void SweepKernels::fill(Twiddles twiddles, CUstream stream) const {
  launch_for(twiddles.entries(), fill_, &twiddles, stream);
}

void SweepKernels::sweep(Sweep sweep, CUstream stream) const {
  constexpr unsigned warp_bits = 5;
  const auto wanted = tiles_for(sweep.stages[0].butterflies << sweep.width_bits, warp_bits) << warp_bits;
  launch(sweep_, tiles_for(sweep.lines, sweep.width_bits), &sweep, stream,
         std::min<unsigned>(wanted, Sweep::most_threads), sweep.shared_elements() * element_bytes_);
}

}  // namespace tallymem::library
