# What the kernels offer to the rest of the engine, and the plain data that they work on.
# Rows reach a kernel as an array of pointers, each to d floats (`single`) or d doubles.
from libc.stdint cimport int8_t, int64_t, uint8_t, uint16_t, uint64_t

from kmeans_c._engine.simd.cpu cimport cpu_prefetch, lowest_bit

ctypedef Py_ssize_t size
ctypedef const void* Row

cdef enum:
    MOST_LANES = 16  # of any instruction set; scratch arrays are padded to a multiple
    MOST_TILE = 64   # a tile is four vectors of rows
    FAN = 8          # children of a box
    BOX_COLUMNS = 8  # the most that boxes can have
    SINGLE_COST = 3  # of scoring a row against one centre, over its share of a panel
    RANKED_ROWS = 5  # at a time in `rank_rows`, as registers allow
    CELL_REACH = 1024  # in the frame: longer rows lie in no cell
    SKETCH = 32      # values in a sketch
    TRIAL_ROWS = 256  # in a block of k-means++
    TRIAL_WORDS = TRIAL_ROWS // 64
    BLOCK_ROWS = 8   # in one `block_squares`
    PRESCALE = 400   # sums work on values times 2^400, where no piece of a product underflows

cdef struct Matrix:
    char* data
    size count, d
    bint single

# Screens see (x - origin) * scale as float32, so that a typical row has a length near 1.
cdef struct Frame:
    size d
    double* origin
    float* origin32  # the same values; NULL unless the rows are float32
    double scale
    float scale32
    float floor      # a distance that covers every underflow, the exact formula's included

cdef struct Extent:  # per column
    double* low
    double* high     # NaN if the column has NaN or infinity, or perhaps a magnitude above 1e152
    double* finest   # the least magnitude above zero
    double* squares  # their sum, in no set order

# Exact sums: `depth` limbs of `width` int64 a cluster, each worth 2^-bits of the one before.
cdef struct Grid:
    size d, width, depth
    int bits
    bint weighted    # if so, the last 8 columns sum the weights
    int weight_top   # every weight is below 2^weight_top
    double step      # 2^-bits
    double* magic    # per column: adding this rounds a value to the first limb
    double* unit     # per column: turns a quotient of limbs into a mean

cdef struct TileCenters:
    size d
    float* plain     # d floats a centre
    float* doubled   # d + 1 floats a centre: -2c, then |c|^2
    int tag_bits     # enough for any centre's index
    float floor

cdef struct Ranking:  # of some centres, for the rows of one tile
    const int* ids   # ascending
    size count
    bint sharp       # which form of score to use
    float* scores    # out, unless NULL: a tile's worth for each centre
    const char* ahead  # rows to start loading meanwhile,
    size step          # this many bytes for each two centres
    float limits[MOST_TILE]  # out: per row, no centre that scores higher is nearest
    float seconds[MOST_TILE]  # out: per row, the runner-up's score

# The centres that can own each cell, in panels of `lanes`. Panel 0 is empty.
cdef struct CellMap:
    int bins[BOX_COLUMNS]
    uint16_t* homes  # per cell, its first panel
    uint8_t* more    # per panel, whether the next one belongs with it
    float* panels    # a vector for each column, and then the centres' indices

cdef struct Cut:
    size column
    double value  # infinite if there is nothing to cut

# Rows or centres as step * code, with one byte a code, or two if `fine`.
cdef struct Note:
    float step
    float square     # the squared length of step * code, shrunk by more than a score's rounding
    float error      # its distance from the true row

cdef struct Coded:
    size count
    size stride      # bytes a row, padded; a vector may be read past the last
    bint fine
    int8_t* codes
    Note* notes

cdef struct Panels:  # coded centres, `lanes` to a panel; a centre's place in them is its slot
    size count, slots
    size length      # bytes a centre, padded to four
    bint fine
    int8_t* codes    # each panel interleaves its centres four bytes at a time
    int8_t* flat     # the same codes centre by centre, padded to 64 bytes with zeros
    float* flat_notes  # per slot: its step, square, error and start
    int* start       # where a dot product with this centre starts, to cancel the rows' bias
    int* run_starts  # the same for each run of a panel, as two int16 a centre
    float* step      # times -2
    float* square    # infinite for an unused slot
    float* error
    float* worst     # per panel, the largest error

cdef struct Sketches:
    const Frame* frame
    const TileCenters* centers
    float* basis     # SKETCH floats a column: each direction's share of it, and a zero
    Frame inner      # leaves a sketch as it is
    Panels panels    # the centres' sketches

