// Opens and closes libraries, among threads, signals and forks: loads STORY
#include <dlfcn.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace {

constexpr std::size_t page = 4096;
constexpr std::size_t megabyte = 1 << 20;

/// So that the loader's record of a closed library stays whole, as it does under other allocators.
bool ignores_frees;

using Take = void* (*)(std::size_t);

class Plugin {
 public:
  explicit Plugin(const char* path) : handle_(dlopen(path, RTLD_NOW)) {
    if (handle_ == nullptr) std::abort();
    take = reinterpret_cast<Take>(dlsym(handle_, "take"));
  }
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin() { dlclose(handle_); }

  Take take;

 private:
  void* handle_;
};

void one_after_another() {
  Plugin("./first.so").take(1 * megabyte);
  Plugin("./second.so").take(2 * megabyte);
  Plugin("./first.so").take(3 * megabyte);
}

/// From code that is made on the first free page from this address on.
void allocate_from(std::uintptr_t address) {
  auto* place = reinterpret_cast<char*>(address / page * page);
  constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
  while (mmap(place, page, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0) != place) place += page;
  constexpr unsigned char push_call_second_pop_return[] = {0x55, 0xff, 0xd6, 0x5d, 0xc3};
  std::memcpy(place, push_call_second_pop_return, sizeof push_call_second_pop_return);
  reinterpret_cast<void* (*)(std::size_t, Take)>(place)(megabyte, std::malloc);
}

void code_where_a_library_was() {
  ignores_frees = true;
  const Take was = Plugin("./first.so").take;
  allocate_from(reinterpret_cast<std::uintptr_t>(was));
}

void code_between_the_loaders_segments() { allocate_from(getauxval(AT_BASE)); }

/// Nothing tells the recorder that `quiet.so` is loaded, and it lies where a library lay that the recorder knew.
void without_start_files() {
  ignores_frees = true;
  Plugin("./first.so").take(1 * megabyte);
  const Plugin quiet("./quiet.so");
  quiet.take(2 * megabyte);
  const Plugin second("./second.so");
  quiet.take(3 * megabyte);
}

std::atomic<bool> is_done;

void* open_and_close(void* path) {
  while (!is_done) std::free(Plugin(static_cast<const char*>(path)).take(megabyte));
  return nullptr;
}

void all_at_once() {
  static char paths[][16] = {"./first.so", "./second.so"};
  pthread_t threads[2];
  for (int index = 0; index < 2; ++index) pthread_create(&threads[index], nullptr, open_and_close, paths[index]);
  // NOLINTNEXTLINE(bugprone-signal-handler)
  std::signal(SIGPROF, [](int) { munmap(mmap(nullptr, page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), page); });
  const itimerval often{{0, 500}, {0, 500}};
  setitimer(ITIMER_PROF, &often, nullptr);
  for (int child = 0; child < 20; ++child) {
    const Plugin third("./third.so");
    for (int round = 0; round < 50; ++round) std::free(third.take(3 * megabyte)), usleep(100);
    if (fork() == 0) _exit(third.take(5 * megabyte) != nullptr ? 0 : 1);
    if (int status = -1; wait(&status) < 0 || status != 0) std::abort();
  }
  is_done = true;
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
}

}  // namespace

extern "C" void __libc_free(void* block);  // NOLINT(*-reserved-*)
extern "C" void free(void* block) noexcept {
  if (!ignores_frees) __libc_free(block);
}

int main(int /*count*/, char** words) {
  constexpr struct {
    const char* name;
    void (*tell)();
  } stories[] = {{"one_after_another", one_after_another},
                 {"code_where_a_library_was", code_where_a_library_was},
                 {"code_between_the_loaders_segments", code_between_the_loaders_segments},
                 {"without_start_files", without_start_files},
                 {"all_at_once", all_at_once}};
  for (const auto& story : stories) {
    if (std::strcmp(story.name, words[1]) == 0) return story.tell(), 0;
  }
  return 2;
}
