// Programs for a real OpenCL runtime: the first GPU if there is one, and otherwise the first device.
#include <CL/cl.h>
#include <unistd.h>

#include <vector>

#include "program.h"

namespace {

struct Session {
  cl_device_id device = nullptr;
  cl_context context;
  cl_command_queue queue;

  Session() {
    cl_platform_id platforms[8];
    cl_uint count = 0;
    EXPECT(clGetPlatformIDs(8, platforms, &count) == CL_SUCCESS);
    for (const cl_device_type type : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
      for (cl_uint index = 0; index < count && device == nullptr; ++index)
        clGetDeviceIDs(platforms[index], type, 1, &device, nullptr);
    }
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
    EXPECT(queue != nullptr);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    clFinish(queue);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
  }

  [[nodiscard]] cl_mem buffer(std::size_t bytes) const {
    return clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, nullptr);
  }

  void fill(cl_mem memory, std::size_t bytes, cl_event gate = nullptr) const {
    const int one = 1;
    EXPECT(clEnqueueFillBuffer(queue, memory, &one, sizeof one, 0, bytes, gate != nullptr ? 1 : 0,
                               gate != nullptr ? &gate : nullptr, nullptr) == CL_SUCCESS);
  }
};

void each_kind() {
  const Session session;
  cl_mem whole = session.buffer(64 * MiB);
  session.fill(whole, 64 * MiB);
  const cl_buffer_region region{0, 8 * MiB};
  cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr);
  const cl_image_format format{CL_RGBA, CL_FLOAT};
  const cl_image_desc shape{.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 1024, .image_height = 512};
  cl_mem image = clCreateImage(session.context, CL_MEM_READ_WRITE, &format, &shape, nullptr, nullptr);
  void* shared = clSVMAlloc(session.context, CL_MEM_READ_WRITE, 4 * MiB, 0);
  EXPECT(part != nullptr && image != nullptr && shared != nullptr);
  clFinish(session.queue);
  usleep(700'000);
  clSVMFree(session.context, shared);
  clRetainMemObject(image);
  for (cl_mem memory : {whole, image, part, image}) EXPECT(clReleaseMemObject(memory) == CL_SUCCESS);
  usleep(100'000);
}

void one_at_a_time(bool waits) {
  const Session session;
  cl_event gate = waits ? nullptr : clCreateUserEvent(session.context, nullptr);
  for (int step = 0; step < 40; ++step) {
    cl_mem product = session.buffer(4 * MiB);  // product
    session.fill(product, 4 * MiB, gate);
    clReleaseMemObject(product);
    if (waits) clFinish(session.queue);
    usleep(5000);
  }
  if (waits) return;
  clSetUserEventStatus(gate, CL_COMPLETE);
  clReleaseEvent(gate);
}

void never_unmapped() {
  const Session session;
  for (int step = 0; step < 40; ++step) {
    cl_mem result = session.buffer(2 * MiB);
    session.fill(result, 2 * MiB);
    EXPECT(clEnqueueMapBuffer(session.queue, result, CL_TRUE, CL_MAP_READ, 0, MiB, 0, nullptr, nullptr, nullptr) !=
           nullptr);
    clReleaseMemObject(result);
    clFinish(session.queue);
  }
}

/// Some are made in a loop and left to the end, and the last is released.
void keeps_the_last(bool releases_all) {
  const Session session;
  std::vector<cl_mem> all;
  all.reserve(3);
  for (int index = 0; index < 3; ++index) all.push_back(session.buffer(4 * MiB));
  for (; all.size() > (releases_all ? 0 : 2); all.pop_back()) clReleaseMemObject(all.back());
}

void too_large() {
  const Session session;
  cl_int error = CL_SUCCESS;
  // One runtime refuses it at once, and another when it is first used.
  if (cl_mem vast = clCreateBuffer(session.context, CL_MEM_READ_WRITE, std::size_t{1} << 40, nullptr, &error))
    error = clEnqueueFillBuffer(session.queue, vast, &error, sizeof error, 0, MiB, 0, nullptr, nullptr);
  EXPECT(error != CL_SUCCESS);
  std::exit(1);
}

void free_is_refused() {
  const Session session;
  void* shared = clSVMAlloc(session.context, CL_MEM_READ_WRITE, 4 * MiB, 0);
  EXPECT(clEnqueueSVMFree(session.queue, 1, &shared, nullptr, nullptr, 1, nullptr, nullptr) ==
         CL_INVALID_EVENT_WAIT_LIST);
}

}  // namespace

int main(int count, char** words) {
  return run_named({{"each_kind", each_kind},
                    {"waits", [] { one_at_a_time(true); }},
                    {"never_waits", [] { one_at_a_time(false); }},
                    {"never_unmapped", never_unmapped},
                    {"releases_all", [] { keeps_the_last(true); }},
                    {"releases_the_last", [] { keeps_the_last(false); }},
                    {"free_is_refused", free_is_refused},
                    {"too_large", too_large}},
                   count, words);
}
