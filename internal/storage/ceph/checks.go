package ceph

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/replank/replank/internal/storage"
)

const availability = "PG_AVAILABILITY"

// classifyChecks splits the failing health checks into those that block a roll and those that do not. An
// unknown check blocks. Muted checks are dropped.
func classifyChecks(h health, m *osdMap) (alarms, others []storage.Alarm) {
	for _, code := range slices.Sorted(maps.Keys(h.Checks)) {
		check := h.Checks[code]
		alarm := storage.Alarm{Code: code, Message: check.Summary.Message, Transient: transient(code)}
		switch {
		case check.Muted || code == "":
		case shownByVolumes(code), harmless(code),
			(code == "OSDMAP_FLAGS" || code == "OSD_FLAGS") && !m.flagsBlockRecovery(),
			(code == "MGR_MODULE_ERROR" || code == "MGR_MODULE_DEPENDENCY") && check.onlyOptionalModules():
			others = append(others, alarm)
		default:
			alarms = append(alarms, alarm)
		}
	}
	return alarms, others
}

// shownByVolumes reports whether a health check is about missing replicas or monitors. Such a check is not
// an alarm, because the planner counts replicas itself, and knows which ones the roll took offline.
func shownByVolumes(code string) bool {
	switch code {
	case "OSD_DOWN", "MON_DOWN", "PG_DEGRADED", "OBJECT_MISPLACED", "TOO_FEW_OSDS", availability:
		return true
	}
	// Ceph has such a check for each type of bucket, for example OSD_HOST_DOWN.
	return strings.HasPrefix(code, "OSD_") && strings.HasSuffix(code, "_DOWN")
}

// harmless reports whether a health check is irrelevant to removing a node now. The checks that are not
// listed indicate damaged data, a failing or full disk, a quorum at risk, stalled I/O, or a daemon that
// might not restart.
func harmless(code string) bool {
	switch code {
	// Security advice. Rook's chart chooses the key type that raises the first three.
	case "AUTH_INSECURE_CLIENT_KEY_TYPE", "AUTH_INSECURE_KEYS_ALLOWED", "AUTH_INSECURE_KEYS_CREATABLE",
		"AUTH_INSECURE_ROTATING_SERVICE_KEY_TYPE", "AUTH_INSECURE_SERVICE_KEY_TYPE", "AUTH_INSECURE_SERVICE_TICKETS",
		"AUTH_EMERGENCY_CIPHERS_SET", "AUTH_INSECURE_GLOBAL_ID_RECLAIM", "AUTH_INSECURE_GLOBAL_ID_RECLAIM_ALLOWED", "DASHBOARD_DEBUG":

	// Past events, which stay reported for a day or more. A disk that is slow now raises SLOW_OPS, or
	// makes its placement groups laggy.
	case "BLUESTORE_SLOW_OP_ALERT", "BLOCK_DEVICE_STALLED_READ_ALERT", "WAL_DEVICE_STALLED_READ_ALERT", "DB_DEVICE_STALLED_READ_ALERT",
		"BLUESTORE_SPURIOUS_READ_ERRORS", "RECENT_CRASH", "RECENT_MGR_MODULE_CRASH":

	// Early warnings. MON_DISK_LOW is raised with 30% still free, well before MON_DISK_CRIT.
	// POOL_NEAR_FULL is about a quota, unlike POOL_NEARFULL.
	case "MON_DISK_LOW", "MON_DISK_BIG", "POOL_NEAR_FULL", "CACHE_POOL_NEAR_FULL", "BLUEFS_AVAILABLE_SPACE", "BLUESTORE_BLUEFS_OVERSIZED":

	// Performance and housekeeping.
	case "BLUEFS_SPILLOVER", "BLUESTORE_FRAGMENTATION", "BLUESTORE_FREE_FRAGMENTATION", "LARGE_OMAP_OBJECTS", "OSD_ORPHAN",
		"OSD_SLOW_PING_TIME_BACK", "OSD_SLOW_PING_TIME_FRONT", "PG_NOT_SCRUBBED", "PG_NOT_DEEP_SCRUBBED", "PG_SLOW_SNAP_TRIMMING",
		"NVMEOF_GATEWAY_DELETING":

	// Advice on settings. If a setting lowers redundancy, the volumes' replica counts show that.
	case "TOO_FEW_PGS", "TOO_MANY_PGS", "POOL_TOO_FEW_PGS", "POOL_TOO_MANY_PGS", "POOL_PG_NUM_NOT_POWER_OF_TWO", "SMALLER_PGP_NUM",
		"MANY_OBJECTS_PER_PG", "POOL_TARGET_SIZE_BYTES_OVERCOMMITTED", "POOL_HAS_TARGET_SIZE_BYTES_AND_RATIO", "POOL_APP_NOT_ENABLED",
		"POOL_NO_REDUNDANCY", "POOL_SCRUB_FLAGS", "CACHE_POOL_NO_HIT_SET", "OSD_NO_DOWN_OUT_INTERVAL", "MON_COLOCATED",
		"NVMEOF_SINGLE_GATEWAY", "TELEMETRY_CHANGED":

	// Old versions and formats. A daemon that moves keeps its image.
	case "DAEMON_OLD_VERSION", "OSD_UPGRADE_FINISHED", "OSD_FILESTORE", "MON_MSGR2_NOT_ENABLED", "OLD_CRUSH_TUNABLES",
		"OLD_CRUSH_STRAW_CALC_VERSION", "BLUESTORE_LEGACY_STATFS", "BLUESTORE_NO_PER_POOL_OMAP", "BLUESTORE_NO_PER_PG_OMAP",
		"DEPRECATED_EC_PLUGIN", "FS_INLINE_DATA_DEPRECATED":

	// Misbehaving CephFS clients. Draining their node is a common fix.
	case "MDS_CLIENT_RECALL", "MDS_CLIENT_RECALL_MANY", "MDS_CLIENT_LATE_RELEASE", "MDS_CLIENT_LATE_RELEASE_MANY",
		"MDS_CLIENT_OLDEST_TID", "MDS_CLIENT_OLDEST_TID_MANY", "MDS_CLIENTS_LAGGY":

	// A roll causes these itself, and they may not clear until it continues.
	case "MDS_INSUFFICIENT_STANDBY", "UNEVEN_WEIGHTS_STRETCH_MODE", "STRETCH_MODE_BUCKET_WEIGHT_IMBALANCE":

	default:
		return false
	}
	return true
}

