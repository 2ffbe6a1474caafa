# The two exceptions ask for functions that wasi-libc lacks, and for parameters that differ in type.
Checks: "clang-diagnostic-*,clang-analyzer-*,bugprone-*,-clang-analyzer-security.insecureAPI.*,-bugprone-easily-swappable-parameters"
WarningsAsErrors: "*"
HeaderFilterRegex: scrape.h
