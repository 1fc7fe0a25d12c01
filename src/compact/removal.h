#pragma once

#include <filesystem>

#include "trace/folder.h"

namespace tallymem::compact {

/// Up to this, an image's events are too few for a checkpoint to be much smaller.
inline constexpr std::uint64_t few_events = 64 << 10;

/// Whether nothing more can be written to it.
bool has_ended(const trace::Run& run, const trace::Image& image);

/// What a file, or a folder with its files, has taken of the allowance.
std::uint64_t bytes_taken(const std::filesystem::path& entry);

/// Gives the bytes that the allowance has got back.
std::uint64_t remove_entry(const std::filesystem::path& entry, trace::Allowance& allowance);

/// Where processes that have ended are very many, or take much even without their events, removes those that tell the
/// least, from the folder and from `run`. Gives the bytes freed.
std::uint64_t remove_ended(trace::Run& run, trace::Allowance& allowance);

}  // namespace tallymem::compact
