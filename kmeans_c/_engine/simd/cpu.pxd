from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef extern from "cpu.h" nogil:
    # Sequentially consistent; add and swap return the old value.
    int64_t shared_get(int64_t* place)
    int64_t shared_add(int64_t* place, int64_t value)
    int64_t shared_swap(int64_t* place, int64_t value)
    void cpu_pause()
    void cpu_yield()
    void cpu_prefetch(const void* place)
    double cpu_seconds()
    int lowest_bit(uint64_t bits)
    const bint CPU_ARM
    bint cpu_has_dot()
    uint32_t cpu_id(int leaf, int subleaf, int index)
    uint32_t cpu_saved_state()
