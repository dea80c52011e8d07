#!/usr/bin/env bash
# Prints the pattern for `go test -run` that selects one shard of the tests with
# the build tag matrix, or all of them.
set -euo pipefail

shards=${1:?usage: $0 SHARDS [SHARD]} shard=${2:-}
if [[ -n $shard ]] && ! { [[ $shard =~ ^[1-9][0-9]*$ ]] && ((shard <= shards)); }; then
	echo "error: SHARD is '$shard'. Use a number from 1 to $shards." >&2
	exit 2
fi

# Each test gets a rough cost in seconds. The dearest goes first, to the emptiest shard.
grep -rl --include='*_test.go' '^//go:build.*\bmatrix\b' test | xargs sed -En 's/^func (Test\w+)\(t .*/\1/p' |
	awk '{ print (/CephRoll|CephRebuilds/ ? 360 : /Ceph|InEachStep$|InEveryPhase|IsUpdatedOnEach/ ? 220 : /Each(Provider|Zone)|Programs|OneRoll$|Trigger|KarpenterDrift/ ? 100 : 22), $0 }' | LC_ALL=C sort -k1,1nr -k2 |
	awk -v shards="$shards" -v shard="$shard" '{
		to = 1
		for (i = 2; i <= shards; i++) if (cost[i] < cost[to]) to = i
		cost[to] += $1
		if (shard == "" || to == shard) print $2
	}' | paste -sd '|' | sed 's/.*/^(&)$/'
