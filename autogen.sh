#!/bin/sh
# Makes ./configure in a checkout. A release tarball has it already.
set -eu
cd "$(dirname "$0")"
if ! command -v autoreconf >/dev/null || ! command -v automake >/dev/null || ! command -v libtoolize >/dev/null; then
  echo "autogen.sh: install autoconf, automake and libtool first" >&2
  exit 1
fi
autoreconf --install
