#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "record/route/module_index.h"
#include "record/stack/frame_rule.h"
#include "trace/format.h"

namespace tallymem::record {

/// What is known about a return address.
struct Code {
  FrameRule rule;
  trace::Frame frame;
};

/// Takes no lock once the address's module is in the dictionary.
Code look_up_code(std::uintptr_t return_address);

/// Good until the next call, by any thread.
std::string_view absolute_path(const ModuleSpan& found);

/// Changes whenever an address may have come to mean other code.
extern constinit std::atomic<std::uint64_t> code_generation;

inline void forget_code() { code_generation.fetch_add(1, std::memory_order_relaxed); }

void forget_parent_modules();

}  // namespace tallymem::record
