"""The one place that runs work in parallel.

Workers live for one public call, so a fork inherits nothing. They never touch Python. The calling
thread works too, and alone answers Ctrl-C. Who runs which chunk never changes a result.
"""
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_start_new_thread,
)
from libc.stdint cimport int64_t

from kmeans_c._engine.simd.cpu cimport (
    cpu_pause,
    cpu_seconds,
    cpu_yield,
    shared_add,
    shared_get,
    shared_swap,
)
from kmeans_c._engine.simd.table cimport ceil_div, padded, size

cdef double SPIN_SECONDS = 1e-3   # waking a sleeper takes longer than a whole small epoch
cdef double CHECK_SECONDS = 0.04  # taking the GIL can cost 5 ms beside a busy Python thread
cdef double CHUNK_CYCLES = 4e5


cdef inline void idle(size turn) noexcept nogil:
    if turn % 32 == 31:
        cpu_yield()
    else:
        cpu_pause()


cdef inline size next_chunk(Board* board, int thread) noexcept nogil:
    """From the thread's own share if it can, whose rows are still in its cache from the last job.

    A claim has been made, so some share has a chunk left.
    """
    cdef int64_t chunk
    while True:
        chunk = shared_add(&board.shares[thread].next, 1)
        if chunk < board.shares[thread].stop:
            return chunk
        thread = (thread + 1) % board.threads


cdef bint work_once(Board* board, int thread) noexcept nogil:
    """Claim a chunk and run it. The job cannot end, or change, while a claim is unfinished."""
    if shared_get(&board.unclaimed) <= 0:
        return False
    if shared_add(&board.unclaimed, -1) <= 0:
        return False
    cdef size start = next_chunk(board, thread) * board.chunk
    if not shared_get(&board.cancelled):
        board.task(board.job, start, min(start + board.chunk, board.total), thread)
    shared_add(&board.unfinished, -1)
    return True


cdef inline bint called(Board* board) noexcept nogil:
    return shared_get(&board.unclaimed) > 0 or shared_get(&board.closing)


cdef void wait_for_call(Worker* me) noexcept nogil:
    cdef double until = cpu_seconds() + SPIN_SECONDS
    cdef size turn = 0
    while not called(me.board):
        idle(turn)
        turn += 1
        if turn % 32 == 0 and cpu_seconds() > until:
            shared_swap(&me.asleep, 1)
            # Whoever clears the flag decides: if that was `wake`, the alarm must be heard.
            if not called(me.board) or not shared_swap(&me.asleep, 0):
                PyThread_acquire_lock(me.alarm, WAIT_LOCK)
            return


cdef void wake(Worker* workers, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        if shared_swap(&workers[i].asleep, 0):
            PyThread_release_lock(workers[i].alarm)


cdef void serve(void* worker) noexcept nogil:
    cdef Worker* me = <Worker*>worker
    while not shared_get(&me.board.closing):
        if not work_once(me.board, me.thread):
            wait_for_call(me)
    shared_add(&me.board.alive, -1)


cdef int check_signals() except -1 with gil:
    return PyErr_CheckSignals()


cdef class Team:
    """Up to `threads` threads, started when first needed. Use it in a `with` block."""

    def __cinit__(self, int threads):
        self.threads = threads

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        self.close()

    cdef int hire(self) except -1 nogil:
        """Start the workers. If the system refuses one, those already there do all the work."""
        cdef Worker* worker
        with gil:
            self.workers = <Worker*>PyMem_Malloc(self.threads * (sizeof(Worker) + sizeof(Share)))
            if self.workers == NULL:
                raise MemoryError
            self.board.threads = self.threads
            self.board.shares = <Share*>(self.workers + self.threads)
            while self.started < self.threads - 1:
                worker = &self.workers[self.started]
                worker[0] = Worker(&self.board, self.started + 1, 0, PyThread_allocate_lock())
                if worker.alarm == NULL:
                    break
                PyThread_acquire_lock(worker.alarm, WAIT_LOCK)
                if <long>PyThread_start_new_thread(serve, worker) == -1:
                    PyThread_free_lock(worker.alarm)
                    break
                shared_add(&self.board.alive, 1)
                self.started += 1
        return 0

    cpdef close(self):
        """End the workers. A later job starts new ones."""
        cdef size turn = 0
        cdef int i
        if self.workers == NULL:
            return
        shared_swap(&self.board.closing, 1)
        wake(self.workers, self.started)
        while shared_get(&self.board.alive):
            idle(turn)
            turn += 1
        for i in range(self.started):
            PyThread_free_lock(self.workers[i].alarm)
        PyMem_Free(self.workers)
        self.workers, self.started, self.board.closing = NULL, 0, 0

    cdef size chunk(self, size total, double cycles_each, size multiple) noexcept nogil:
        """Items for one chunk: enough to repay claiming it, few enough to share out evenly."""
        cdef double items = CHUNK_CYCLES / cycles_each
        if self.threads > 1:
            items = min(items, max(<double>total / (8 * self.threads), items / 64))
        return padded(<size>items + 1, multiple)

    cdef int attend(self) except -1 nogil:
        cdef double now = cpu_seconds()
        if now > self.next_check:
            if self.next_check:
                check_signals()
            self.next_check = now + CHECK_SECONDS
        return 0

    cdef int run(self, Task task, void* job, size total, size chunk) except -1 nogil:
        """Call the task on every chunk of range(total), and return when all are done."""
        cdef Board* board = &self.board
        cdef size thread, start = 0, chunks = ceil_div(total, chunk)
        if self.threads == 1 or total <= chunk:
            while start < total:
                task(job, start, min(start + chunk, total), 0)
                self.attend()
                start += chunk
            return 0
        if self.workers == NULL:
            self.hire()
        cdef double began = cpu_seconds()
        board.task, board.job, board.total, board.chunk = task, job, total, chunk
        for thread in range(self.threads):
            board.shares[thread].next = thread * chunks // self.threads
            board.shares[thread].stop = (thread + 1) * chunks // self.threads
        shared_swap(&board.cancelled, 0)
        shared_swap(&board.unfinished, chunks)
        shared_swap(&board.unclaimed, chunks)
        wake(self.workers, self.started)
        try:
            while work_once(board, 0):
                self.attend()
        finally:
            # Chunks remain only after an error. Either way no worker may outlive the job's memory.
            if shared_get(&board.unclaimed) > 0:
                shared_swap(&board.cancelled, 1)
            while shared_get(&board.unfinished):
                if not work_once(board, 0):
                    idle(start)
                    start += 1
        self.shared_seconds += cpu_seconds() - began
        return 0

    def __dealloc__(self):
        Team.close(self)
