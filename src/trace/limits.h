// What a reader takes, as docs/untrusted.md lists it. Each is far beyond what a real program comes to.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tallymem::trace::limits {

inline constexpr std::uint64_t runs = 100'000;
inline constexpr std::uint64_t images = 1'000'000;

inline constexpr std::uint64_t run_file_bytes = 16 << 20;
inline constexpr std::uint64_t symbols_bytes = 512 << 20;
inline constexpr std::size_t json_depth = 32;
inline constexpr std::size_t json_values = 16'000'000;

// These are for each image.
inline constexpr std::uint64_t dictionary_bytes = std::uint64_t{4} << 30;
inline constexpr std::uint32_t lanes = 1 << 16;
/// Of its dictionary, and of its events. A sparse file has any amount of these two at no cost to its sender.
inline constexpr std::uint64_t damaged_bytes = 64 << 20;
inline constexpr std::uint64_t blank_bytes = 256 << 20;
/// Of all its stacks, once they have names.
inline constexpr std::uint64_t named_stack_bytes = std::uint64_t{4} << 30;

// A stack or a name is cut to these, and not refused.
inline constexpr std::size_t stack_frames = 2048;
inline constexpr std::size_t name_bytes = 8192;

}  // namespace tallymem::trace::limits
