/* CPU primitives: atomics, hints, a clock and feature bits. No algorithm lives here. */
#ifndef KMEANS_C_CPU_H
#define KMEANS_C_CPU_H
#include <stdint.h>

#if defined(__x86_64__) || defined(_M_X64)
#define CPU_X86 1
#include <emmintrin.h>
#define cpu_pause() _mm_pause()
#else
#define CPU_X86 0
#endif

#if defined(__aarch64__) && !defined(_MSC_VER)
#define CPU_ARM 1
#define cpu_pause() __asm__ volatile("yield")
#else
#define CPU_ARM 0
#endif

#ifndef cpu_pause
#define cpu_pause() ((void)0)
#endif

/* Arm's 8-bit dot product. Every Arm Mac has it, and its compiler says so. */
#if defined(__ARM_FEATURE_DOTPROD)
#define cpu_has_dot() 1
#elif CPU_ARM && defined(__linux__)
#include <sys/auxv.h>
#define cpu_has_dot() (getauxval(AT_HWCAP) >> 20 & 1) /* HWCAP_ASIMDDP */
#else
#define cpu_has_dot() 0
#endif

#ifdef _MSC_VER
#include <intrin.h>
#define shared_get(p) _InterlockedOr64(p, 0)
#define shared_add(p, v) _InterlockedExchangeAdd64(p, v)
#define shared_swap(p, v) _InterlockedExchange64(p, v)
#define cpu_prefetch(p) _mm_prefetch((const char *)(p), _MM_HINT_T0)
static inline int lowest_bit(uint64_t x) { unsigned long i; _BitScanForward64(&i, x); return i; }
#else
#define shared_get(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
#define shared_add(p, v) __atomic_fetch_add(p, v, __ATOMIC_SEQ_CST)
#define shared_swap(p, v) __atomic_exchange_n(p, v, __ATOMIC_SEQ_CST)
#define cpu_prefetch(p) __builtin_prefetch(p)
#define lowest_bit(x) __builtin_ctzll(x)
#endif

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#define cpu_yield() SwitchToThread()
static inline double cpu_seconds(void) { return GetTickCount64() * 1e-3; }
#else
#include <sched.h>
#include <time.h>
#define cpu_yield() sched_yield()
static inline double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}
#endif

/* Register `index` (0 to 3 for EAX to EDX) of CPUID, and XCR0. Both are 0 on other CPUs. */
static inline uint32_t cpu_id(int leaf, int subleaf, int index) {
    int r[4] = {0, 0, 0, 0};
#if CPU_X86 && defined(_MSC_VER)
    __cpuidex(r, leaf, subleaf);
#elif CPU_X86
    __asm__("cpuid" : "=a"(r[0]), "=b"(r[1]), "=c"(r[2]), "=d"(r[3]) : "a"(leaf), "c"(subleaf));
#endif
    return (uint32_t)r[index];
}

static inline uint32_t cpu_saved_state(void) {
    uint32_t low = 0;
#if CPU_X86 && defined(_MSC_VER)
    low = (uint32_t)_xgetbv(0);
#elif CPU_X86
    __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
#endif
    return low;
}
#endif
