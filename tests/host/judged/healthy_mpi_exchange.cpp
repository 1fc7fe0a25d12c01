// Two ranks exchange halos. Each step makes a communicator, a datatype and requests, and gets rid of them all; the
// requests end in each of the ways that MPI offers. One communicator is made at start-up and never freed.
// needs: mpi
// ranks: 2
#include <mpi.h>
#include <unistd.h>

void complete(MPI_Request (&requests)[2], int way) {
  int done = 0, which[2];
  switch (way) {
    case 0:
      MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
      break;
    case 1:
      for (MPI_Request& request : requests) MPI_Wait(&request, MPI_STATUS_IGNORE);
      break;
    case 2:
      for (int& index : which) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
      break;
    case 3:
      while (done != MPI_UNDEFINED) MPI_Waitsome(2, requests, &done, which, MPI_STATUSES_IGNORE);
      break;
    case 4:
      while (done == 0) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
      break;
    case 5:
      while (done == 0 || which[0] != MPI_UNDEFINED) MPI_Testany(2, requests, which, &done, MPI_STATUS_IGNORE);
      break;
    case 6:
      while (done != MPI_UNDEFINED) MPI_Testsome(2, requests, &done, which, MPI_STATUSES_IGNORE);
      break;
    default:
      MPI_Request_free(&requests[1]);
      while (done == 0) MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
  }
}

int main() {
  MPI_Init(nullptr, nullptr);
  MPI_Comm world;
  MPI_Comm_dup(MPI_COMM_WORLD, &world);
  int rank;
  MPI_Comm_rank(world, &rank);
  static double field[64][64], halo[64];
  for (int step = 0; step < 80; ++step) {
    MPI_Comm pair;
    MPI_Comm_split(world, 0, rank, &pair);
    MPI_Datatype column;
    MPI_Type_vector(64, 1, 64, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    MPI_Request requests[2];
    MPI_Irecv(halo, 64, MPI_DOUBLE, 1 - rank, 0, pair, &requests[0]);
    MPI_Isend(field, 1, column, 1 - rank, 0, pair, &requests[1]);
    complete(requests, step % 8);
    MPI_Barrier(pair);
    MPI_Type_free(&column);
    MPI_Comm_free(&pair);
    usleep(5000);
  }
  MPI_Finalize();
}
