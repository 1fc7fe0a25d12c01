#include "share/scratch.h"

#include <gtest/gtest.h>
#include <pthread.h>

namespace tallymem::share {
namespace {

namespace fs = std::filesystem;

/// Makes a folder in a job of its own, whose children are slow to start as on a busy machine, and kills the job.
[[noreturn]] void die_with_a_folder(const fs::path& parent) {
  setpgid(0, 0);
  pthread_atfork(nullptr, nullptr, [] { usleep(100'000); });
  const Scratch scratch(parent, "");
  kill(0, SIGKILL);
  _exit(1);
}

TEST(Scratch, GoesWithAJobThatIsKilledBeforeItsSweeperHasRun) {
  const Scratch parent(testing::TempDir(), "");
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const pid_t job = fork();
  ASSERT_GE(job, 0);
  if (job == 0) die_with_a_folder(parent.path());
  close(ends[1]);
  char nothing = 0;
  EXPECT_EQ(read(ends[0], &nothing, 1), 0);  // ends when the job and its sweeper have both gone
  close(ends[0]);
  int status = 0;
  ASSERT_EQ(waitpid(job, &status, 0), job);
  EXPECT_TRUE(WIFSIGNALED(status));
  EXPECT_TRUE(fs::is_empty(parent.path()));
}

}  // namespace
}  // namespace tallymem::share
