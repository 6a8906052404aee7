# What .ci/fuzz and .ci/platforms share.

# Installs these Debian packages, unless they are there.
need() {
    dpkg -s "$@" &>/dev/null && return
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends "$@"
}

# Builds the unit tests optimised, but with debug assertions and overflow checks, and prints their path. Any arguments
# go to the compiler, for this crate alone.
checked_tests() {
    CARGO_PROFILE_RELEASE_LTO=off cargo rustc --lib --profile bench --message-format json-render-diagnostics \
        -- -Cdebug-assertions -Coverflow-checks "$@" | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}
