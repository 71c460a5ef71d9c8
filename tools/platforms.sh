#!/usr/bin/env bash
# Builds kmeans_c from its sdist for other Pythons, compilers and CPUs, and tests what it built.
#
#     tools/platforms.sh [step ...]     every step by default; docs/platforms.md describes them
#
# Runs on x86-64 Debian, from Python 3.14 with the `dev` extra, with micromamba on the PATH, after
#     apt install ccache clang gcc-aarch64-linux-gnu qemu-user wine wine64
#     pip install ziglang
# Other Pythons and tools come from conda-forge, and stay in $WORK for the next run.
set -euo pipefail
STEPS=(settings wheel no_avx avx512 arm windows clang old_gcc free_threaded newest oldest
    compile_only)
ROOT=$(cd "$(dirname "$0")/.." && pwd)
WORK=${WORK:-$ROOT/build/platforms}
RUN=$WORK/run
SOURCE=$RUN/source
PARITY=(tests/test_digest.py tests/test_parity.py)
export PATH=/usr/lib/ccache:$PATH UV_LINK_MODE=hardlink
unset OPENBLAS_CORETYPE # it would make NumPy use instructions that an emulated CPU lacks

conda() { # folder, then what micromamba should put there
    [ -d "$WORK/$1" ] || micromamba create -q -y -c conda-forge -p "$WORK/$1" "${@:2}"
}

install() { # folder, Python, requirements; leaves a fresh environment there
    uv venv -q --python "$2" "$RUN/$1"
    uv pip install -q --python "$RUN/$1" "${@:3}"
}

foreign_packages() { # folder, platform, requirements
    uv pip install -q --target "$RUN/$1" --python-platform "$2" --python-version 3.14 \
        "${@:3}" scipy pytest hypothesis
}

build() { # folder; builds the package into it, with every level, by whatever $CC is
    (cd "$SOURCE" && CIBUILDWHEEL=1 python setup.py build -b "build/$1" --build-lib "$RUN/$1") \
        >"$RUN/$1.log" 2>&1 || { grep -B1 -A4 'error:' "$RUN/$1.log" | cut -c -200; false; }
}

check() { # a command that starts Python, then "--", then options for pytest
    local python=()
    while [ "$1" != -- ]; do python+=("$1") && shift; done
    # Python under Wine starts only if its three streams are pipes.
    : | "${python[@]}" -c 'import kmeans_c; kmeans_c.show_config()' 2>&1 | cat
    : | "${python[@]}" -m pytest -q --tb=short -p no:cacheprovider "${@:2}" 2>&1 |
        tail -n 60 | tee "$RUN/pytest.log"
    grep -qE '^[0-9]+ passed' "$RUN/pytest.log" # under Wine, a crash can exit with 0
}

levels() { # the levels expected, then a command that starts Python
    "${@:2}" -c 'import kmeans_c; kmeans_c.show_config()' | grep -x "available .*: $1"
}

main_job() { # an environment, whose library and command must both cluster iris
    "$RUN/$1/bin/python" examples/iris.py
    "$RUN/$1/bin/kmeans-c" fit "$SOURCE/kmeans_c/datasets/iris.csv" -k 3 --seed 0
}

