// Five waves of six workers. Each has its own stream, event, graph and buffer, and destroys them before it ends.
// needs: gpu
#include <cuda_runtime.h>
#include <device_launch_parameters.h>
#include <err.h>
#include <unistd.h>

#include <array>
#include <thread>

void must(int status, int line = __builtin_LINE()) {
  if (status != 0) errx(1, "line %d: status %d", line, status);
}

__global__ void smooth(float* tile) { tile[threadIdx.x] *= 0.5F; }

void work() {
  cudaStream_t stream;
  must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  cudaEvent_t done;
  must(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
  float* tile;
  must(cudaMallocAsync(&tile, 4 << 20, stream));

  cudaGraph_t graph;
  must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  for (int pass = 0; pass < 8; ++pass) smooth<<<1, 256, 0, stream>>>(tile);
  must(cudaStreamEndCapture(stream, &graph));
  cudaGraphExec_t executable;
  must(cudaGraphInstantiate(&executable, graph));
  must(cudaGraphDestroy(graph));

  for (int frame = 0; frame < 50; ++frame) {
    must(cudaGraphLaunch(executable, stream));
    must(cudaEventRecord(done, stream));
    must(cudaEventSynchronize(done));
    usleep(2000);
  }
  must(cudaFreeAsync(tile, stream));
  must(cudaStreamSynchronize(stream));
  must(cudaGraphExecDestroy(executable));
  must(cudaEventDestroy(done));
  must(cudaStreamDestroy(stream));
}

int main() {
  cudaFuncAttributes attributes;
  must(cudaFuncGetAttributes(&attributes, reinterpret_cast<void*>(smooth)));  // loads it before any capture
  for (int wave = 0; wave < 5; ++wave) {
    std::array<std::thread, 6> workers;
    for (std::thread& worker : workers) worker = std::thread(work);
    for (std::thread& worker : workers) worker.join();
  }
}
