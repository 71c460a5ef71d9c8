# The vector operations that each instruction set supplies. The prefix names the lane type:
# f is float, d double, i int32 and l int64. Loads and stores need no alignment.
# A comparison returns one bit a lane; NaN is never less, and always differs.
from libc.stdint cimport int8_t, int64_t


cdef extern from "vector.h" nogil:
    enum:
        LANES       # floats in a vector
        DLANES      # doubles in a vector
        BYTE_BIAS   # i_dot's first side holds a signed byte plus this, 0 or 128
        BYTE_REACH  # its second side holds a value within this reach of zero
        BYTE_RUN    # bytes in a run of i_dot_run, or 0 where i_dot is as fast

    ctypedef void apart "APART void"  # never inlined, so that its loops get all the registers

    ctypedef struct vf:
        pass
    ctypedef struct vd:
        pass
    ctypedef struct vi:
        pass
    ctypedef struct vl:
        pass

    vf f_set(float x)
    vf f_load(const float* p)
    vf f_load_once(const float* p)  # for a value with several uses
    vf f_first(const float* p, int n)  # reads n lanes only; the rest are zero
    vf f_quads(const float** p, Py_ssize_t j)  # quad i is read from p[4 * i] + j
    vf f_narrow(vd low, vd high)
    void f_store(float* p, vf a)
    vf f_add(vf a, vf b)
    vf f_sub(vf a, vf b)
    vf f_mul(vf a, vf b)
    vf f_div(vf a, vf b)
    vf f_fma(vf a, vf b, vf c)  # a * b + c, fused or not: for screens only
    vf f_min(vf a, vf b)  # min and max return b if either is NaN
    vf f_max(vf a, vf b)
    vf f_abs(vf a)
    vf f_sqrt(vf a)
    unsigned f_less(vf a, vf b)
    vf f_where_less(vf a, vf b, vf then, vf otherwise)
    float f_least(vf a)
    float f_total(vf a)
    vf f_pair_totals(vf a)  # lanes 0 and 1 of each four get the total of those; so do 2 and 3
    vf f_zip_low(vf a, vf b)   # a0 b0 a1 b1, within each quad of four lanes
    vf f_zip_high(vf a, vf b)  # a2 b2 a3 b3
    vf f_even_quads(vf a, vf b)  # those of a, then those of b
    vf f_odd_quads(vf a, vf b)
    vi f_round(vf a)
    vi f_bits(vf a)

    vi i_set(int x)
    vi i_set_bytes(const int8_t* p)  # these four bytes in every lane
    vi i_load(const void* p)
    void i_store(void* p, vi a)
    void i_store_bytes(int8_t* p, vi a)
    void i_store_shorts(int8_t* p, vi a)
    vi i_add(vi a, vi b)
    vi i_min(vi a, vi b)
    vi i_max(vi a, vi b)
    vi i_and(vi a, vi b)
    vi i_xor(vi a, vi b)
    vi i_tag(vi a, vi keep, vi tag)  # (a & keep) | tag
    vi i_dot(vi total, vi biased, vi signed_bytes)  # adds four products of bytes to each lane
    vi i_dot_shorts(vi total, vi a, vi b)  # adds two products of int16 to each lane
    vi i_dot_run(vi run, vi biased, vi signed_bytes)  # two products to each int16, wrapping
    vi i_end_run(vi total, vi run)  # adds its two int16 to each lane
    int i_total(vi a)
    vf i_float(vi a)
    vf i_bits(vi a)

    vd d_set(double x)
    vd d_load(const double* p)
    vd d_first(const double* p, int n)
    vd d_widen(const float* p)
    vd d_widen_first(const float* p, int n)
    void d_store(double* p, vd a)
    vd d_add(vd a, vd b)
    vd d_sub(vd a, vd b)
    vd d_mul(vd a, vd b)
    vd d_div(vd a, vd b)
    vd d_min(vd a, vd b)
    vd d_max(vd a, vd b)
    vd d_abs(vd a)
    vd d_sqrt(vd a)
    vd d_product_error(vd a, vd b, vd product)  # a * b - product, rounded once
    unsigned d_less(vd a, vd b)
    unsigned d_differ(vd a, vd b)
    vd d_where_less(vd a, vd b, vd then, vd otherwise)
    double d_total(vd a)  # neighbours first: (0 + 1) + (2 + 3)
    vl d_bits(vd a)

    vl l_set(int64_t x)
    vl l_load(const int64_t* p)
    vl l_widen(const int* p)
    void l_store(int64_t* p, vl a)
    vl l_add(vl a, vl b)
    vl l_sub(vl a, vl b)
    vl l_high(vl a)  # the upper and lower 32 bits, unsigned
    vl l_low(vl a)
    unsigned l_differ(vl a, vl b)
    vd l_bits(vl a)
