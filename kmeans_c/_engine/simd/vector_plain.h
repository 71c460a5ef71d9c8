/* The primitives of vector.pxd in portable C, for any CPU. Compilers vectorise most of them. */
#define LANES 4
#define BYTE_REACH 127
#define BYTE_BIAS 128
typedef struct { float v[4]; } vf;
typedef struct { double v[2]; } vd;
typedef struct { int32_t v[4]; } vi;
typedef struct { uint64_t v[2]; } vl;

#define EACH(type) for (int i = 0; i < (int)(sizeof(type) / sizeof(((type *)0)->v[0])); i++)
#define MAP(type, head, lane) OP type head { type r; EACH(type) r.v[i] = (lane); return r; }
#define TEST(type, name, op) \
    OP unsigned name(type a, type b) { unsigned r = 0; EACH(type) r |= (A op B) << i; return r; }
#define COPY(type, head, from) OP type head { type r; memcpy(&r, from, 16); return r; }
#define A a.v[i]
#define B b.v[i]
#define COMMON(t, type, number) \
    MAP(type, t##_set(number x), x) \
    COPY(type, t##_load(const void *p), p) \
    OP void t##_store(void *p, type a) { memcpy(p, &a, 16); } \
    MAP(type, t##_add(type a, type b), A + B) \
    MAP(type, t##_sub(type a, type b), A - B) \
    MAP(type, t##_min(type a, type b), A < B ? A : B) \
    MAP(type, t##_max(type a, type b), A > B ? A : B) \
    TEST(type, t##_differ, !=)
#define FLOATING(t, type, number, suffix) \
    COMMON(t, type, number) \
    MAP(type, t##_first(const number *p, int n), i < n ? p[i] : 0) \
    MAP(type, t##_mul(type a, type b), A * B) \
    MAP(type, t##_div(type a, type b), A / B) \
    MAP(type, t##_sqrt(type a), sqrt##suffix(A)) \
    MAP(type, t##_abs(type a), fabs##suffix(A)) \
    MAP(type, t##_where_less(type a, type b, type x, type y), A < B ? x.v[i] : y.v[i]) \
    TEST(type, t##_less, <)

FLOATING(f, vf, float, f)
FLOATING(d, vd, double, )
COMMON(i, vi, int32_t)
COMMON(l, vl, uint64_t)
COPY(vi, f_bits(vf a), &a)
COPY(vf, i_bits(vi a), &a)
COPY(vl, d_bits(vd a), &a)
COPY(vd, l_bits(vl a), &a)
MAP(vf, f_fma(vf a, vf b, vf c), A * B + c.v[i])
MAP(vf, f_narrow(vd a, vd b), (float)(i < 2 ? a.v[i % 2] : b.v[i % 2]))
MAP(vi, f_round(vf a), fabsf(A) < 1e9f ? (int32_t)(A + copysign(0.5, A)) : 0)
MAP(vf, i_float(vi a), (float)A)
MAP(vi, i_and(vi a, vi b), A & B)
MAP(vi, i_xor(vi a, vi b), A ^ B)
MAP(vi, i_tag(vi a, vi b, vi tag), (A & B) | tag.v[i])
MAP(vd, d_widen(const float *p), p[i])
MAP(vd, d_widen_first(const float *p, int n), i < n ? p[i] : 0)
MAP(vd, d_product_error(vd a, vd b, vd p), fma(A, B, -p.v[i]))
MAP(vl, l_widen(const int *p), (int64_t)p[i])
MAP(vl, l_high(vl a), A >> 32)
MAP(vl, l_low(vl a), (uint32_t)A)
#define BYTES(k) ((uint8_t)(A >> 8 * k) * (int8_t)(B >> 8 * k))
MAP(vi, i_dot(vi sum, vi a, vi b), sum.v[i] + BYTES(0) + BYTES(1) + BYTES(2) + BYTES(3))
#define SHORTS(k) ((int16_t)(A >> 16 * k) * (int16_t)(B >> 16 * k))
MAP(vi, i_dot_shorts(vi sum, vi a, vi b), sum.v[i] + SHORTS(0) + SHORTS(1))
OP void i_store_shorts(int8_t *p, vi a) { EACH(vi) { int16_t x = (int16_t)A; memcpy(p + 2 * i, &x, 2); } }
OP float f_least(vf a) { float r = a.v[0]; EACH(vf) r = A < r ? A : r; return r; }
OP float f_total(vf a) { return (a.v[0] + a.v[1]) + (a.v[2] + a.v[3]); }
OP int i_total(vi a) { return a.v[0] + a.v[1] + a.v[2] + a.v[3]; }
OP double d_total(vd a) { return a.v[0] + a.v[1]; }
OP void i_store_bytes(int8_t *p, vi a) { EACH(vi) p[i] = (int8_t)A; }
MAP(vf, f_zip_low(vf a, vf b), (i % 2 ? b : a).v[i / 2])
MAP(vf, f_zip_high(vf a, vf b), (i % 2 ? b : a).v[2 + i / 2])
#undef A
#undef B
