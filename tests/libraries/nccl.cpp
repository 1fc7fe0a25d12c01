// An old NCCL, with communicators that take nothing and never share a handle.
namespace {

constexpr int remote_error = 6;

char communicators[256];
int made;

}  // namespace

extern "C" {

int ncclCommInitRank(void** communicator, int /*ranks*/) {
  *communicator = &communicators[made++];
  return 0;
}

int pncclCommDestroy(void* /*communicator*/) { return 0; }

/// As when a peer has died.
int ncclCommAbort(void* /*communicator*/) { return remote_error; }

int ncclGetVersion(int* version) {
  *version = 2708;
  return 0;
}
}