// transient reports whether a daemon's failover or a burst of load can raise a health check briefly.
func transient(code string) bool {
	switch code {
	case "MGR_DOWN", "FS_DEGRADED", "FS_WITH_FAILED_MDS", "SLOW_OPS", "MDS_SLOW_REQUEST", "MDS_SLOW_METADATA_IO",
		"NVMEOF_GATEWAY_DOWN", "RECOVERING_STRETCH_MODE":
		return true
	}
	return false
}

var failedModule = regexp.MustCompile(`^Module '([^']+)' `)

// onlyOptionalModules reports whether a check is only about manager modules that ceph-csi does not call.
// If one that it calls has failed, a rescheduled pod may be unable to mount its volume.
func (c healthCheck) onlyOptionalModules() bool {
	for _, detail := range c.Detail {
		match := failedModule.FindStringSubmatch(detail.Message)
		if match == nil || slices.Contains([]string{"volumes", "rbd_support", "nfs"}, match[1]) {
			return false
		}
	}
	return len(c.Detail) > 0
}

// flagsBlockRecovery reports whether any flag can stop data from moving, or OSDs from being marked up or
// down. noout, which Rook and holdOff set during a drain, does neither.
func (m *osdMap) flagsBlockRecovery() bool {
	sets := slices.Concat(slices.Collect(maps.Values(m.BucketFlags)), slices.Collect(maps.Values(m.ClassFlags)), [][]string{m.Flags})
	for _, o := range m.OSDs {
		sets = append(sets, o.State)
	}
	return slices.ContainsFunc(slices.Concat(sets...), func(flag string) bool {
		return slices.Contains([]string{"noup", "nodown", "noin", "nobackfill", "norebalance", "norecover", "pauserd", "pausewr", "full"}, flag)
	})
}