cdef struct Rival:
    int row, slot
    float lower

# One block of rows on its way through the groups of centres. Each of a row's bounds is stored plus
# the row's own coding error, which saves looking that up for every group.
cdef struct Sweep:
    Coded rows
    const Panels* panels
    size groups
    size span        # panels in a group; 0 for a group of one centre
    float* lower     # to every centre but the row's own: see `bound_at`
    float* upper     # per row, to its own centre; padded to 64 rows
    float* drift     # per group
    int* slot        # per row, its own centre's
    Rival* rivals    # out: every centre that may be nearest to a row that is not settled
    size room        # for rivals; a kernel that may have missed some returns this many or more
    size work        # out: the scores of whole panels; if `span` is 0, those that were saved
    void* scratch    # see `sweep_bytes`

cdef struct SparseRow:
    const double* values
    const int* columns
    size count
    size ahead  # this many more columns may be read, to fetch what later rows need

cdef struct SparseCenters:
    size count, pitch  # centres, and that padded
    float* columns     # `pitch` floats a column: -2c
    float* square      # infinite for padding
    double scale
    float floor

# Trial centres of k-means++ against one block of rows.
cdef struct Trials:
    size count
    size pitch       # floats between one trial's scores and the next
    float* scores    # estimated squared distances
    float* closest   # per row, its squared distance to the centres so far, in the frame
    float* slack     # per row, the error of any score that matters
    float* weight    # per row, at most 1; zero for padding
    uint64_t* flags  # out: per trial, TRIAL_WORDS words that mark the rows that may come closer
    double* gains    # added to: per trial, the least and the most that it may gain

# A block of rows in tiles of neighbours. A box is d lows, d highs, and its reach: the highest score
# that may bring one of its rows closer.
cdef struct Boxed:
    size count
    const float* tiles
    float* boxes     # the block's, and then each tile's
    float* closest   # as in Trials, and kept from pick to pick
    float* slack

cdef struct Kernels:
    int lanes
    int byte_run  # the 8-bit products that are summed in 16 bits at a time, or 0

    void (*squares)(const Row*, bint, const Matrix*, const int*, size, double*) noexcept nogil
    void (*squares_from)(Row, bint, const Matrix*, size, size, double*) noexcept nogil
    void (*roots)(double*, size) noexcept nogil
    bint (*block_squares)(const double*, const double*, size, size, double*) noexcept nogil
    void (*rough_squares)(Row, const Matrix*, size, const int*, size, Row, float*) noexcept nogil
    void (*rank_rows)(const Row*, size, const Matrix*, int*) noexcept nogil

    void (*survey)(const Row*, bint, size, size, Extent*) noexcept nogil
    Cut (*widest)(const Row*, bint, size, size) noexcept nogil
    double (*largest)(const Matrix*) noexcept nogil
    size (*differing)(const int*, const int64_t*, size, int*) noexcept nogil

    void (*move)(
        const Grid*, const Row*, bint, size, const double*, int64_t**, int64_t**, size
    ) noexcept nogil
    bint (*divide)(const Grid*, const int64_t*, double, double*) noexcept nogil

    void (*pack_lanes)(const Row*, bint, const Frame*, size, float*) noexcept nogil
    void (*pack_run)(Row, bint, const Frame*, float*) noexcept nogil
    void (*pack_center)(Row, bint, const Frame*, TileCenters*, size) noexcept nogil
    uint64_t (*rank)(const float*, const TileCenters*, Ranking*, int*) noexcept nogil
    uint64_t (*rank_all)(const float*, const TileCenters*, Ranking*, int*) noexcept nogil
    void (*shortlist)(
        const float*, const TileCenters*, size, const float*, uint64_t*
    ) noexcept nogil
    void (*try_tile)(const float*, const TileCenters*, Trials*, size) noexcept nogil

    size (*close_gaps)(float*, const float*, size, int*) noexcept nogil
    void (*measure_gaps)(const Ranking*, size, float*) noexcept nogil

    void (*copy_framed)(const Row*, bint, size, const Frame*, float*, size) noexcept nogil
    void (*pack_copied)(const float*, size, const int*, float*) noexcept nogil
    size (*list_due)(const float*, size, size, float, int*) noexcept nogil
    uint64_t (*postpone)(
        const Ranking*, const TileCenters*, const int*, const int*, float, float*, int*
    ) noexcept nogil

    void (*enclose)(const Row*, bint, size, size, double*) noexcept nogil
    void (*narrow)(const double*, const Matrix*, const int*, size, uint8_t*) noexcept nogil

    void (*find_cells)(const float*, const CellMap*, size, int*) noexcept nogil
    uint64_t (*rank_cells)(
        const float*, const TileCenters*, const CellMap*, int*, int*
    ) noexcept nogil

    bint (*code_rows)(const Row*, bint, size, const Frame*, Coded*, size, float*) noexcept nogil
    void (*code_panel)(const Row*, bint, size, const Frame*, Panels*, size, float*) noexcept nogil
    size (*score_all)(Sweep*) noexcept nogil
    size (*sweep)(Sweep*) noexcept nogil
    void (*try_coded)(const Coded*, const Panels*, Trials*) noexcept nogil

    void (*multiply)(const float*, size, size, size, const float*, size, float*) noexcept nogil
    void (*sketch_panel)(Sketches*, size) noexcept nogil
    uint64_t (*rank_sketched)(const Row*, bint, const Sketches*, void*, int*, size*) noexcept nogil

    void (*pack_columns)(const Row*, bint, const Frame*, size, size, float*, size) noexcept nogil
    size (*screen_sparse)(const SparseRow*, const SparseCenters*, float*, int*) noexcept nogil
    void (*try_sparse)(const SparseRow*, const SparseCenters*, float*, Trials*, size) noexcept nogil

    void (*to_floats)(const double*, size, double, float*) noexcept nogil
    void (*weigh)(const Trials*, size) noexcept nogil
    void (*box_tiles)(const Boxed*, size) noexcept nogil
    void (*set_reach)(const Boxed*, const TileCenters*, unsigned) noexcept nogil
    bint (*reach_box)(const float*, const float*, size, size) noexcept nogil
    void (*weigh_boxed)(const Boxed*, const TileCenters*, const float*, Trials*) noexcept nogil
    double (*mass)(const double*, const double*, size) noexcept nogil


