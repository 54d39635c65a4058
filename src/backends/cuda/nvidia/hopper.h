#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>
#include <cuda.h>

#include <cstdint>
#include <type_traits>

#include "backends/cuda/kernels/values.h"

// The instructions of sm_90a that have no function in CUDA. An address is one in shared memory.
namespace ddim::cuda::hopper {

constexpr int kWarp = 32;
constexpr int kGroupWarps = 4;
constexpr int kGroupThreads = kGroupWarps * kWarp;

/// A phase of it ends when so many have arrived, and all the bytes that were announced.
struct Barrier {
  uint32_t address;

  DDIM_DEVICE void expect_arrivals(int count) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(count) : "memory");
  }

  DDIM_DEVICE void arrive_if(bool condition) const {
    asm volatile(
        "{ .reg .pred wanted; setp.ne.u32 wanted, %1, 0;\n"
        "@wanted mbarrier.arrive.shared::cta.b64 _, [%0]; }" ::"r"(address),
        "r"(static_cast<uint32_t>(condition))
        : "memory");
  }

  DDIM_DEVICE void arrive_announcing(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
  }

  /// Of the latest phase of that parity. The one before the first counts as ended.
  DDIM_DEVICE bool has_ended(uint32_t parity) const {
    uint32_t result;
    asm volatile(
        "{ .reg .pred ended;\n"
        "mbarrier.test_wait.parity.shared::cta.b64 ended, [%1], %2;\n"
        "selp.u32 %0, 1, 0, ended; }"
        : "=r"(result)
        : "r"(address), "r"(parity)
        : "memory");
    return result != 0;
  }

  DDIM_DEVICE void wait(uint32_t parity) const {
    asm volatile(
        "{ .reg .pred ended;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
        "@!ended bra again; }" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

/// True for one of a warp's threads, which the compiler then knows to be alone.
DDIM_DEVICE bool is_elected() {
  uint32_t result;
  asm volatile("{ .reg .pred elected; elect.sync _|elected, ~0; selp.u32 %0, 1, 0, elected; }" : "=r"(result));
  return result != 0;
}

/// One warp group waits at a numbered gate until the other has opened it.
DDIM_DEVICE void wait_at_gate(int gate) { asm volatile("bar.sync %0, 256;" ::"r"(gate) : "memory"); }
DDIM_DEVICE void open_gate(int gate) { asm volatile("bar.arrive %0, 256;" ::"r"(gate) : "memory"); }

/// Lets the copy engine and the tensor cores see what this thread has written to shared memory.
DDIM_DEVICE void publish_writes() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

template <int kRegisters>
DDIM_DEVICE void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
DDIM_DEVICE void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

DDIM_DEVICE void start_copy(uint32_t to, const void* from, int bytes, Barrier done) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(done.address)
               : "memory");
}

DDIM_DEVICE void prefetch(const CUtensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory"); }

DDIM_DEVICE void start_box_copy(uint32_t to, const CUtensorMap& from, std::array<int, 4> corner, Barrier done) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5}], "
      "[%6];" ::"r"(to),
      "l"(&from), "r"(corner[0]), "r"(corner[1]), "r"(corner[2]), "r"(corner[3]), "r"(done.address)
      : "memory");
}

/// SiLU of 2 x in two instructions, to the digits of float16.
DDIM_DEVICE float quick_silu_of_twice(float x) {
  float tangent;
  asm("tanh.approx.f32 %0, %1;" : "=f"(tangent) : "f"(x));
  return x * tangent + x;
}

DDIM_DEVICE float rounded_to_tf32(float value) {
  uint32_t bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return __uint_as_float(bits);
}

/// Describes swizzled rows of 64 bytes to the tensor cores, in units of 16 bytes. They come in eights, `stride` apart.
/// The swizzle follows the address, so a matrix may start at any row.
DDIM_DEVICE uint64_t matrix_at(uint32_t start, uint32_t stride) {
  constexpr uint32_t kSwizzleOf64 = 2U << 30U;
  return uint64_t{kSwizzleOf64 | stride} << 32U | start;
}

DDIM_DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DDIM_DEVICE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Until only so many of the latest commits are unfinished.
template <int kUnfinished>
DDIM_DEVICE void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kUnfinished) : "memory");
}

/// Keeps the compiler from moving its own uses of the sums across this point.
template <size_t kCount>
DDIM_DEVICE void pin(std::array<float, kCount>& sums) {
  DDIM_UNROLL
  for (size_t i = 0; i < kCount; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

// The instruction names each of its registers.
#define DDIM_SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define DDIM_SUMS_16(i) DDIM_SUMS_4(i), DDIM_SUMS_4(i + 4), DDIM_SUMS_4(i + 8), DDIM_SUMS_4(i + 12)
#define DDIM_SUMS_32 DDIM_SUMS_16(0), DDIM_SUMS_16(16)
#define DDIM_SUMS_64 DDIM_SUMS_32, DDIM_SUMS_16(32), DDIM_SUMS_16(48)
#define DDIM_SUMS_112 DDIM_SUMS_64, DDIM_SUMS_16(64), DDIM_SUMS_16(80), DDIM_SUMS_16(96)
#define DDIM_SUMS_128 DDIM_SUMS_112, DDIM_SUMS_16(112)
#define DDIM_TEN(t) "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define DDIM_30 DDIM_TEN() DDIM_TEN(1) DDIM_TEN(2)
#define DDIM_60 DDIM_30 DDIM_TEN(3) DDIM_TEN(4) DDIM_TEN(5)
#define DDIM_110 DDIM_60 DDIM_TEN(6) DDIM_TEN(7) DDIM_TEN(8) DDIM_TEN(9) DDIM_TEN(10)
#define DDIM_NAMES_32 "{" DDIM_30 "%30,%31}, %32, %33"
#define DDIM_NAMES_64 "{" DDIM_60 "%60,%61,%62,%63}, %64, %65"
#define DDIM_NAMES_112 "{" DDIM_110 "%110,%111}, %112, %113"
#define DDIM_NAMES_128 "{" DDIM_110 DDIM_TEN(11) "%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129"
#define DDIM_PRODUCT(columns, count, types, options)                                                         \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns types " " DDIM_NAMES_##count ", 1, 1, 1" options \
               : DDIM_SUMS_##count                                                                           \
               : "l"(left), "l"(right))
#define DDIM_PRODUCTS(columns, count)                                                                             \
  if constexpr (kCount == count) {                                                                                \
    if constexpr (std::is_same_v<T, float>) DDIM_PRODUCT(columns, count, "k8.f32.tf32.tf32", ";");                \
    if constexpr (std::is_same_v<T, c10::Half>) DDIM_PRODUCT(columns, count, "k16.f32.f16.f16", ", 0, 0;");       \
    if constexpr (std::is_same_v<T, c10::BFloat16>) DDIM_PRODUCT(columns, count, "k16.f32.bf16.bf16", ", 0, 0;"); \
  }

/// Starts adding the products of 32 bytes of 64 rows on the left with those of `2 * kCount` rows on the right. Lane l
/// of the group's warp w gets, in sums[4 j + 2 h + i], left row 16 w + 8 h + l / 4 by right row 8 j + 2 (l % 4) + i.
template <class T, size_t kCount>
DDIM_DEVICE void start_product(std::array<float, kCount>& sums, uint64_t left, uint64_t right) {
  DDIM_PRODUCTS(64, 32)
  DDIM_PRODUCTS(128, 64)
  DDIM_PRODUCTS(224, 112)
  DDIM_PRODUCTS(256, 128)
}

}  // namespace ddim::cuda::hopper
