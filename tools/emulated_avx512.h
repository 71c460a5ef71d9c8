/* Forced ahead of a kernel module, this lets an AVX2 CPU run its AVX-512 or VNNI, through SIMDe.
   It adds the few intrinsics that SIMDe 0.8 lacks. platforms.sh uses it; no release does. */
#include <Python.h>
#include <immintrin.h>
#define __mmask64 emulated_mask64 /* SIMDe would declare it again, differently */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define LANEWISE(to, item, from, source, count, value, a) ({ \
    from given_ = (a); source in[sizeof(from) / sizeof(source)]; item out[count]; to result_; \
    memcpy(in, &given_, sizeof in); \
    for (int i = 0; i < count; i++) out[i] = (item)(value); \
    memcpy(&result_, out, sizeof out); result_; })

#undef _mm512_permute_ps
#undef _mm512_permute_pd
#undef _mm512_permutex_pd
#undef _mm512_extractf64x2_pd
#define _mm512_permute_ps(a, m) \
    LANEWISE(__m512, float, __m512, float, 16, in[(i & 12) + (m >> i % 4 * 2 & 3)], a)
#define _mm512_permute_pd(a, m) LANEWISE(__m512d, double, __m512d, double, 8, in[(i & 6) + (m >> i & 1)], a)
#define _mm512_permutex_pd(a, m) \
    LANEWISE(__m512d, double, __m512d, double, 8, in[(i & 4) + (m >> i % 4 * 2 & 3)], a)
#define _mm512_extractf64x2_pd(a, m) LANEWISE(__m128d, double, __m512d, double, 2, in[2 * m + i], a)
#define _mm512_cvtepi32_epi64(a) LANEWISE(__m512i, int64_t, __m256i, int32_t, 8, in[i], a)
#define _mm512_cvtpd_ps(a) LANEWISE(__m256, float, __m512d, double, 8, in[i], a)
#define _mm512_cvtps_pd(a) LANEWISE(__m512d, double, __m256, float, 8, in[i], a)

#undef _mm256_dpbusd_avx_epi32
#undef _mm256_dpwssd_avx_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define _mm256_dpwssd_avx_epi32 simde_mm256_dpwssd_epi32

#define TOTAL(item, from, a) ({ \
    from given_ = (a); item in[16]; memcpy(in, &given_, 64); \
    for (int i = 1; i < 16; i++) in[0] += in[i]; \
    in[0]; })
#define _mm512_reduce_add_ps(a) TOTAL(float, __m512, a)
#define _mm512_reduce_add_epi32(a) (int)TOTAL(unsigned, __m512i, a)
