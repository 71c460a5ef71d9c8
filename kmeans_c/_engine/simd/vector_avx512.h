/* The primitives of vector.pxd for AVX-512 F, BW, DQ and VL, with or without VNNI. */
#include <immintrin.h>
#define X86(name) _mm512_##name
#define LANES 16
typedef __m512 vf;
typedef __m512d vd;
typedef __m512i vi;
typedef __m512i vl;
#define FIRST(n) ((1u << (n)) - 1)

#define f_first(p, n) _mm512_maskz_loadu_ps(FIRST(n), p)
#define f_less(a, b) _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ)
#define f_where_less(a, b, x, y) _mm512_mask_blend_ps(f_less(a, b), y, x)
#define f_least _mm512_reduce_min_ps
#define f_total _mm512_reduce_add_ps
#define f_bits _mm512_castps_si512
#define i_bits _mm512_castsi512_ps
#define i_load _mm512_loadu_si512
#define i_store _mm512_storeu_si512
#define i_and _mm512_and_si512
#define i_xor _mm512_xor_si512
#define i_tag(a, keep, tag) _mm512_ternarylogic_epi32(a, keep, tag, 0xEA)
#define i_total _mm512_reduce_add_epi32
#define i_store_bytes(p, a) _mm_storeu_si128((__m128i *)(p), _mm512_cvtsepi32_epi8(a))
#define d_first(p, n) _mm512_maskz_loadu_pd(FIRST(n), p)
#define d_widen(p) _mm512_cvtps_pd(_mm256_loadu_ps(p))
#define d_widen_first(p, n) _mm512_cvtps_pd(_mm256_maskz_loadu_ps(FIRST(n), p))
#define d_less(a, b) _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ)
#define d_differ(a, b) _mm512_cmp_pd_mask(a, b, _CMP_NEQ_UQ)
#define d_where_less(a, b, x, y) _mm512_mask_blend_pd(d_less(a, b), y, x)
#define d_bits _mm512_castpd_si512
#define l_bits _mm512_castsi512_pd
#define l_set _mm512_set1_epi64
#define l_widen(p) _mm512_cvtepi32_epi64(_mm256_loadu_si256((const __m256i *)(p)))
#define l_differ _mm512_cmpneq_epi64_mask

OP vf f_narrow(vd a, vd b) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(a)), _mm512_cvtpd_ps(b), 1);
}

OP vf f_across_quads(vf a) {
    a = _mm512_add_ps(a, _mm512_shuffle_f32x4(a, a, 0x4E));
    return _mm512_add_ps(a, _mm512_shuffle_f32x4(a, a, 0xB1));
}

OP double d_total(vd a) {
    a = _mm512_add_pd(a, _mm512_permute_pd(a, 0x55));
    a = _mm512_add_pd(a, _mm512_permutex_pd(a, 0x4E));
    return _mm_cvtsd_f64(_mm_add_sd(_mm512_castpd512_pd128(a), _mm512_extractf64x2_pd(a, 2)));
}

#define f_quads(p, j) \
    _mm512_insertf32x8(_mm512_castps256_ps512(TWO_QUADS(p, j)), TWO_QUADS((p) + 8, j), 1)
#define f_even_quads(a, b) _mm512_shuffle_f32x4(a, b, 0x88)
#define f_odd_quads(a, b) _mm512_shuffle_f32x4(a, b, 0xDD)
#define i_store_shorts(p, a) _mm256_storeu_si256((__m256i *)(p), _mm512_cvtsepi32_epi16(a))
#define VNNI(name) _mm512_##name##_epi32
#define VNNI_FORM ""
