// What a scan cannot find out from the process's memory: the bounds of its mappings and of its allocations on devices,
// and which addresses may have gone where it cannot look.
#pragma once

#include <atomic>
#include <cstdint>

#include "record/scan/job.h"
#include "record/scan/ranges.h"

namespace tallymem::record::scan {

namespace mappings {

void add(const Range& range);

/// Gives the last range that it took any of, or zeros.
Range remove(std::uint64_t start, std::uint64_t bytes);

/// A fork leaves these pages out, or no longer does.
void set_hidden(std::uint64_t start, std::uint64_t bytes, bool is_hidden);

// For a snapshot, and for when the threads stand still.
const Ranges& all();
const Ranges& hidden();

}  // namespace mappings

/// Device, pinned and managed memory.
namespace devices {

void add(Range range);
void remove(std::uint64_t start);

/// Counts the launches and copies whose contents were not read. Any address may have gone to a device with one.
inline constinit std::atomic<std::uint32_t> unread_uses{};

bool have_been_used();

/// Whether any allocation is not yet known to have had its address sent.
bool has_unsent();

/// From the lowest to the highest address that an allocation has had.
Span bounds();

bool is_managed(std::uint64_t address);

enum class Route : std::uint8_t { copy, argument };
void note_sent(std::uint64_t word, Route route);
void note_unread_use();

void note_overwritten(std::uint64_t start);

/// The program keeps this allocation's address on the host, whichever kernels it has given it to.
void note_kept_on_host(std::uint64_t start);

/// Pages that the driver has pinned for the program, and that a fork would have to copy at once.
void note_registered(std::uint64_t start, std::uint64_t bytes);
void note_unregistered(std::uint64_t start);
std::uint64_t registered_bytes();

const Ranges& all();

}  // namespace devices

/// A large block is unmapped when it is freed, and its pointers go with it. So some of its words are kept.
namespace freed_tables {

struct Sample {
  std::uint64_t words[32];
  std::uint64_t word_count;
  /// What `allocated_on_host` was then.
  std::uint64_t allocated;
};

/// Call before a large block is freed.
void add(std::uintptr_t block, std::size_t bytes);

std::span<const Sample> latest();

}  // namespace freed_tables

void forget_parent_inventory();

}  // namespace tallymem::record::scan
