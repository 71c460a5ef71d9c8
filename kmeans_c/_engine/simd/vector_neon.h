/* The primitives of vector.pxd for 64-bit Arm, with or without the 8-bit dot product. */
#include <arm_neon.h>
#define LANES 4
#define BYTE_REACH 127
#define BYTE_BIAS 0 /* both sides of the dot product are signed */
typedef float32x4_t vf;
typedef float64x2_t vd;
typedef int32x4_t vi;
typedef uint64x2_t vl;

#define f_set vdupq_n_f32
#define f_load vld1q_f32
#define f_store vst1q_f32
#define f_add vaddq_f32
#define f_sub vsubq_f32
#define f_mul vmulq_f32
#define f_div vdivq_f32
#define f_fma(a, b, c) vfmaq_f32(c, a, b)
#define f_abs vabsq_f32
#define f_sqrt vsqrtq_f32
#define f_less(a, b) four_bits(vcltq_f32(a, b))
#define f_where_less(a, b, x, y) vbslq_f32(vcltq_f32(a, b), x, y)
#define f_least vminvq_f32
#define f_total vaddvq_f32
#define f_narrow(a, b) vcvt_high_f32_f64(vcvt_f32_f64(a), b)
#define f_zip_low vzip1q_f32
#define f_zip_high vzip2q_f32
#define f_round vcvtnq_s32_f32
#define f_bits vreinterpretq_s32_f32
#define i_bits vreinterpretq_f32_s32
#define i_set vdupq_n_s32
#define i_load(p) vreinterpretq_s32_u8(vld1q_u8((const uint8_t *)(p)))
#define i_store(p, a) vst1q_u8((uint8_t *)(p), vreinterpretq_u8_s32(a))
#define i_store_shorts(p, a) vst1_s8(p, vreinterpret_s8_s16(vqmovn_s32(a)))
#define i_add vaddq_s32
#define i_min vminq_s32
#define i_max vmaxq_s32
#define i_and vandq_s32
#define i_xor veorq_s32
#define i_tag(a, keep, tag) vorrq_s32(vandq_s32(a, keep), tag)
#define i_total vaddvq_s32
#define i_float vcvtq_f32_s32
#define d_set vdupq_n_f64
#define d_load vld1q_f64
#define d_store vst1q_f64
#define d_widen(p) vcvt_f64_f32(vld1_f32(p))
#define d_add vaddq_f64
#define d_sub vsubq_f64
#define d_mul vmulq_f64
#define d_div vdivq_f64
#define d_abs vabsq_f64
#define d_sqrt vsqrtq_f64
#define d_product_error(a, b, product) vfmaq_f64(vnegq_f64(product), a, b)
#define d_less(a, b) two_bits(vcltq_f64(a, b))
#define d_differ(a, b) (3 ^ two_bits(vceqq_f64(a, b)))
#define d_where_less(a, b, x, y) vbslq_f64(vcltq_f64(a, b), x, y)
#define d_total vaddvq_f64
#define d_bits vreinterpretq_u64_f64
#define l_bits vreinterpretq_f64_u64
#define l_set vdupq_n_u64
#define l_load(p) vld1q_u64((const uint64_t *)(p))
#define l_store(p, a) vst1q_u64((uint64_t *)(p), a)
#define l_widen(p) vreinterpretq_u64_s64(vmovl_s32(vld1_s32(p)))
#define l_add vaddq_u64
#define l_sub vsubq_u64
#define l_high(a) vshrq_n_u64(a, 32)
#define l_low(a) vandq_u64(a, l_set(0xFFFFFFFF))
#define l_differ(a, b) (3 ^ two_bits(vceqq_u64(a, b)))

/* Arm's own minima return the NaN, or the other value; neither kind always returns b. */
OP vf f_min(vf a, vf b) { return f_where_less(a, b, a, b); }
OP vf f_max(vf a, vf b) { return f_where_less(b, a, a, b); }
OP vd d_min(vd a, vd b) { return d_where_less(a, b, a, b); }
OP vd d_max(vd a, vd b) { return d_where_less(b, a, a, b); }

OP unsigned four_bits(uint32x4_t m) { return vaddvq_u32(vandq_u32(m, (uint32x4_t){1, 2, 4, 8})); }
OP unsigned two_bits(vl m) { return (unsigned)vaddvq_u64(vandq_u64(m, (vl){1, 2})); }
OP vd d_first(const double *p, int n) { return (vd){n > 0 ? p[0] : 0, n > 1 ? p[1] : 0}; }
OP vd d_widen_first(const float *p, int n) { return (vd){n > 0 ? p[0] : 0, n > 1 ? p[1] : 0}; }

OP vf f_first(const float *p, int n) {
    return (vf){n > 0 ? p[0] : 0, n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, n > 3 ? p[3] : 0};
}

OP void i_store_bytes(int8_t *p, vi a) {
    int8x8_t bytes = vqmovn_s16(vqmovn_high_s32(vqmovn_s32(a), a));
    memcpy(p, &bytes, 4);
}

OP vi i_dot(vi sum, vi a, vi b) {
    int8x16_t x = vreinterpretq_s8_s32(a), y = vreinterpretq_s8_s32(b);
#ifdef SIMD_DOT
    return vdotq_s32(sum, x, y);
#else /* Two products within 127 * 127 fit in 16 bits. */
    int16x8_t low = vmull_s8(vget_low_s8(x), vget_low_s8(y));
    return vpadalq_s16(sum, vpaddq_s16(low, vmull_high_s8(x, y)));
#endif
}

OP vi i_dot_shorts(vi sum, vi a, vi b) {
    int16x8_t x = vreinterpretq_s16_s32(a), y = vreinterpretq_s16_s32(b);
    vi low = vmull_s16(vget_low_s16(x), vget_low_s16(y));
    return vaddq_s32(sum, vpaddq_s32(low, vmull_high_s16(x, y)));
}
