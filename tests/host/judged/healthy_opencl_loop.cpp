// Each step makes a buffer, a view of it and an event, waits, and releases them, the buffer before its view. The
// context, the queue and the state are left to the end of the process.
// needs: opencl
// link: -lOpenCL
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <err.h>
#include <unistd.h>

void must(cl_int status, int line = __builtin_LINE()) {
  if (status != CL_SUCCESS) errx(1, "line %d: status %d", line, status);
}

int main() {
  constexpr size_t bytes = 8 << 20;
  cl_platform_id platform;
  cl_device_id device;
  must(clGetPlatformIDs(1, &platform, nullptr));
  must(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
  cl_mem state = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, nullptr);
  for (int step = 0; step < 50; ++step) {
    cl_mem scratch = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, nullptr);
    const cl_buffer_region half{0, bytes / 2};
    cl_mem view = clCreateSubBuffer(scratch, 0, CL_BUFFER_CREATE_TYPE_REGION, &half, nullptr);
    cl_event copied;
    must(clEnqueueFillBuffer(queue, scratch, &step, sizeof step, 0, bytes, 0, nullptr, nullptr));
    must(clEnqueueCopyBuffer(queue, scratch, state, 0, 0, bytes, 0, nullptr, &copied));
    must(clRetainEvent(copied));
    must(clWaitForEvents(1, &copied));
    must(clReleaseEvent(copied));
    must(clReleaseEvent(copied));
    must(clReleaseMemObject(scratch));
    must(clReleaseMemObject(view));
    usleep(8000);
  }
}
