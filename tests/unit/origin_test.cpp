#include "findings/origin.h"

#include <gtest/gtest.h>

#include "symbols/elf_file.h"

namespace tallymem::findings {
namespace {

trace::SourceFrame in_program(const char* function, const char* file = "", int line = 0) {
  return {{function, file, line}, "/home/a/solver", 8};
}
trace::SourceFrame in_library(const char* path) { return {{}, path, 8}; }

trace::SourceFrame in_python(const char* file, int line = 1) {
  return {{"f", file, line}, "", 0, trace::Language::python};
}

TEST(Origin, AScriptsSiteIsPastItsPackagesAndGeneratedCode) {
  const Origin origin =
      origin_of({in_library("/v/lib/python3.12/site-packages/torch/lib/libc10_cuda.so"),
                 in_python("/tmp/torchinductor_a/xy/cxy.py"), in_python("<string>"),
                 in_python("/v/lib/python3.12/site-packages/timm/layers.py"),
                 in_python("/usr/lib/python3.12/functools.py"), in_python("/home/a/bin/train.py", 9)});
  EXPECT_EQ(origin.own.at(0).line, 9);
  EXPECT_EQ(origin.library, "PyTorch");
  EXPECT_FALSE(origin.interpreted);
}

TEST(Origin, AnInstalledApplicationHasASiteAndIsNoScriptOfTheUsers) {
  const Origin origin =
      origin_of({in_python("/v/lib/python3.12/site-packages/torch/nn/functional.py"),
                 in_python("/v/lib/python3.12/site-packages/server/engine.py", 40), in_python("/v/bin/serve")});
  EXPECT_EQ(origin.own.at(0).line, 40);
  EXPECT_TRUE(origin.interpreted);
}

TEST(Origin, JuliasBaseAndPackagesAreNotTheSite) {
  const Origin origin = origin_of({in_program("Array", "./boot.jl", 1),
                                   in_program("plan", "/home/a/.julia/packages/FFTW/x/src/fft.jl", 2),
                                   in_program("solve", "/home/a/solver.jl", 3)});
  EXPECT_EQ(origin.own.at(0).line, 3);
  EXPECT_EQ(origin.language, trace::Language::julia);
}

TEST(Origin, SkipsTheStaticRuntimeAndItsHeader) {
  const Origin origin = origin_of({in_program(""), in_program("libcudart_static_4d8b"), in_program("cudaMalloc"),
                                   in_program("cudaMalloc<float>", "/sw/cuda/13/include/cuda_runtime.h", 900),
                                   in_program("step", "/home/a/s.cu", 12)});
  EXPECT_EQ(origin.own.at(0).line, 12);
}

TEST(Origin, SkipsStandardAndThrustHeaders) {
  const Origin origin = origin_of({in_program("allocate", "/sw/cuda/include/cccl/thrust/mr/allocator.h", 1),
                                   in_program("make_unique", "/sw/gcc/include/c++/12/bits/unique_ptr.h", 2),
                                   in_program("main", "/home/a/s.cu", 3)});
  EXPECT_EQ(origin.own.at(0).line, 3);
}

TEST(Origin, ALaunchIsAtItsCallAndNotAtTheKernel) {
  const auto stub = in_program("__device_stub__ZN2ns4deepEPfi", "/tmp/tmpxft_1-6_s.cudafe1.stub.c", 14);
  EXPECT_EQ(origin_of({stub, in_program("ns::deep", "/home/a/s.cu", 5), in_program("main", "/home/a/s.cu", 20)})
                .own.at(0)
                .line,
            20);
  EXPECT_EQ(origin_of({stub, in_program("main", "/home/a/s.cu", 20)}).own.at(0).line, 20);
}

TEST(Origin, AUsersFunctionMayBeNamedLikeTheRuntimes) {
  EXPECT_EQ(origin_of({in_program("cudaGrow", "/home/a/s.cu", 7)}).own.at(0).line, 7);
}

TEST(Origin, TheOwnerIsTheLibraryThatAskedTheDriver) {
  const Origin origin = origin_of({in_library("/x/libcudart.so.13"), in_library("/x/libcublas.so.13"),
                                   in_library("/x/libtorch_cuda.so"), in_library("/x/bin/python3")});
  EXPECT_EQ(origin.library, "cuBLAS");
  EXPECT_TRUE(origin.interpreted && origin.own.empty() && !origin.by_allocator);
}

TEST(Origin, AnExtensionsOwnAllocationIsNotItsCallers) {
  const Origin origin = origin_of({in_program("forward", "/home/a/op.cu", 4), in_library("/x/libtorch_cpu.so")});
  EXPECT_EQ(origin.library, "");
}

TEST(Origin, AFolderNamedLikeALibraryMakesNothingOne) {
  EXPECT_EQ(origin_of({in_library("/home/a/libtorch_demo/solver")}).library, "");
}

TEST(Origin, AStrippedProgramsFrameIsItsOwn) {
  EXPECT_EQ(origin_of({in_program(""), in_library("/lib/libc.so.6")}).own.size(), 1);
}

TEST(ReadableName, DropsParametersAndReturnTypes) {
  EXPECT_EQ(symbols::readable_name("main"), "main");
  EXPECT_EQ(symbols::readable_name("f"), "f");
  EXPECT_EQ(symbols::readable_name("_ZNK4Grid4stepEPFviE"), "Grid::step");
  EXPECT_EQ(symbols::readable_name("_Z4growIfE9cudaErrorPPT_m"), "grow<float>");
  EXPECT_EQ(symbols::readable_name("_ZN4GridclEv"), "Grid::operator()");
  EXPECT_EQ(symbols::readable_name("_Z4stepv.cold"), "step");
}

}  // namespace
}  // namespace tallymem::findings
