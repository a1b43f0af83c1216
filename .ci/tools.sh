# shellcheck shell=bash
# Installs tools outside the checkout, once for each set of pinned versions, and puts them on PATH.

tool_cache=${XDG_CACHE_HOME:-$HOME/.cache}/onlooker-ci

need_debian() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    if [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$@" 2>/dev/null | grep -c '^installed$') -lt $# ]]; then
        "${as_root[@]}" apt-get update -qq
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
    fi
}

need_python() {
    local folder
    folder=$tool_cache/python-$(cksum <<<"$*" | cut -d' ' -f1)
    if [[ ! -e $folder/ready ]]; then
        python3 -m venv "$folder"
        "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
        touch "$folder/ready"
    fi
    PATH=$folder/bin:$PATH
}

need_conda() {
    local folder
    folder=$tool_cache/conda-$(cksum <<<"$*" | cut -d' ' -f1)
    if [[ ! -e $folder/ready ]]; then
        rm -rf "$folder"
        micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "$@"
        touch "$folder/ready"
    fi
    PATH=$folder/bin:$PATH
}

# Node itself, and these npm packages.
need_node() {
    local folder
    folder=$tool_cache/node-$(cksum <<<"$*" | cut -d' ' -f1)
    need_conda nodejs=22.22.3
    if [[ ! -e $folder/ready ]]; then
        mkdir -p "$folder"
        npm install --silent --no-audit --no-fund --prefix "$folder" "$@"
        touch "$folder/ready"
    fi
    PATH=$folder/node_modules/.bin:$PATH
}
