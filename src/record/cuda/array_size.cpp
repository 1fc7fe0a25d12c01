#include "record/cuda/array_size.h"

#include <algorithm>

namespace tallymem::record::cuda {
namespace {

struct Formats {
  CUarray_format first;
  CUarray_format last;
  unsigned bits;
  bool per_channel;
};

// The others have one byte a channel.
constexpr Formats formats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_UNSIGNED_INT16, 16, true},
    {CU_AD_FORMAT_SIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16, 16, true},
    {CU_AD_FORMAT_HALF, CU_AD_FORMAT_HALF, 16, true},
    {CU_AD_FORMAT_UNORM_INT16X1, CU_AD_FORMAT_UNORM_INT16X4, 16, true},
    {CU_AD_FORMAT_SNORM_INT16X1, CU_AD_FORMAT_SNORM_INT16X4, 16, true},
    {CU_AD_FORMAT_Y416, CU_AD_FORMAT_Y416, 16, true},
    {CU_AD_FORMAT_Y444_PLANAR10, CU_AD_FORMAT_Y444_PLANAR10, 16, true},
    {CU_AD_FORMAT_YUV444_16bit_SemiPlanar, CU_AD_FORMAT_YUV444_16bit_SemiPlanar, 16, true},
    {CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_UNSIGNED_INT32, 32, true},
    {CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, 32, true},
    {CU_AD_FORMAT_FLOAT, CU_AD_FORMAT_FLOAT, 32, true},
    {CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC1_UNORM_SRGB, 4, false},
    {CU_AD_FORMAT_BC2_UNORM, CU_AD_FORMAT_BC3_UNORM_SRGB, 8, false},
    {CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM, 4, false},
    {CU_AD_FORMAT_BC5_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB, 8, false},
    {CU_AD_FORMAT_NV12, CU_AD_FORMAT_NV12, 12, false},
    {CU_AD_FORMAT_NV16, CU_AD_FORMAT_NV16, 16, false},
    {CU_AD_FORMAT_P010, CU_AD_FORMAT_P016, 24, false},
    {CU_AD_FORMAT_P210, CU_AD_FORMAT_P216, 32, false},
    {CU_AD_FORMAT_Y210, CU_AD_FORMAT_Y216, 32, false},
};

std::uint64_t element_bits(CUarray_format format, unsigned channels) {
  for (const Formats& row : formats) {
    if (format >= row.first && format <= row.last) return row.per_channel ? row.bits * channels : row.bits;
  }
  return 8UL * channels;
}

}  // namespace

std::uint64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) {
  // These have no memory of their own: the program maps it in.
  if ((shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return 0;
  const bool depth_counts_layers = (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  std::uint64_t elements = 0;
  for (unsigned level = 0; level < std::clamp(levels, 1U, 64U); ++level) {
    const auto side = [](std::size_t full, unsigned halvings) { return std::max<std::size_t>(full >> halvings, 1); };
    const std::uint64_t face = side(shape.Width, level) * side(shape.Height, level);
    elements += face * side(shape.Depth, depth_counts_layers ? 0 : level);
    if (face == 1 && (depth_counts_layers || side(shape.Depth, level) == 1)) break;  // the driver makes no more
  }
  return elements * element_bits(shape.Format, shape.NumChannels) / 8;
}

}  // namespace tallymem::record::cuda
