#include "stand_ins.h"

int MPI_Comm_split(void*, int, int, void** part) {
  static char no_communicator;
  *part = &no_communicator;
  return 0;
}

int MPI_Send(const void* buffer) { return *static_cast<const volatile int*>(buffer); }
