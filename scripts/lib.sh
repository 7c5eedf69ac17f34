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
    local step
    shift
    if [ ! -e "$dir/installed" ]; then
        mkdir -p "$dir"
        npm install --prefix "$dir" --no-audit --no-fund --ignore-scripts --loglevel=error "$@" >&2 || return
        # These install steps put a native program into place.
        for step in @anthropic-ai/claude-code/install.cjs opencode-ai/postinstall.mjs @xai-official/grok/bin/postinstall.js; do
            step=$dir/node_modules/$step
            [ ! -e "$step" ] || (cd "${step%/*}" && env -i PATH="$PATH" HOME="$dir" node "$step" >&2) || return
        done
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

# Installs a package from conda-forge, such as ntfy=2.21.0, in a folder outside the repository. Prints the folder of
# its programs. Fails, and says why, if that cannot be done.
install_from_conda() {
    local dir=${XDG_CACHE_HOME:-$HOME/.cache}/fleet-test/${1/=/-} client
    if [ ! -e "$dir/installed" ]; then
        if ! client=$(command -v micromamba || command -v mamba || command -v conda); then
            echo "Installing $1 needs micromamba, mamba or conda." >&2
            return 1
        fi
        echo "Installing $1" >&2
        rm -rf "$dir"
        "$client" create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "$1" >&2 || return
        touch "$dir/installed"
    fi
    echo "$dir/bin"
}

# Installs the pinned pi, Copilot, OpenCode, Gemini and Grok, and a Node that is new enough for them. Exports where
# they are. Fails, and says why, if that cannot be done.
need_more_agents() {
    local pi=1.10.0 copilot=1.0.102 opencode=1.19.5 gemini=0.72.0 grok=1.0.41
    FLEET_TEST_NODE=$(command -v node)
    if [ "$(node -p 'parseInt(process.versions.node)')" -lt 24 ]; then
        FLEET_TEST_NODE=$(install_from_conda nodejs=24.16.0)/node || return
    fi
    FLEET_TEST_MORE_AGENTS=$(PATH=${FLEET_TEST_NODE%/*}:$PATH install_agents "agents-$pi-$copilot-$opencode-$gemini-$grok" \
        "@earendil-works/pi-coding-agent@$pi" "@github/copilot@$copilot" "opencode-ai@$opencode" \
        "@google/gemini-cli@$gemini" "@xai-official/grok@$grok") || return
    export FLEET_TEST_NODE FLEET_TEST_MORE_AGENTS
}

# Installs the pinned ntfy server from conda-forge, and exports where it is. Fails, and says why, if
# that cannot be done. FLEET_TEST_NTFY may already name a server.
need_ntfy() {
    [ -z "${FLEET_TEST_NTFY:-}" ] || return 0
    if [ "$(uname)" != Linux ]; then
        echo "ntfy's releases include its server only for Linux." >&2
        return 1
    fi
    FLEET_TEST_NTFY=$(install_from_conda ntfy=2.21.0)/ntfy && export FLEET_TEST_NTFY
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
