# shellcheck shell=sh
# Sourced from the repository's root. Installs what a build needs, if it is missing, and leaves a
# recent enough cargo on PATH.

# Installs those of the named Debian packages that are not installed.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "Please install the equivalent of these Debian packages: $*" >&2
        exit 2
    fi
    missing=
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    echo "Installing$missing" >&2
    as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    $as_root apt-get update -qq
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
}

has_recent_rust() {
    found=$(cargo --version 2>/dev/null | cut -d ' ' -f 2)
    [ -n "$found" ] && printf '%s\n' "$rust_version" "$found" | sort -C -V
}

echo '#include <stdio.h>' | cc -E - >/dev/null 2>&1 || install_packages gcc libc6-dev
# Z3 proves rule sets; its library is C++.
echo '#include <z3.h>' | cc -E - >/dev/null 2>&1 || install_packages libz3-dev
[ -f "$(cc -print-file-name=libstdc++.so)" ] || install_packages g++
command -v pkg-config >/dev/null || install_packages pkg-config

rust_version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
has_recent_rust || PATH="${CARGO_HOME:-$HOME/.cargo}/bin:$PATH"
if ! has_recent_rust; then
    if ! command -v rustup >/dev/null; then
        command -v curl >/dev/null || install_packages curl ca-certificates
        installer=$(curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs)
        echo "$installer" | sh -s -- -y --no-modify-path --profile minimal \
            --default-toolchain "$rust_version"
    fi
    # An older default toolchain stays the default outside these scripts.
    rustup toolchain install "$rust_version" --profile minimal --no-self-update
    export RUSTUP_TOOLCHAIN="$rust_version"
    PATH="$(dirname "$(rustup which cargo)"):$PATH"
fi