wheel() { # a Python version; sets $WHEEL to its repaired wheel, which is built once a run
    local out=$RUN/wheel-$1
    PYTHON=python
    if [[ $(python --version) != "Python $1."* ]]; then
        conda "python-$1" "python=$1"
        PYTHON=$WORK/python-$1/bin/python
    fi
    if [ ! -d "$out" ]; then
        CIBUILDWHEEL=1 uv build -q --wheel --python "$PYTHON" -o "$out/raw" "$SOURCE"
        auditwheel repair -w "$out" "$out"/raw/*.whl 2>"$out/log"
    fi
    WHEEL=$(echo "$out"/*.whl)
}

step_settings() {
    for platform in linux:x86_64,aarch64 macos:x86_64,arm64 windows:AMD64; do
        cibuildwheel --print-build-identifiers --platform "${platform%:*}" \
            --archs "${platform#*:}" "$SOURCE" | xargs | grep cp315
    done
    conda actionlint actionlint
    "$WORK/actionlint/bin/actionlint" "$ROOT"/.github/workflows/*.yml
    twine check --strict "$RUN"/sdist/*
}

step_wheel() {
    wheel 3.15
    du -b "$WHEEL"
    [ "$(stat -c %s "$WHEEL")" -lt 3000000 ]
    if python -m zipfile -l "$WHEEL" | grep '\.libs/'; then false; fi
    install alone "$PYTHON" "$WHEEL"
    "$RUN/alone/bin/python" examples/iris.py
    uv pip install -q --python "$RUN/alone" "${WHEEL}[cli]"
    main_job alone
    uv pip install -q --python "$RUN/alone" pytest hypothesis scipy
    check "$RUN/alone/bin/python" -- tests/test_{digest,saved,cli}.py
    twine check --strict "$WHEEL"
}

step_no_avx() {
    wheel 3.15
    install no_avx "$PYTHON" "$WHEEL" pytest hypothesis scipy
    levels "baseline" qemu-x86_64 -cpu Nehalem "$RUN/no_avx/bin/python"
    levels "baseline" qemu-x86_64 -cpu SandyBridge "$RUN/no_avx/bin/python" 2>/dev/null
    levels "baseline, avx2" qemu-x86_64 -cpu Haswell "$RUN/no_avx/bin/python" 2>/dev/null
    check qemu-x86_64 -cpu Nehalem "$RUN/no_avx/bin/python" -- tests/test_digest.py
}

step_avx512() { # QEMU lacks these levels, so the avx2 module is built to hold each in turn
    conda simde simde
    for defines in -DSIMD_AVX512 "-DSIMD_AVX512 -DSIMD_VNNI" -DSIMD_VNNI; do
        cat >"$RUN/cc" <<END
[[ "\$*" != *kernels_avx2.c* ]] || set -- "\$@" $defines -Wno-psabi \\
    -I$WORK/simde/include -include $ROOT/tools/emulated_avx512.h
exec clang "\$@"
END
        rm -f "$RUN"/avx512/kmeans_c/_engine/simd/kernels_avx2.*.so
        CC="bash $RUN/cc" LDSHARED="clang -shared" build avx512
        PYTHONPATH=$RUN/avx512 KMEANS_C_SIMD=avx2 python -c "
from kmeans_c._engine.simd import dispatch
assert dispatch.lanes() == (16 if 'AVX512' in '$defines' else 8)"
        check env "PYTHONPATH=$RUN/avx512" python -- "${PARITY[@]}" tests/test_{margins,seeding}.py
    done
}

step_arm() {
    conda python-arm --platform linux-aarch64 python=3.14
    foreign_packages arm aarch64-manylinux_2_28 numpy
    CC=aarch64-linux-gnu-gcc CFLAGS="-I$WORK/python-arm/include/python3.14" \
        SETUPTOOLS_EXT_SUFFIX=.so \
        LDSHARED="aarch64-linux-gnu-gcc -shared" _PYTHON_HOST_PLATFORM=linux-aarch64 build arm
    local qemu=(env "PYTHONPATH=$RUN/arm" qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu)
    local python=$WORK/python-arm/bin/python3
    levels "baseline, neon" "${qemu[@]}" cortex-a53 "$python"
    levels "baseline, neon, neon_dot" "${qemu[@]}" neoverse-n1 "$python"
    check "${qemu[@]}" neoverse-n1 "$python" -- "${PARITY[@]}"
}

step_windows() {
    conda python-windows --platform win-64 python=3.14
    foreign_packages windows x86_64-pc-windows-msvc numpy
    local home=$WORK/python-windows cc="python -m ziglang cc -target x86_64-windows-gnu"
    CC=$cc CFLAGS="-I$home/include -DMS_WIN64" SETUPTOOLS_EXT_SUFFIX=.pyd \
        LDSHARED="$cc -shared $home/libs/python314.lib" build windows
    # A prefix links to /, which setuptools would search if it lay in the checkout.
    WINEPREFIX=$(mktemp -d) && export WINEPREFIX && trap 'rm -rf "$WINEPREFIX"' EXIT
    # Wine 8 lacks parts of WMI, which Python can do without, and of the C runtime, which conda brings.
    rm -f "$home/DLLs/_wmi.pyd"
    check env WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b "PYTHONPATH=$RUN/windows" \
        "WINEPATH=$home/Library/bin" wine "$home/python.exe" -- "${PARITY[@]}"
}

step_clang() {
    CC=clang LDSHARED="clang -shared" build clang
    check env "PYTHONPATH=$RUN/clang" python -- "${PARITY[@]}"
}

step_old_gcc() { # GCC 10 lacks AVX-VNNI. This is also the install from a git URL.
    conda gcc-10 gcc_linux-64=10
    CC=$WORK/gcc-10/bin/x86_64-conda-linux-gnu-gcc \
        install git python "kmeans_c[cli] @ git+file://$ROOT" pytest hypothesis scipy
    if find "$RUN/git" -name 'kernels_avx2_vnni*' | grep .; then false; fi
    main_job git
    check "$RUN/git/bin/python" -- tests/test_digest.py
}

step_free_threaded() {
    conda python-free python-freethreading=3.14
    install free "$WORK/python-free/bin/python" "$SOURCE" pytest hypothesis scikit-learn \
        matplotlib tqdm "dask[array,dataframe,distributed]"
    "$RUN/free/bin/python" -c 'import sys, kmeans_c; assert not sys._is_gil_enabled()'
    check "$RUN/free/bin/python" -- --ignore-glob '*test_cli*' # no Polars for this Python
}

suite() { # a Python version, and a NumPy; runs every test on the installed wheel
    wheel "$1"
    install "$1" "$PYTHON" "${WHEEL}[test]" "$2"
    "$RUN/$1/bin/python" --version
    check "$RUN/$1/bin/python" --
}

step_newest() { suite 3.15 numpy; }

step_oldest() { suite 3.14 numpy==2.3.2; }

step_compile_only() { # Zig carries these systems' C headers. Nothing is linked.
    cat >"$RUN/zig" <<'END' # Zig has its own spelling of one flag
exec python -m ziglang cc "${@/-march=armv8.2-a/-mcpu=generic+v8_2a}"
END
    for target in {x86_64,aarch64}-{linux-musl,macos}; do
        echo "$target"
        CC="bash $RUN/zig -target $target" LDSHARED=true \
            _PYTHON_HOST_PLATFORM=${target%%-*} build "$target"
    done
}

# The tests run beside everything in the sdist but the package, so they see only what is installed.
rm -rf "$RUN" && mkdir -p "$SOURCE" "$RUN/tests"
(cd "$ROOT" && python -m build --sdist --no-isolation -o "$RUN/sdist") >"$RUN/sdist.log" 2>&1
tar -xf "$RUN"/sdist/* --strip-components 1 -C "$SOURCE"
cp -r "$SOURCE"/{tests,docs,examples,README.md,pyproject.toml} "$RUN/tests"
cd "$RUN/tests"
[ $# -gt 0 ] || set -- "${STEPS[@]}"
failed=
set +e
for step; do
    echo "== $step (at $SECONDS s)"
    (set -e && "step_$step") # a failure ends this step alone; within `||` it would be ignored
    [ $? = 0 ] || failed+=" $step"
done
echo "== done in $SECONDS s; failed:${failed:- none}"
[ -z "$failed" ]
