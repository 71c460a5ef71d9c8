#!/bin/sh
# Runs the tests on a build with AddressSanitizer, UBSan and Cython's bounds checks, then the
# threaded tests on one with ThreadSanitizer. Needs Linux and GCC.
#
#   tools/sanitize.sh                           both
#   tools/sanitize.sh address|thread [ARG...]   one, with these arguments for pytest
set -eu
cd "$(dirname "$0")/.."
python=${PYTHON:-python}

if [ $# -eq 0 ]; then
    tools/sanitize.sh address
    exec tools/sanitize.sh thread
fi
kind=$1
shift
case $kind in
    address) checks=address,undefined runtime=libasan.so ;;
    thread)
        checks=thread runtime=libtsan.so
        [ $# -gt 0 ] || set -- tests/test_threads.py tests/test_differential.py tests/test_seeding.py
        ;;
    *) echo "usage: $0 [address|thread [pytest arguments]]" >&2; exit 2 ;;
esac

export KMEANS_C_SANITIZE=$checks
"$python" setup.py --quiet build

# The safe path keeps the checkout's own build from being imported. With plain malloc, small
# buffers get guard zones too. Python frees little at exit, so leaks have a test of their own.
export PYTHONPATH="$PWD/build/check-$(echo $checks | tr , -)/lib" PYTHONSAFEPATH=1
export PYTHONMALLOC=malloc OPENBLAS_NUM_THREADS=1
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
export TSAN_OPTIONS=halt_on_error=1:die_after_fork=0
# C++ extensions can only throw under a sanitizer if their library is there from the start.
preload="$(${CC:-gcc} -print-file-name=$runtime) $(${CC:-gcc} -print-file-name=libstdc++.so)"
LD_PRELOAD=$preload exec "$python" -m pytest --capture=sys "$@"
