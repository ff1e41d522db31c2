#!/usr/bin/env bash
# Run the kernel's tests under AddressSanitizer and UBSan, with and without vector instructions.
set -euo pipefail
python=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r src/tallybayes "$work"
include=$("$python" -c 'import sysconfig; print(sysconfig.get_paths()["include"])')

for variant in -UTALLYBAYES_PORTABLE -DTALLYBAYES_PORTABLE; do
    gcc -shared -fPIC -g -O1 -ffp-contract=off -Wall -Werror "$variant" \
        -fsanitize=address,undefined -fno-sanitize-recover=all \
        -DPy_LIMITED_API=0x030B0000 -I"$include" src/tallybayes/kernel/c/*.c \
        -o "$work/tallybayes/kernel/_compiled.abi3.so"
    # Python itself never frees everything, so leaks are not looked for.
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
        ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc PYTHONPATH="$work" SANITIZED_KERNEL="$work" \
        "$python" -m pytest -q -p no:cacheprovider --capture=sys tests/kernel
done