cdef inline size ceil_div(size a, size b) noexcept nogil:
    return (a + b - 1) // b


cdef inline size padded(size a, size multiple) noexcept nogil:
    return ceil_div(a, multiple) * multiple


cdef inline size item_bytes(bint single) noexcept nogil:
    return 4 if single else 8


cdef inline void start_ranking(
    Ranking* ranking, const int* ids, size count, bint sharp, float* scores
) noexcept nogil:
    ranking.ids, ranking.count, ranking.sharp, ranking.scores = ids, count, sharp, scores
    ranking.ahead, ranking.step = <const char*>ids, 0


cdef inline void prefetch(const void* start, size count) noexcept nogil:
    cdef size at = 0
    while at < count:
        cpu_prefetch(<const char*>start + at)
        at += 64


cdef inline size list_bits(uint64_t bits, size first, int* out) noexcept nogil:
    """List the places of the set bits, counted from `first`, and return how many there are."""
    cdef size count = 0
    while bits:
        out[count] = <int>first + lowest_bit(bits)
        count += 1
        bits &= bits - 1
    return count


cdef inline Row row_of(const Matrix* m, size i) noexcept nogil:
    return m.data + i * m.d * item_bytes(m.single)


cdef inline double value_at(Row row, size j, bint single) noexcept nogil:
    return (<const float*>row)[j] if single else (<const double*>row)[j]


cdef inline double rough_limit(float least, size d) noexcept nogil:
    """A finite float32 square above this is surely not the least. Each errs by a relative
    (d + 8) u at most, and by what underflow takes."""
    return least * (1 + (d + 8) * 1.5e-7) + 1e-30


cdef inline float* bound_at(const Sweep* s, size row, size group) noexcept nogil:
    """Lower bounds lie in the order that they are tested in: 64 rows, then the next group."""
    return s.lower + ((row >> 6) * s.groups + group) * 64 + (row & 63)


cdef inline size sweep_bytes(size rows, size groups, size slots) noexcept nogil:
    """The scratch for `score_all` or `sweep`, on a multiple of 64 rows."""
    return max(68 * slots, rows * groups // 8 + 8 * rows + 128 * groups + 256)


cdef inline size sketch_bytes(size d, size k, size lanes) noexcept nogil:
    """The scratch for `rank_sketched`: 16 rows, and the scores and pairs of a vector of them."""
    return 64 * padded(d, 16) + 9 * padded(k, 16) * lanes
