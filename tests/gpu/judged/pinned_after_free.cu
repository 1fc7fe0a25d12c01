// A result is read from its pinned buffer after clean-up. The program has a crash handler of its own, which prints and
// exits, so the process never dies of the signal.
// needs: gpu
// ends: 3
// expect: bad-access space=pinned site=RESULT mentions=free
#include <cuda_runtime.h>
#include <err.h>
#include <unistd.h>

#include <csignal>
#include <string_view>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

void on_crash(int /*signal*/) {
  constexpr std::string_view message = "fatal: segmentation fault\n";
  _exit(write(STDERR_FILENO, message.data(), message.size()) > 0 ? 3 : 4);
}

int main() {
  struct sigaction action{};
  action.sa_handler = on_crash;
  must(sigaction(SIGSEGV, &action, nullptr));

  constexpr size_t bytes = 64 << 20;
  int *counts, *result;
  must(cudaMalloc(&counts, bytes));
  must(cudaMallocHost(&result, bytes));  // site RESULT
  must(cudaMemset(counts, 0, bytes));
  must(cudaMemcpy(result, counts, bytes, cudaMemcpyDeviceToHost));
  must(cudaFree(counts));
  must(cudaFreeHost(result));
  const volatile int* middle = result + bytes / sizeof *result / 2;
  return *middle;
}
