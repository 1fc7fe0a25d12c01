// Leads the work of a backward pass back to the program. Each operation takes a number as the forward pass records it,
// so its line is kept by that number. Failing that, the call of backward() is kept for its task.
#include "record/pools/blocks.h"
#include "record/python/backend.h"
#include "record/stack/runtimes.h"

namespace tallymem::record::pools {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

// An operation is kept by `shared_ptr`, or in later releases by an intrusive pointer, and has its number after that
// pointer's words.
enum Row { take_number, evaluate, run_with_shared, run_with_intrusive };
constinit Redirection rows[] = {
    {.symbol = "_ZN2at15sequence_number17get_and_incrementEv", .is_for_own_calls = true},
    {.symbol = "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeERNS0_"
               "11InputBufferERKS2_INS0_10ReadyQueueEE",
     .is_for_own_calls = true},
    {.symbol =
         "_ZN5torch8autograd6Engine23execute_with_graph_taskERKSt10shared_ptrINS0_9GraphTaskEES2_INS0_4NodeEEONS0_"
         "11InputBufferE",
     .is_for_own_calls = true},
    {.symbol =
         "_ZN5torch8autograd6Engine23execute_with_graph_taskERKSt10shared_ptrINS0_9GraphTaskEEN3c1013intrusive_ptrINS0_"
         "4NodeENS7_6detail34intrusive_target_default_null_typeIS9_EEEEONS0_11InputBufferE",
     .is_for_own_calls = true}};

bool has_shared_operations() { return rows[run_with_shared].real != 0; }

/// Each thread numbers its own operations, so a number that two have used leads nowhere.
struct Forward {
  std::uint64_t number : 32, thread : 12, stack : 20;
};
constexpr std::size_t max_operations = 1 << 17;
std::atomic<std::atomic<Forward>*> forward;

/// Beyond this, the hook's frame may be on a stack that is gone.
constexpr std::uintptr_t max_call_depth = 256 << 10;

struct Task {
  std::atomic<const void*> task;
  std::atomic<trace::StackId> stack;
} tasks[16];
std::atomic<std::size_t> tasks_begun;

/// The return address in the frame of the hook that evaluates an operation. An exception leaves no other sign.
constinit thread_local std::uintptr_t evaluated_from;

std::uint64_t on_take_number() {
  const auto number = call_real<std::uint64_t>(rows[take_number]);
  Lane* lane = host::lane_to_acquire();
  std::atomic<Forward>* all = forward;
  if (lane == nullptr || all == nullptr) return number;
  const Busy busy(*lane);
  Forward made{number & UINT32_MAX, static_cast<std::uint64_t>(lane->thread) % 4095 + 1,
               static_cast<std::uint64_t>(lane->stacks.read_interpreted())};
  std::atomic<Forward>& slot = all[number % max_operations];
  if (const Forward was = slot.load(relaxed); was.number == made.number && was.thread != 0) made.stack = 0;
  slot.store(made, relaxed);
  return number;
}

void* on_run_task(void* result, void* engine, const void* const* task, void* root, void* inputs) {
  if (Lane* lane = host::lane_to_acquire()) {
    const Busy busy(*lane);
    Task* slot = std::ranges::find_if(tasks, [task](const Task& any) { return any.task == *task; });
    if (slot == std::end(tasks)) slot = &tasks[tasks_begun++ % std::size(tasks)];
    slot->stack = python::is_present ? lane->stacks.read_interpreted() : lane->stacks.read(TALLYMEM_FRAME);
    slot->task = *task;
  }
  return call_real<void*>(rows[has_shared_operations() ? run_with_shared : run_with_intrusive], result, engine, task,
                          root, inputs);
}

trace::StackId stack_for(const void* task, const std::uint64_t* operation) {
  if (const std::atomic<Forward>* all = forward) {
    const std::uint64_t number = operation[has_shared_operations() ? 3 : 2];
    const Forward made = all[number % max_operations].load(relaxed);
    if (made.number == number && made.stack != 0) return static_cast<trace::StackId>(made.stack);
  }
  const Task* begun = std::ranges::find_if(tasks, [task](const Task& any) { return any.task == task; });
  return begun != std::end(tasks) ? begun->stack.load() : trace::StackId{};
}

void on_evaluate(void* engine, const void* const* task, const std::uint64_t* operation, void* inputs, void* queue) {
  const BorrowedStack outer = std::exchange(borrowed_stack, {stack_for(*task, operation), word_of(TALLYMEM_FRAME)});
  const std::uintptr_t outer_caller = std::exchange(evaluated_from, TALLYMEM_FRAME->return_address);
  call_real(rows[evaluate], engine, task, operation, inputs, queue);
  borrowed_stack = outer;
  evaluated_from = outer_caller;
}

}  // namespace

bool is_in_backward() {
  const auto* hook = reinterpret_cast<const HookFrame*>(borrowed_stack.place);
  return hook > TALLYMEM_FRAME && borrowed_stack.place - word_of(TALLYMEM_FRAME) < max_call_depth &&
         hook->return_address == evaluated_from;
}

void hook_autograd(const LoadedModule& torch) {
  rows[run_with_shared].hook = rows[run_with_intrusive].hook = word_of(on_run_task);
  rows[evaluate].hook = word_of(on_evaluate);
  const bool is_known =
      torch.function(rows[run_with_shared].symbol) != 0 || torch.function(rows[run_with_intrusive].symbol) != 0;
  if (python::is_present && is_known) {
    rows[take_number].hook = word_of(on_take_number);
    forward = map_array<std::atomic<Forward>>(max_operations);
  }
  static_cast<void>(redirect_exports(torch, rows));
}

void forget_parent_graphs() {
  if (std::atomic<Forward>* all = forward) sys(SYS_madvise, all, max_operations * sizeof *all, MADV_DONTNEED);
  for (Task& begun : tasks) begun.task = nullptr;
}

}  // namespace tallymem::record::pools
