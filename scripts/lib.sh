# Shared by the scripts beside it, which run from the repository's root.

# Installs a program with the system's package manager, unless it is there already.
need() {
    local program=$1 apt=${2:-$1} other=${3:-${2:-$1}} as_root=()
    command -v "$program" >/dev/null && return
    echo "Installing $program" >&2
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    if command -v apt-get >/dev/null; then
        "${as_root[@]}" apt-get update -qq
        "${as_root[@]}" apt-get install -y -qq "$apt"
    elif command -v dnf >/dev/null; then
        "${as_root[@]}" dnf install -y "$other"
    elif command -v pacman >/dev/null; then
        "${as_root[@]}" pacman -S --needed --noconfirm "$other"
    elif command -v brew >/dev/null; then
        brew install "$other"
    else
        echo "Install $program, then run this again." >&2
        exit 1
    fi
}

need_build_tools() {
    command -v cargo >/dev/null || { echo "Install Rust first: https://rustup.rs" >&2; exit 1; }
    need cc build-essential gcc
    need git
    need tmux
}

# Finds OpenSSH's server, and exports where it is. Installing Debian's package would start it for the whole machine,
# so that is only unpacked, in a folder outside the repository.
need_sshd() {
    local dir=${XDG_CACHE_HOME:-$HOME/.cache}/fleet-test/openssh-server as_root=()
    local path=$PATH:/usr/sbin:$dir/usr/sbin
    need ssh openssh-client openssh
    if ! PATH=$path command -v sshd >/dev/null && command -v apt-get >/dev/null; then
        [ "$(id -u)" = 0 ] || as_root=(sudo)
        mkdir -p "$dir"
        "${as_root[@]}" apt-get update -qq
        (cd "$dir" && apt-get download -qq openssh-server libwrap0 &&
            for package in *.deb; do dpkg-deb --extract "$package" .; done) >&2
    fi
    PATH=$path need sshd openssh-server
    FLEET_TEST_SSHD=$(PATH=$path command -v sshd)
    export FLEET_TEST_SSHD
}

# Installs exact versions of agents, such as @openai/codex@0.177.3, in a folder outside the repository.
# Prints the folder of their programs.
install_agents() {
    local dir=${XDG_CACHE_HOME:-$HOME/.cache}/fleet-test/$1
    local claude=$dir/node_modules/@anthropic-ai/claude-code
    shift
    if [ ! -e "$dir/installed" ]; then
        mkdir -p "$dir"
        npm install --prefix "$dir" --no-audit --no-fund --ignore-scripts --loglevel=error "$@" >&2 || return
        # Claude Code's install step links its native binary into place.
        [ ! -d "$claude" ] || (cd "$claude" && node install.cjs >&2) || return
        touch "$dir/installed"
    fi
    echo "$dir/node_modules/.bin"
}

# Installs the pinned agents, and exports where they are.
need_agents() {
    local claude=2.1.358 codex=0.177.3
    need npm
    FLEET_TEST_AGENTS=$(install_agents "agents-$claude-$codex" \
        "@anthropic-ai/claude-code@$claude" "@openai/codex@$codex")
    export FLEET_TEST_AGENTS
}

# Installs the pinned ntfy server from conda-forge, and exports where it is. Fails, and says why, if
# that cannot be done. FLEET_TEST_NTFY may already name a server.
need_ntfy() {
    local version=2.21.0 client
    local dir=${XDG_CACHE_HOME:-$HOME/.cache}/fleet-test/ntfy-$version
    [ -z "${FLEET_TEST_NTFY:-}" ] || return 0
    if [ "$(uname)" != Linux ]; then
        echo "ntfy's releases include its server only for Linux." >&2
        return 1
    fi
    if [ ! -e "$dir/installed" ]; then
        if ! client=$(command -v micromamba || command -v mamba || command -v conda); then
            echo "The ntfy server needs micromamba, mamba or conda; or name one in FLEET_TEST_NTFY." >&2
            return 1
        fi
        echo "Installing ntfy $version" >&2
        rm -rf "$dir"
        "$client" create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge \
            "ntfy=$version" >&2 || return
        touch "$dir/installed"
    fi
    export FLEET_TEST_NTFY=$dir/bin/ntfy
}

# Runs a command with no network but loopback, where the system allows that.
offline() {
    local unshare=(unshare --net)
    [ "$(id -u)" = 0 ] || unshare+=(--map-root-user)
    if [ "$(uname)" = Linux ] && "${unshare[@]}" true 2>/dev/null; then
        PATH=$PATH:/usr/sbin:/sbin need ip iproute2 iproute
        "${unshare[@]}" sh -c 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"' offline "$@"
    else
        echo "There are no network namespaces here, so the network is not cut off." >&2
        "$@"
    fi
}
