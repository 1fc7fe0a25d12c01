// Builds a heap of linked structures from a seed, on several threads, and keeps some of them: random_heap SEED
// Each has its own line in `sites`. It prints what it has built, for test_random_heaps.py.
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <latch>
#include <random>
#include <thread>
#include <utility>

namespace {

struct Site {
  int line;
  void* (*allocate)(std::size_t);
};

// clang-format off
#define SITE(call) Site{__LINE__, [](std::size_t bytes) -> void* { return call; }}
constexpr std::array sites{
    SITE(std::malloc(bytes)),
    SITE(std::calloc(1, bytes)),
    SITE(operator new(bytes)),
    SITE(operator new[](bytes)),
    SITE(std::realloc(std::malloc(8), bytes)),
    SITE(memalign(64, bytes)),
    SITE(std::malloc(bytes)),
    SITE(std::calloc(1, bytes)),
    SITE(operator new(bytes)),
    SITE(operator new[](bytes)),
    SITE(std::realloc(std::malloc(8), bytes)),
    SITE(memalign(64, bytes)),
    SITE(std::malloc(bytes)),
    SITE(std::calloc(1, bytes)),
    SITE(operator new(bytes)),
    SITE(operator new[](bytes)),
    SITE(std::realloc(std::malloc(8), bytes)),
    SITE(memalign(64, bytes)),
    SITE(std::malloc(bytes)),
    SITE(std::calloc(1, bytes)),
    SITE(operator new(bytes)),
    SITE(operator new[](bytes)),
    SITE(std::realloc(std::malloc(8), bytes)),
    SITE(memalign(64, bytes)),
    SITE(std::malloc(bytes)),
    SITE(std::calloc(1, bytes)),
    SITE(operator new(bytes)),
    SITE(operator new[](bytes)),
    SITE(std::realloc(std::malloc(8), bytes)),
    SITE(memalign(64, bytes)),
    SITE(std::malloc(bytes)),
    SITE(std::calloc(1, bytes)),
    SITE(operator new(bytes)),
    SITE(operator new[](bytes)),
    SITE(std::realloc(std::malloc(8), bytes)),
    SITE(memalign(64, bytes)),
};
// clang-format on

enum Shape { list, doubly_linked, tree, cycle, shape_count };
constexpr const char* shape_names[] = {"list", "doubly_linked", "tree", "cycle"};

/// Where the only pointer to a structure goes.
enum Place { in_global, in_thread_local, on_stack, in_freed_block, nowhere, behind, place_count };
constexpr const char* place_names[] = {"global", "thread_local", "stack", "freed_block", "nowhere", "behind"};

/// The first is the main thread. Of the others some still run at the exit, and the rest have been joined.
constexpr std::size_t thread_count = 5, staying_count = 2;
constexpr bool stays(std::size_t thread) { return thread != 0 && thread <= staying_count; }

struct Structure {
  std::uint64_t seed;
  std::size_t thread;
  Shape shape;
  Place place;
  bool is_interior;  // no pointer to it, or within it, is to the start of a block
  // These are known once it is built.
  std::size_t first;  // the structure that it is behind, at whatever distance, or itself
  std::size_t bytes, count;
};

std::array<Structure, sites.size()> structures;

using Pointers = std::array<void* volatile, sites.size()>;
Pointers globals;
thread_local Pointers thread_locals;

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t next() { return engine_(); }
  std::size_t below(std::size_t limit) { return next() % limit; }

  /// Each doubling is as likely as the next.
  std::size_t spread(std::size_t least, std::size_t doublings) {
    const std::size_t from = least << below(doublings);
    return from + below(from);
  }

 private:
  std::mt19937_64 engine_;
};

/// The start of every block.
struct Links {
  void *left, *right;
};

struct Node {
  Links* links;
  void* address;  // by which others point to it
};

class Builder {
 public:
  explicit Builder(std::size_t index) : site_(sites[index]), made_(structures[index]), random_(made_.seed) {}
  ~Builder() {
    for (void* block : scratch_) std::free(block);
  }

  /// Gives the pointer that holds it all.
  void* build() {
    const std::size_t count = choose_sizes();
    return made_.shape == tree ? build_tree(count) : build_chain(count);
  }

  /// An unused link, from which another structure can hang.
  [[nodiscard]] void** spare_link() const { return spare_link_; }

 private:
  /// A few large blocks, or many small ones. Gives their number.
  std::size_t choose_sizes() {
    struct Mix {
      std::size_t least_bytes, doublings, least_count, count_doublings;
    };
    constexpr Mix tiny{16, 3, 1, 11}, mixed{16, 10, 1, 9}, middling{4 << 10, 6, 1, 5}, huge{256 << 10, 4, 1, 2};
    // Enough small blocks for a sample to tell their sum.
    constexpr Mix bulky{4 << 10, 4, 256, 1};
    constexpr Mix mixes[] = {tiny, tiny, tiny, mixed, mixed, mixed, mixed, middling, middling, huge};
    const Mix& mix = random_.below(sites.size()) == 0 ? bulky : mixes[random_.below(std::size(mixes))];
    least_bytes_ = mix.least_bytes;
    doublings_ = mix.doublings;
    return random_.spread(mix.least_count, mix.count_doublings);
  }

