/* Vector primitives, one line or so each. vector.pxd says what they do. */
#ifndef KMEANS_C_VECTOR_H
#define KMEANS_C_VECTOR_H
#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef _MSC_VER
#pragma fp_contract(off) /* before Visual Studio 2022, /fp:precise may fuse */
#define OP static __forceinline
#define APART __declspec(noinline)
#else
#define OP static inline __attribute__((always_inline))
#define APART __attribute__((noinline))
#endif

#if defined(SIMD_AVX512)
#include "vector_avx512.h"
#elif defined(SIMD_AVX2)
#include "vector_avx2.h"
#elif defined(SIMD_NEON)
#include "vector_neon.h"
#else
#include "vector_plain.h"
#endif

#ifdef X86 /* Operations whose AVX2 and AVX-512 names differ only in the prefix. */
#define f_set X86(set1_ps)
#define f_load X86(loadu_ps)
#define f_store X86(storeu_ps)
#define f_add X86(add_ps)
#define f_sub X86(sub_ps)
#define f_mul X86(mul_ps)
#define f_div X86(div_ps)
#define f_fma X86(fmadd_ps)
#define f_min X86(min_ps)
#define f_max X86(max_ps)
#define f_sqrt X86(sqrt_ps)
#define f_zip_low X86(unpacklo_ps)
#define f_zip_high X86(unpackhi_ps)
#define f_round X86(cvtps_epi32)
#define f_abs(a) X86(andnot_ps)(f_set(-0.0f), a)
#define i_float X86(cvtepi32_ps)
#define i_set X86(set1_epi32)
#define i_add X86(add_epi32)
#define i_min X86(min_epi32)
#define i_max X86(max_epi32)
#define d_set X86(set1_pd)
#define d_load X86(loadu_pd)
#define d_store X86(storeu_pd)
#define d_add X86(add_pd)
#define d_sub X86(sub_pd)
#define d_mul X86(mul_pd)
#define d_div X86(div_pd)
#define d_min X86(min_pd)
#define d_max X86(max_pd)
#define d_sqrt X86(sqrt_pd)
#define d_product_error X86(fmsub_pd)
#define d_abs(a) X86(andnot_pd)(d_set(-0.0), a)
#define l_add X86(add_epi64)
#define l_sub X86(sub_epi64)
#define l_high(a) X86(srli_epi64)(a, 32)
#define l_low(a) l_high(X86(slli_epi64)(a, 32))
#define l_load i_load
#define l_store i_store

/* Given the intrinsics, GCC keeps each running sum in two registers and copies it at every step. */
#if defined(__GNUC__) && !defined(__clang__)
#define VNNI_STEP(name) __asm__(VNNI_FORM "vp" #name " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#define ADD_STEP(op, bits, x) __asm__(#op " %1, %0, %0" : "+v"(sum) : "v"(x))
/* And it would read a value from memory again for each use. */
OP vf f_load_once(const float *p) { vf a = f_load(p); __asm__("" : "+v"(a)); return a; }
#define f_load_once f_load_once
#else
#define VNNI_STEP(name) sum = VNNI(name)(sum, a, b)
#define ADD_STEP(op, bits, x) sum = X86(add_epi##bits)(sum, x)
#endif

#ifdef SIMD_VNNI
#define BYTE_REACH 127
OP vi i_dot(vi sum, vi a, vi b) { VNNI_STEP(dpbusd); return sum; }
OP vi i_dot_shorts(vi sum, vi a, vi b) { VNNI_STEP(dpwssd); return sum; }
#else
#define BYTE_REACH 63 /* maddubs saturates unless one side has 7 bits */
#define BYTE_RUN 32
OP vi i_dot_shorts(vi sum, vi a, vi b) { ADD_STEP(vpaddd, 32, X86(madd_epi16)(a, b)); return sum; }
OP vi i_dot_run(vi sum, vi a, vi b) { ADD_STEP(vpaddw, 16, X86(maddubs_epi16)(a, b)); return sum; }
#define i_end_run(sum, run) i_dot_shorts(sum, run, X86(set1_epi16)(1))
#define i_dot(sum, a, b) i_end_run(sum, X86(maddubs_epi16)(a, b))
OP vf f_pair_totals(vf a) { return f_across_quads(f_add(a, X86(permute_ps)(a, 0xB1))); }
#endif
#define BYTE_BIAS 128
#endif

#ifndef f_load_once
#define f_load_once f_load
#endif
#if LANES == 4 /* Never called. */
#define f_even_quads(a, b) (a)
#define f_odd_quads(a, b) (b)
#endif
#if LANES == 4
#define f_quads(p, j) f_load((p)[0] + (j))
#else
#define TWO_QUADS(p, j) _mm256_set_m128(_mm_loadu_ps((p)[4] + (j)), _mm_loadu_ps((p)[0] + (j)))
#endif
#ifndef BYTE_RUN /* Never called. */
#define BYTE_RUN 0
#define i_dot_run(sum, a, b) (sum)
#define i_end_run(sum, run) (sum)
#define f_pair_totals(a) (a)
#endif

#define DLANES (LANES / 2)
#ifdef X86 /* On Zen 3 the integer broadcast takes a vector pipe, and the float one does not. */
OP vi i_set_bytes(const int8_t *p) { float four; memcpy(&four, p, 4); return f_bits(f_set(four)); }
#else
OP vi i_set_bytes(const int8_t *p) { int32_t four; memcpy(&four, p, 4); return i_set(four); }
#endif
#endif
