#include "record/core/sandbox.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "record/core/dictionary.h"
#include "record/core/image.h"
#include "record/route/redirect.h"

namespace tallymem::record {
namespace {

constinit Redirection redirections[2]{};

/// Libraries find out what the kernel supports by passing no filter, or flags that strict mode rejects.
bool confines(long number, long first, long second, long third) {
  if (number == SYS_prctl && static_cast<int>(first) == PR_SET_SECCOMP)
    return second == SECCOMP_MODE_STRICT || third != 0;
  if (number != SYS_seccomp) return false;
  const auto mode = static_cast<unsigned>(first);
  return (mode == SECCOMP_SET_MODE_FILTER && third != 0) ||
         (mode == SECCOMP_SET_MODE_STRICT && static_cast<unsigned>(second) == 0 && third == 0);
}

[[gnu::noinline]] void stand_down() {
  if (start_image() && !is_own_process()) return;
  dictionary.note(
      "A process confined itself with seccomp. Recording stopped there, since it could have been killed for it.");
  withdraw();
}

int on_prctl(int option, long a, long b, long c, long d) {
  if (confines(SYS_prctl, option, a, b)) stand_down();
  return reinterpret_cast<int (*)(int, ...)>(redirections[0].real)(option, a, b, c, d);
}

long on_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (confines(number, a, b, c)) stand_down();
  return reinterpret_cast<long (*)(long, long, long, long, long, long, long)>(redirections[1].real)(number, a, b, c, d,
                                                                                                    e, f);
}

}  // namespace

void watch_for_sandbox(const LoadedModule& c_library) {
  redirections[0] = {"prctl", reinterpret_cast<std::uintptr_t>(&on_prctl)};
  redirections[1] = {"syscall", reinterpret_cast<std::uintptr_t>(&on_syscall)};
  static_cast<void>(redirect_exports(c_library, redirections));
}

}  // namespace tallymem::record
