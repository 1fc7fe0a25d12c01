// Each job runs on a thread of its own, which is neither joined nor detached, so its stack stays.
// expect: rising space=host bytes>=8MiB site=A mentions=join
#include <pthread.h>

#include <cmath>
#include <semaphore>

std::binary_semaphore done(0);
volatile double energy;

void* render(void* /*nothing*/) {
  volatile float wave[1 << 16];
  for (int pass = 0; pass < 6; ++pass) {
    for (int at = 0; at < 1 << 16; ++at) wave[at] = std::sin(static_cast<float>(at + pass));
  }
  energy = wave[1];
  done.release();
  return nullptr;
}

int main() {
  for (int job = 0; job < 600; ++job) {
    pthread_t thread;
    if (pthread_create(&thread, nullptr, render, nullptr) != 0) return 1;  // site A
    done.acquire();
  }
}
