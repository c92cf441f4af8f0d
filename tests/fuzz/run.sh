#!/bin/sh
# Fuzz the readers: tests/fuzz/run.sh lines|files [seconds]
# Needs clang, and atheris and the test extra in the current Python. Works in build/fuzz.
set -eu
cd "$(dirname "$0")/../.."
target=$1
work=build/fuzz
python setup.py -q build_ext -i
rm -rf "$work/src"
mkdir -p "$work/corpus-$target"
cp -Rp src "$work"
cd "$work"

# The modules that take input are built again, with bounds checks.
modules="_readers/line_parser _data/csr _data/encoder _data/objects"
sources=
for module in $modules _data/tables/cell_parser; do
    rm "src/ufim/$module".*so
    sources="$sources src/ufim/$module.pyx"
done
flags="-I$PWD/src/ufim -O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all"
flags="$flags -fno-sanitize=pointer-overflow"  # Cython adds 0 to NULL in a call without arguments
PYTHONPATH=src CC=clang LDSHARED="clang -shared" CFLAGS="$flags" \
    cythonize -q -i -3 -X wraparound=False,cdivision=True,auto_pickle=False \
    -X show_performance_hints=False $sources

export PYTHONPATH="src:../../tests/helpers"
python - "corpus-$target" <<'PYTHON'
import ast, gzip, io, pathlib, sys
import numpy

# Every text in the readers' tests is a seed, behind a byte that chooses the options.
files = sorted(pathlib.Path("../../tests/readers").glob("test_*.py"))
tests = ast.parse("".join(file.read_text("utf-8") for file in files))
texts = {node.value for node in ast.walk(tests) if isinstance(node, ast.Constant)}
seeds = sorted(text.encode() for text in texts if isinstance(text, str) and "\n" in text)
numpy.save(matrix := io.BytesIO(), numpy.eye(2))
for number, seed in enumerate([*seeds, b'[{"a": 0.5}]', matrix.getvalue(), gzip.compress(b"a:0.5")]):
    for flags in range(4):
        pathlib.Path(sys.argv[1], f"seed-{number}-{flags}").write_bytes(bytes([flags]) + seed)
PYTHON

runtime=$(python -c "import atheris; print(atheris.path())")/asan_with_fuzzer.so
LD_PRELOAD=$runtime ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc \
    python ../../tests/fuzz/fuzz_read.py "$target" "corpus-$target" \
    -max_total_time="${2:-600}" -max_len=512 -timeout=20 -print_final_stats=1
