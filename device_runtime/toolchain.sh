#!/usr/bin/env bash
# Prints the folder that holds epiphany-elf-gcc, building the cross-compiler first if need be.
set -euo pipefail

usage() {
    cat <<'END'
usage: toolchain.sh [--find | --sources FOLDER]

Prints the folder that holds epiphany-elf-gcc. One on the PATH is used as it is; otherwise
binutils and GCC are built into the user's cache, once (about 13 minutes on two cores).

  --find            never build; exit with status 1 if there is no cross-compiler
  --sources FOLDER  build from the binutils-*.tar.* and gcc-*.tar.* in FOLDER,
                    in place of Debian's binutils-source and gcc-12-source packages

The build needs a C++ compiler, make, bison, flex, xz and the GMP, MPFR and MPC headers:
  apt-get install g++ make bison flex xz-utils libgmp-dev libmpfr-dev libmpc-dev
END
}

fail() {
    echo "toolchain.sh: $*" >&2
    exit 1
}

sources=
find_only=false
case "$#:${1-}" in
    0:) ;;
    1:--find) find_only=true ;;
    2:--sources) sources=$(cd -- "$2" 2>/dev/null && pwd) || fail "$2 is not a folder" ;;
    1:-h | 1:--help) usage; exit 0 ;;
    *) usage >&2; exit 2 ;;
esac

if on_path=$(command -v epiphany-elf-gcc); then
    dirname -- "$on_path"
    exit 0
fi

cache=${EPY_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/epy}
prefix=$cache/toolchain
# Written last, so that an interrupted build is never taken for a whole one.
stamp=$prefix/complete

if [ -e "$stamp" ]; then
    echo "$prefix/bin"
    exit 0
fi
if $find_only; then
    exit 1
fi

for tool in g++ make bison flex xz; do
    command -v "$tool" >/dev/null || fail "$tool is missing; --help lists what the build needs"
done
printf '#include <%s.h>\n' gmp mpfr mpc | g++ -E -x c++ - >/dev/null 2>&1 ||
    fail "the GMP, MPFR or MPC headers are missing; --help lists what the build needs"

mkdir -p -- "$cache"
work=$(mktemp -d -- "$cache/toolchain-build.XXXXXX")
trap 'rm -rf -- "$work"' EXIT
log=$cache/toolchain-build.log
: >"$log"
cd -- "$work"

step() {
    "$@" >>"$log" 2>&1 || {
        tail -n 20 -- "$log" >&2
        fail "'$*' failed; the whole output is in $log"
    }
}

if [ -z "$sources" ]; then
    command -v apt-get >/dev/null ||
        fail "this is not a Debian system; put the binutils 2.40 and GCC 12.2.0 tarballs in a folder and pass --sources FOLDER"
    step apt-get download binutils-source gcc-12-source
    for package in ./*.deb; do
        step dpkg-deb -x "$package" packages
    done
    sources=$work/packages
fi

unpack() {
    local tarball
    tarball=$(find "$sources" -name "$1-[0-9]*.tar.*" ! -name '*.sig' | sort | tail -n 1)
    [ -n "$tarball" ] || fail "there is no $1-VERSION.tar.* in $sources"
    mkdir "$1" "$1-build"
    step tar -xf "$tarball" -C "$1" --strip-components=1
}

unpack binutils
unpack gcc
echo "Building the Epiphany cross-compiler into $prefix (about 13 minutes on two cores)" >&2

# A calling make's flags and variables must not leak into these builds.
unset MAKEFLAGS MFLAGS MAKELEVEL CC CFLAGS LDFLAGS
export PATH=$prefix/bin:$PATH
make=(make -j "$(getconf _NPROCESSORS_ONLN)" MAKEINFO=true)
common=(--target=epiphany-elf --prefix="$prefix" --disable-nls MAKEINFO=true CFLAGS=-O1 CXXFLAGS=-O1)

cd binutils-build
step ../binutils/configure "${common[@]}" --disable-werror --disable-gdb --disable-sim --disable-gprofng
step "${make[@]}"
step "${make[@]}" install-strip

cd ../gcc-build
step ../gcc/configure "${common[@]}" --enable-languages=c --without-headers --with-newlib \
    --disable-shared --disable-threads --disable-libssp --disable-libquadmath --disable-libgomp \
    --disable-lto --disable-plugin --disable-gcov
step "${make[@]}" all-gcc
step "${make[@]}" all-target-libgcc
# Debian strips GCC's manuals, and the install step would stop to check one of them.
touch gcc/s-tm-texi
step "${make[@]}" install-strip-gcc install-target-libgcc

touch -- "$stamp"
echo "$prefix/bin"
