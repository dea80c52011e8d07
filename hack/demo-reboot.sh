#!/usr/bin/env bash
# Reboots a practice cluster that has no cloud. `make demo-reboot` builds and runs this.
set -euo pipefail

PATH="$(cd "$(dirname "$0")/../bin" && pwd):$PATH"
dir=$(mktemp -d "${TMPDIR:-/tmp}/replank-demo.XXXXXX")
trap 'replank-sandbox down --dir "$dir" && rm -rf "$dir"' EXIT

bold='' plain=''
if [[ -t 1 && -z ${NO_COLOR:-} ]]; then
	bold=$'\e[1m' plain=$'\e[0m'
fi
run() {
	printf '\n%s$ %s%s\n' "$bold" "$*" "$plain"
	"$@"
}

run replank-sandbox up --dir "$dir" --cloud none --storage longhorn --nodes 6 --owner $$
# shellcheck disable=SC1091
. "$dir/env"

run replank can-stop node-1
# These two are in different zones, so the answer is no, with exit code 3.
run replank can-stop node-1 node-2 || [[ $? == 3 ]]

# The defaults, a soak of 5m and 30s to settle, suit real machines.
run replank reboot --all --max-unavailable 2 --soak 3s --settle 1s --yes
run replank-sandbox verify --dir "$dir" --max-unavailable 2
