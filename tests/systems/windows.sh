#!/bin/sh
# Builds the engine for Windows with MinGW, and tests under Wine what differs on Windows. Its arguments are passed on to
# `cargo build`. It leaves target/wine/engine, a script that starts that build and so can stand in for the Linux one.
set -eu
cd "$(dirname "$0")/../.."
sysroot="$(dirname "$(tests/tools.sh rust-systems | cut -d : -f 1)")"
PATH="$(tests/tools.sh mingw wine pytest)"
folder="$PWD/target/wine"
mkdir -p "$folder"

export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS="--sysroot=$sysroot"
cargo build --locked --target x86_64-pc-windows-gnu --message-format json-render-diagnostics "$@" >"$folder/build.json"
cp "$(sed -n 's/.*"executable":"\([^"]*engine\.exe\)".*/\1/p' "$folder/build.json")" "$folder"

x86_64-w64-mingw32-gcc -shared -o "$folder/bcryptprimitives.dll" tests/systems/process_prng.c -lbcrypt
for program in hold_open mock_browser; do
    x86_64-w64-mingw32-gcc -o "$folder/$program.exe" tests/systems/$program.c
done

# Debian's `wine` is a script that prints advice about 32-bit programs, so the loader behind it is used.
loader=/usr/lib/wine/wine64
[ -x $loader ] || loader="$(command -v wine)"
for program in engine hold_open; do
    cat >"$folder/$program" <<SCRIPT
#!/bin/sh
export WINEPREFIX='$folder/prefix' WINEDEBUG=-all LC_ALL=C.UTF-8
exec '$loader' '$folder/$program.exe' "\$@"
SCRIPT
    chmod +x "$folder/$program"
done
# The first start sets Wine up.
"$folder/engine" --version

PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=python SCRAPE_ENGINE="$folder/engine" \
    pytest -p no:cacheprovider tests/systems/test_windows.py
