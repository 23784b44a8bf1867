#!/bin/sh
set -eu
cd "$(dirname "$0")"
for pair in amd64:x86_64 arm64:aarch64; do
  clang-22 --target="${pair#*:}-linux-gnu" -O2 -Wall -Werror -ffreestanding -fno-stack-protector -fPIC -fvisibility=hidden -mno-outline-atomics -Wno-unused-command-line-argument -Wno-option-ignored \
    -fno-ident -shared -nostdlib -fuse-ld=lld -Wl,--no-undefined,--strip-all,--build-id=none tool.c -o "${pair%:*}.so"
  llvm-objcopy-22 --remove-section=.comment "${pair%:*}.so"
  chmod 644 "${pair%:*}.so"
done
