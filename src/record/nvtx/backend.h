// Counts the NVTX ranges that the program begins, by which it names its own steps.
#pragma once

#include <atomic>

#include "record/core/writer.h"

namespace tallymem::record::nvtx {

extern constinit std::atomic<bool> any_begun;

void write_changed_counts(Writer& writer);

/// Call before an acquisition is written. Ranges cost the trace nothing in between, however many there are.
inline void write_counts(Writer& writer) {
  if (any_begun.load(std::memory_order_relaxed)) [[unlikely]] {
    write_changed_counts(writer);
  }
}

void begin_range(const char* name);

/// What NVTX asks of a tool, given its own function that hands out tables. Returns whether the tool is attached.
int attach(const void* (*table_of)(unsigned));

void forget_parent();

}  // namespace tallymem::record::nvtx
