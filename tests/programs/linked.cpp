// Calls the driver through the linker. It is built in several ways, as a program and as a library.
#include "program.h"

namespace {

CUresult (*volatile const in_data)(CUdeviceptr*, std::size_t) = cuMemAlloc_v2;

// Before any other constructor, the recorder's among them.
[[gnu::constructor]] void allocate_early() {
  use_device();
  allocate(2 * MiB);
}

}  // namespace

extern "C" int allocate_by_linker() {
  CUresult (*volatile taken)(CUdeviceptr*, std::size_t) = cuMemAlloc_v2;
  CUdeviceptr address = 0;
  OK(cuMemAlloc_v2(&address, 4 * MiB));
  OK(taken(&address, 6 * MiB));
  OK(in_data(&address, 8 * MiB));
  EXPECT(taken == in_data);
  return 0;
}
