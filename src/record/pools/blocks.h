// What the frameworks' hooks share.
#pragma once

#include <utility>

#include "record/host/call.h"

namespace tallymem::record::pools {

struct Framework {
  const char* block;  // what one is called
  host::CallName name;
};

/// After the block has been handed out.
void acquire(Framework& framework, std::uintptr_t key, std::uintptr_t address, std::size_t bytes,
             const HookFrame* frame);

/// Before it can be handed out again.
void release(std::uintptr_t key);

void hook_torch_allocator(const LoadedModule& c10);
void hook_torch_pinned(const LoadedModule& torch);
void hook_autograd(const LoadedModule& torch);
void hook_cupy(const LoadedModule& module, bool is_pinned);

/// Whether this thread is working on a backward pass.
bool is_in_backward();

void forget_parent_graphs();

template <class Function>
std::uintptr_t word_of(Function* function) {
  return reinterpret_cast<std::uintptr_t>(function);
}

template <class Result = void, class... Arguments>
Result call_real(const Redirection& function, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(function.real)(arguments...);
}

}  // namespace tallymem::record::pools