  /// Leaves holes for later blocks to fill.
  void churn() {
    void*& block = scratch_[random_.below(scratch_.size())];
    std::free(std::exchange(block, std::malloc(random_.spread(least_bytes_, doublings_))));
  }

  Node make_node() {
    if (random_.below(3) == 0) churn();
    const std::size_t bytes = random_.spread(least_bytes_, doublings_);
    // What an earlier block left here differs between allocators, and the two tools would be given different heaps.
    auto* block = static_cast<char*>(std::memset(site_.allocate(bytes), 0, bytes));
    made_.bytes += bytes;
    ++made_.count;
    return {reinterpret_cast<Links*>(block), block + (made_.is_interior ? 1 + random_.below(bytes - 1) : 0)};
  }

  void* build_chain(std::size_t count) {
    const Node first = make_node();
    Node last = first;
    while (--count != 0) {
      const Node node = make_node();
      last.links->right = node.address;
      if (made_.shape == doubly_linked) node.links->left = last.address;
      last = node;
    }
    if (made_.shape == cycle) last.links->right = first.address;
    spare_link_ = made_.shape == cycle ? &last.links->left : &last.links->right;
    return first.address;
  }

  void* build_tree(std::size_t count) {
    if (count == 0) return nullptr;
    const Node node = make_node();
    if (count == 1) spare_link_ = &node.links->left;
    const std::size_t on_left = random_.below(count);
    node.links->left = build_tree(on_left);
    node.links->right = build_tree(count - 1 - on_left);
    return node.address;
  }

  const Site& site_;
  Structure& made_;
  Random random_;
  std::size_t least_bytes_ = 0, doublings_ = 0;
  std::array<void*, 8> scratch_{};
  void** spare_link_ = nullptr;
};

void plan(std::uint64_t seed) {
  Random random(seed);
  std::array<bool, thread_count> has_any{};
  for (Structure& structure : structures) {
    structure = {.seed = random.next(),
                 .thread = random.below(thread_count),
                 .shape = static_cast<Shape>(random.below(shape_count)),
                 .place = static_cast<Place>(random.below(place_count)),
                 .is_interior = random.below(4) == 0};
    const bool is_first = !std::exchange(has_any[structure.thread], true);
    if ((structure.place == behind && is_first) || (structure.place == on_stack && !stays(structure.thread)))
      structure.place = nowhere;
  }
}

/// The commonest leak: the owner is freed, and what it owns is not.
void put_in_freed_block(void* pointer) {
  auto* owner = static_cast<Pointers*>(std::calloc(1, sizeof(Pointers)));
  owner->back() = pointer;
  std::free(owner);
}

[[gnu::noinline]] void build_share(std::size_t thread, Pointers& locals) {
  void** spare_link = nullptr;
  std::size_t first = 0;
  for (std::size_t index = 0; index < structures.size(); ++index) {
    Structure& structure = structures[index];
    if (structure.thread != thread) continue;
    Builder builder(index);
    void* pointer = builder.build();
    if (structure.place == in_global) globals[index] = pointer;
    if (structure.place == in_thread_local) thread_locals[index] = pointer;
    if (structure.place == on_stack) locals[index] = pointer;
    if (structure.place == in_freed_block) put_in_freed_block(pointer);
    if (structure.place == behind) *spare_link = pointer;
    structure.first = first = structure.place == behind ? first : index;
    spare_link = builder.spare_link();
  }
}

/// Later frames would have stale pointers in their gaps, and either tool would follow them by chance.
[[gnu::noinline]] void wipe_stack() {
  char room[64 << 10];
  explicit_bzero(room, sizeof room);
}

std::latch all_built(thread_count);

void work(std::size_t thread) {
  Pointers locals{};
  build_share(thread, locals);
  wipe_stack();
  all_built.count_down();
  while (stays(thread)) pause();
}

bool is_kept(const Structure& structure) {
  const Structure& first = structures[structure.first];
  if (first.place == in_thread_local) return first.thread == 0 || stays(first.thread);
  return first.place == in_global || first.place == on_stack;
}

void print_structures() {
  // The end of a buffer on LeakSanitizer's heap would point to the next block.
  static char buffer[BUFSIZ];
  std::setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
  for (std::size_t index = 0; index < structures.size(); ++index) {
    const Structure& made = structures[index];
    std::printf(R"({"line": %d, "first": %d, "is_kept": %d, "bytes": %zu, "count": %zu, )"
                R"("shape": "%s", "is_interior": %d, "place": "%s", "thread": %zu})"
                "\n",
                sites[index].line, sites[made.first].line, static_cast<int>(is_kept(made)), made.bytes, made.count,
                shape_names[made.shape], static_cast<int>(made.is_interior), place_names[made.place], made.thread);
  }
  // LeakSanitizer ends the process before the C library does this.
  std::fflush(stdout);
}

}  // namespace

int main(int count, char** words) {
  if (count != 2) return 2;
  plan(std::strtoull(words[1], nullptr, 10));
  std::array<std::thread, thread_count> threads;
  for (std::size_t thread = 1; thread < thread_count; ++thread) threads[thread] = std::thread(work, thread);
  work(0);
  all_built.wait();
  for (std::size_t thread = 1; thread < thread_count; ++thread)
    stays(thread) ? threads[thread].detach() : threads[thread].join();
  print_structures();
}
