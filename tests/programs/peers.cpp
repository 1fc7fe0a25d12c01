// Programs that are run side by side, as ranks or as neighbours on one GPU. Most print their buffer's address.
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

namespace {

long mebibytes = 4;

CUdeviceptr make_buffer() {
  CUdeviceptr buffer = 0;
  use_device();
  OK(cuMemAlloc_v2(&buffer, mebibytes * MiB));  // MADE
  return buffer;
}

void holds() { std::printf("%#llx\n", make_buffer()); }

void frees() {
  const CUdeviceptr buffer = make_buffer();
  OK(cuMemFree_v2(buffer));  // FREED
  std::printf("%#llx\n", buffer);
}

void holds_until_told() {
  make_buffer();
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
}

void leaks() {
  use_device();
  for (int step = 0; step < 40; ++step) {
    CUdeviceptr buffer = 0;
    if (mebibytes != 0) OK(cuMemAlloc_v2(&buffer, mebibytes * MiB));  // LEAKED
    OK(launch());
  }
}

/// Two children open the buffer. Each prints the address at which it sees it, after the parent's own.
void shares() {
  int channel[2];
  CUipcMemHandle handle;
  EXPECT(pipe(channel) == 0);
  for (int child = 0; child < 2; ++child) {
    if (fork() != 0) continue;
    CUdeviceptr opened = 0;
    close(channel[1]);
    EXPECT(read(channel[0], &handle, sizeof handle) == sizeof handle);
    use_device();
    OK(cuIpcOpenMemHandle_v2(&opened, handle, 0));
    std::printf("%#llx\n", opened);
    return;
  }
  const CUdeviceptr buffer = make_buffer();
  OK(cuIpcGetMemHandle(&handle, buffer));
  std::printf("%#llx\n", buffer);
  std::fflush(stdout);
  for (int child = 0; child < 2; ++child) EXPECT(write(channel[1], &handle, sizeof handle) == sizeof handle);
  for (int status = 0; wait(&status) > 0;) EXPECT(status == 0);
}

}  // namespace

int main(int count, char** words) {
  if (count > 2) mebibytes = std::strtol(words[2], nullptr, 10);
  return run_named({{"holds", holds},
                    {"frees", frees},
                    {"holds_until_told", holds_until_told},
                    {"leaks", leaks},
                    {"shares", shares}},
                   count, words);
}
