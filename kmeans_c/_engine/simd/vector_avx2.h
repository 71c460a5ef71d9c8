/* The primitives of vector.pxd for AVX2 with FMA, with or without VNNI. */
#include <immintrin.h>
#define X86(name) _mm256_##name
#define LANES 8
typedef __m256 vf;
typedef __m256d vd;
typedef __m256i vi;
typedef __m256i vl;
static const int32_t ONES_THEN_ZEROS[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
#define FIRST(n) i_load(ONES_THEN_ZEROS + 8 - (n))
#define HALVES(op, a) op(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1))

#define f_first(p, n) _mm256_maskload_ps(p, FIRST(n))
#define f_less(a, b) _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ))
#define f_where_less(a, b, x, y) _mm256_blendv_ps(y, x, _mm256_cmp_ps(a, b, _CMP_LT_OQ))
#define f_narrow(a, b) _mm256_set_m128(_mm256_cvtpd_ps(b), _mm256_cvtpd_ps(a))
#define f_bits _mm256_castps_si256
#define i_bits _mm256_castsi256_ps
#define i_load(p) _mm256_loadu_si256((const __m256i *)(p))
#define i_store(p, a) _mm256_storeu_si256((__m256i *)(p), a)
#define i_and _mm256_and_si256
#define i_xor _mm256_xor_si256
#define i_tag(a, keep, tag) _mm256_or_si256(_mm256_and_si256(a, keep), tag)
#define d_first(p, n) _mm256_maskload_pd(p, FIRST(2 * (n)))
#define d_widen(p) _mm256_cvtps_pd(_mm_loadu_ps(p))
#define d_widen_first(p, n) _mm256_cvtps_pd(_mm_maskload_ps(p, _mm256_castsi256_si128(FIRST(n))))
#define d_less(a, b) _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LT_OQ))
#define d_differ(a, b) _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_NEQ_UQ))
#define d_where_less(a, b, x, y) _mm256_blendv_pd(y, x, _mm256_cmp_pd(a, b, _CMP_LT_OQ))
#define d_bits _mm256_castpd_si256
#define l_bits _mm256_castsi256_pd
#define l_set _mm256_set1_epi64x
#define l_widen(p) _mm256_cvtepi32_epi64(_mm_loadu_si128((const __m128i *)(p)))
#define l_differ(a, b) (15 ^ _mm256_movemask_pd(l_bits(_mm256_cmpeq_epi64(a, b))))

OP float f_least(vf a) {
    __m128 h = HALVES(_mm_min_ps, a);
    h = _mm_min_ps(h, _mm_movehl_ps(h, h));
    return _mm_cvtss_f32(_mm_min_ss(h, _mm_movehdup_ps(h)));
}

OP float f_total(vf a) {
    __m128 h = HALVES(_mm_add_ps, a);
    h = _mm_add_ps(h, _mm_movehl_ps(h, h));
    return _mm_cvtss_f32(_mm_add_ss(h, _mm_movehdup_ps(h)));
}

OP vf f_across_quads(vf a) { return _mm256_add_ps(a, _mm256_permute2f128_ps(a, a, 1)); }

OP int i_total(vi a) {
    __m128i h = _mm_add_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1));
    h = _mm_add_epi32(h, _mm_shuffle_epi32(h, 0x4E));
    return _mm_cvtsi128_si32(_mm_add_epi32(h, _mm_shuffle_epi32(h, 0xB1)));
}

#define SHORTS(a) _mm_packs_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1))
#define i_store_shorts(p, a) _mm_storeu_si128((__m128i *)(p), SHORTS(a))
#define i_store_bytes(p, a) _mm_storel_epi64((__m128i *)(p), _mm_packs_epi16(SHORTS(a), SHORTS(a)))

OP double d_total(vd a) {
    a = _mm256_add_pd(a, _mm256_permute_pd(a, 5));
    return _mm_cvtsd_f64(_mm_add_sd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1)));
}

#define f_quads TWO_QUADS
#define f_even_quads(a, b) _mm256_permute2f128_ps(a, b, 0x20)
#define f_odd_quads(a, b) _mm256_permute2f128_ps(a, b, 0x31)
#define VNNI(name) _mm256_##name##_avx_epi32
#define VNNI_FORM "%{vex%} "
