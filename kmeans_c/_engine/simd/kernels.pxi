# The body of each instruction set's module: every kernel, and the table that leads to them.
from libc.math cimport INFINITY, NAN, frexp, ldexp, sqrt, sqrtf
from libc.stdint cimport int8_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from kmeans_c._engine.simd.cpu cimport cpu_prefetch, lowest_bit
from kmeans_c._engine.simd.table cimport *
from kmeans_c._engine.simd.vector cimport *

include "common.pxi"
include "exact.pxi"
include "pairs.pxi"
include "survey.pxi"
include "limbs.pxi"
include "tiles.pxi"
include "ranks.pxi"
include "gaps.pxi"
include "boxes.pxi"
include "cells.pxi"
include "codes.pxi"
include "scores.pxi"
include "fresh.pxi"
include "singles.pxi"
include "sweep.pxi"
include "leads.pxi"
include "sketch.pxi"
include "sieve.pxi"
include "sparse.pxi"
include "trials.pxi"
include "reach.pxi"

cdef Kernels table = Kernels(
    lanes=LANES, byte_run=BYTE_RUN,
    squares=squares, squares_from=squares_from, roots=roots,
    block_squares=block_squares, rough_squares=rough_squares, rank_rows=rank_rows,
    survey=survey, widest=widest, largest=largest, differing=differing,
    move=move, divide=divide,
    pack_lanes=pack_lanes, pack_run=pack_run, pack_center=pack_center,
    rank=rank, rank_all=rank_all, shortlist=shortlist, try_tile=try_tile,
    close_gaps=close_gaps, measure_gaps=measure_gaps,
    copy_framed=copy_framed, pack_copied=pack_copied, list_due=list_due, postpone=postpone,
    enclose=enclose, narrow=narrow, find_cells=find_cells, rank_cells=rank_cells,
    code_rows=code_rows, code_panel=code_panel,
    score_all=score_all, sweep=sweep, try_coded=try_coded,
    multiply=multiply, sketch_panel=sketch_panel, rank_sketched=rank_sketched,
    pack_columns=pack_columns, screen_sparse=screen_sparse, try_sparse=try_sparse,
    to_floats=to_floats, weigh=weigh, mass=mass,
    box_tiles=box_tiles, set_reach=set_reach, reach_box=reach_box, weigh_boxed=weigh_boxed,
)
tabulate_bits()
address = <size_t>&table
