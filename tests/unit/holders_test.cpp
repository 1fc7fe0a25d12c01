#include <dlfcn.h>
#include <gtest/gtest.h>
#include <link.h>

#include "findings/known_code.h"
#include "holders_fixture.h"
#include "symbols/elf_file.h"

namespace tallymem::symbols {
namespace {

class Holders : public testing::Test {
 protected:
  Holders() {
    Dl_info info{};
    dladdr1(holders_fixture::pointer_at("pointer").address, &info, reinterpret_cast<void**>(&library_),
            RTLD_DL_LINKMAP);
  }

  [[nodiscard]] std::string text_of(const trace::RootPlace& place, bool with_lines = true) const {
    using trace::Hold;
    std::string text;
    ElfFile file(library_->l_name, trace::InputFile(library_->l_name), with_lines);
    for (const trace::Keeper& step : file.path_of(place)) {
      if (step.hold == Hold::variable) text += step.name.empty() ? "?" : step.name;
      if (step.hold == Hold::thread_variable) text += "thread's " + step.name;
      if (step.hold == Hold::stack_variable) text += step.of + "'s " + step.name;
      if (step.hold == Hold::attribute) text += "." + step.name;
      if (step.hold == Hold::pointee) text += "->" + step.name;
      if (step.hold == Hold::item) text += step.name + "[" + step.of + "]";
    }
    return text;
  }

  [[nodiscard]] std::string path(std::string_view label, bool with_lines = true) const {
    const holders_fixture::Pointer pointer = holders_fixture::pointer_at(label);
    trace::RootPlace place{.address = reinterpret_cast<std::uint64_t>(pointer.address) - library_->l_addr,
                           .step_count = static_cast<std::uint8_t>(pointer.step_count),
                           .anchor = trace::Anchor::static_data};
    std::ranges::copy(pointer.steps, place.steps);
    return text_of(place, with_lines);
  }

  link_map* library_ = nullptr;
};

TEST_F(Holders, AStaticIsNamedWithItsScopes) {
  EXPECT_EQ(path("pointer"), "app::pointer");
  EXPECT_EQ(path("shared.buffer"), "app::Server::shared.buffer");
  EXPECT_EQ(path("unshared.buffer"), "unshared.buffer");
  EXPECT_EQ(path("instance().buffer"), "app::instance()::cache.buffer");
}

TEST_F(Holders, AThreadsVariableIsFoundByItsOffset) {
  const void* address = holders_fixture::pointer_at("per_thread.buffer").address;
  void* handle = dlopen(library_->l_name, RTLD_NOW | RTLD_NOLOAD);
  char* block = nullptr;
  ASSERT_EQ(dlinfo(handle, RTLD_DI_TLS_DATA, static_cast<void*>(&block)), 0);
  dlclose(handle);
  const trace::RootPlace place{.address = static_cast<std::uint64_t>(static_cast<const char*>(address) - block),
                               .anchor = trace::Anchor::thread_storage};
  EXPECT_EQ(text_of(place), "thread's app::per_thread.buffer");
  EXPECT_EQ(text_of(place, false), "thread's app::per_thread");
}

TEST_F(Holders, MembersAreNamedWithoutBasesOrTheLibrarysInternals) {
  EXPECT_EQ(path("server.cache.buffer"), "app::server.cache.buffer");
  EXPECT_EQ(path("server.name"), "app::server.name[std::string]");
  EXPECT_EQ(path("server.text"), "app::server.text");
  EXPECT_EQ(path("server.spare.buffer"), "app::server.spare.buffer");
  EXPECT_EQ(path("single[0].buffer"), "app::single.buffer");
  EXPECT_EQ(path("own.data"), "app::own.data");
}

TEST_F(Holders, StepsLeadThroughPointers) {
  EXPECT_EQ(path("server.current->buffer"), "app::server.current->buffer");
  EXPECT_EQ(path("pointer->current->buffer"), "app::pointer->current->buffer");
  EXPECT_EQ(path("unique->cache.entries"), "app::unique->cache.entries[std::map]");
  EXPECT_EQ(path("counted->cache.entries"), "app::counted->cache.entries[std::map]");
  EXPECT_EQ(path("control block"), "app::counted->cache.entries[std::map]");
  EXPECT_EQ(path("head->payload"), "app::head->payload");
}

TEST_F(Holders, APathEndsInItsFirstContainer) {
  EXPECT_EQ(path("server.sessions"), "app::server.sessions[std::vector]");
  EXPECT_EQ(path("pointer->cache.entries"), "app::pointer->cache.entries[std::map]");
  EXPECT_EQ(path("slots[2]"), "app::slots[array]");
  EXPECT_EQ(path("rows[0]"), "app::rows[array]");
  EXPECT_EQ(path("caches[2].buffer"), "app::caches[array]");
  EXPECT_EQ(path("head->next"), "app::head[linked list]");
  EXPECT_EQ(path("root->right"), "app::root[tree]");
}

TEST_F(Holders, APathEndsWhereTheTypesTellNoMore) {
  EXPECT_EQ(path("server.either"), "app::server.either");
  EXPECT_EQ(path("hidden"), "app::hidden");
  EXPECT_EQ(path("before pointer"), "app::pointer");
  EXPECT_EQ(path("beyond shape"), "app::shape");
}

TEST_F(Holders, SymbolsAloneGiveTheVariable) {
  EXPECT_EQ(path("server.sessions", false), "app::server");
  EXPECT_EQ(path("instance().buffer", false), "app::instance()::cache");
}

TEST_F(Holders, WhatNothingNamesIsOneStepWithoutAName) {
  EXPECT_EQ(text_of({.anchor = trace::Anchor::opaque}), "");
  EXPECT_EQ(text_of({.address = 8, .step_count = 255, .anchor = trace::Anchor::static_data}), "?");
  EXPECT_EQ(text_of({.address = 8, .anchor = trace::Anchor::frame}), "'s ");
  const auto function = reinterpret_cast<std::uint64_t>(&holders_fixture::pointer_at) - library_->l_addr;
  for (const bool with_lines : {true, false}) {
    EXPECT_EQ(text_of({.address = function + 1, .offset = 4096, .anchor = trace::Anchor::frame}, with_lines),
              "holders_fixture::pointer_at's ");
  }
}

TEST(ReadableName, OfAVariableHasNoSuffixes) {
  EXPECT_EQ(readable_variable("stdout@GLIBC_2.2.5"), "stdout");
  EXPECT_EQ(readable_variable("table.0"), "table");
  EXPECT_EQ(readable_variable("lookup.table"), "table");
  EXPECT_EQ(readable_variable("table.lto_priv.0"), "table");
  EXPECT_EQ(readable_variable("_ZN3appL5namesB5cxx11E.lto_priv.0"), "app::names");
  EXPECT_EQ(readable_variable("_ZZNK4Grid4stepEiE4last"), "Grid::step()::last");
  EXPECT_EQ(readable_variable("_ZN4PoolIFviEE4freeE"), "Pool<void (int)>::free");
  EXPECT_EQ(readable_variable("_RNvNCNKNvCs1_3app5CACHE0s_03VAL"), "app::CACHE");
}

TEST(ReadableName, HasNoAbiTag) { EXPECT_EQ(readable_name("_ZNK7Element4textB5cxx11Ev"), "Element::text"); }

TEST(ReadableName, OfRustsLegacyScheme) {
  EXPECT_EQ(readable_name("_ZN3app4main17h0123456789abcdefE.llvm.123"), "app::main");
  EXPECT_EQ(readable_name("_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE"), "app::main::{{closure}}");
  EXPECT_EQ(readable_name("_ZN43_$LT$app..Grid$u20$as$u20$app..sim..Run$GT$3run17h0123456789abcdefE"),
            "<app::Grid as app::sim::Run>::run");
}

TEST(ReadableName, OfRustsNewerScheme) {
  EXPECT_EQ(readable_name("_RNvCs1_3app4main.llvm.123"), "app::main");
  EXPECT_EQ(readable_name("_RNCNvCs1_3app4mains_0"), "app::main::{closure#1}");
  EXPECT_EQ(readable_name("_RINvCs1_3app4growRShKj8_FKCmEuEB2_"), "app::grow");
  EXPECT_EQ(readable_name("_RNvMCs1_3appINtB2_4GridfE4step"), "<app::Grid>::step");
  EXPECT_EQ(readable_name("_RNvXCs1_3appRTheENtB2_3Run3run"), "<&(u8, str) as app::Run>::run");
}

TEST(ReadableName, AMalformedSymbolStaysAsItIs) {
  for (const char* symbol : {"_R", "_RNvB_1a", "_RNvC9a", "_RNvC1a99999999999999999999999b", "_RIC1a", "_ZN9aE", "_Q"})
    EXPECT_EQ(readable_name(symbol), symbol);
  const std::string deep = "_R" + std::string(100'000, 'I');
  EXPECT_EQ(readable_name(deep.c_str()), deep);
}

TEST(ReadableName, OfFortran) {
  EXPECT_EQ(readable_name("__heat_grid_MOD_step.constprop.0"), "heat_grid::step");
  EXPECT_EQ(readable_name("heat_grid_mp_step_"), "heat_grid::step");
  EXPECT_EQ(readable_name("_QMheat_gridPstep"), "heat_grid::step");
  EXPECT_EQ(readable_name("MAIN__"), "MAIN");
  EXPECT_EQ(readable_name("set_mp_limit"), "set_mp_limit");
}

TEST(ReadableName, StillTellsRustsLibraryFromTheProgram) {
  const auto is_foreign = [](const char* function) { return findings::is_foreign({{function}, "/home/a/solver"}); };
  for (const char* function :
       {"std::rt::lang_start", "__rustc::__rdl_alloc", "<alloc::raw_vec::RawVec>::grow_one", "<[u8]>::to_vec",
        "<alloc::vec::Vec<app::Grid> as core::clone::Clone>::clone", "<&T as core::fmt::Display>::fmt"})
    EXPECT_TRUE(is_foreign(function)) << function;
  for (const char* function : {"app::main", "<app::Grid>::step", "<&mut app::Grid as core::ops::Add>::add",
                               "<alloc::vec::Vec as app::Run>::run", "<module>"})
    EXPECT_FALSE(is_foreign(function)) << function;
}

}  // namespace
}  // namespace tallymem::symbols
