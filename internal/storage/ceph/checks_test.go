package ceph

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// With the flags and the manager's modules, which have tests of their own, these
// two lists are all the health checks that Ceph documents.
const (
	blockingChecks = `
		MON_CLOCK_SKEW MON_DISK_CRIT MON_NETSPLIT MON_LOCATION_NOT_SET MGR_DOWN AUTH_BAD_CAPS
		OSD_FULL OSD_BACKFILLFULL OSD_NEARFULL OSD_OUT_OF_ORDER_FULL POOL_FULL POOL_BACKFILLFULL POOL_NEARFULL
		PG_RECOVERY_FULL PG_BACKFILL_FULL BLUEFS_LOW_SPACE OSD_NO_SORTBITWISE OSD_UNREACHABLE
		PG_DAMAGED OSD_SCRUB_ERRORS OBJECT_UNFOUND OSD_TOO_MANY_REPAIRS BLAUM_ROTH_W_IS_NOT_PRIME
		BLUESTORE_DISK_SIZE_MISMATCH BLUESTORE_NO_COMPRESSION DEVICE_HEALTH DEVICE_HEALTH_IN_USE DEVICE_HEALTH_TOOMANY
		SLOW_OPS REQUEST_SLOW REQUEST_STUCK NVMEOF_GATEWAY_DOWN
		DEGRADED_STRETCH_MODE RECOVERING_STRETCH_MODE INCORRECT_NUM_BUCKETS_STRETCH_MODE NONEXISTENT_MON_CRUSH_LOC_STRETCH_MODE
		FS_DEGRADED FS_WITH_FAILED_MDS MDS_ALL_DOWN MDS_UP_LESS_THAN_MAX MDS_DAMAGE MDS_READ_ONLY
		MDS_TRIM MDS_CACHE_OVERSIZED MDS_SLOW_REQUEST MDS_SLOW_METADATA_IO`
	otherChecks = `
		MON_DOWN OSD_DOWN OSD_HOST_DOWN OSD_ROOT_DOWN PG_AVAILABILITY PG_DEGRADED OBJECT_MISPLACED TOO_FEW_OSDS MON_COLOCATED
		AUTH_INSECURE_CLIENT_KEY_TYPE AUTH_INSECURE_KEYS_ALLOWED AUTH_INSECURE_KEYS_CREATABLE AUTH_EMERGENCY_CIPHERS_SET
		AUTH_INSECURE_ROTATING_SERVICE_KEY_TYPE AUTH_INSECURE_SERVICE_KEY_TYPE AUTH_INSECURE_SERVICE_TICKETS
		AUTH_INSECURE_GLOBAL_ID_RECLAIM AUTH_INSECURE_GLOBAL_ID_RECLAIM_ALLOWED DASHBOARD_DEBUG TELEMETRY_CHANGED
		DAEMON_OLD_VERSION OSD_UPGRADE_FINISHED MON_MSGR2_NOT_ENABLED MON_DISK_LOW MON_DISK_BIG OSD_ORPHAN OSD_FILESTORE
		OLD_CRUSH_TUNABLES OLD_CRUSH_STRAW_CALC_VERSION CACHE_POOL_NO_HIT_SET CACHE_POOL_NEAR_FULL OSD_NO_DOWN_OUT_INTERVAL
		BLUEFS_SPILLOVER BLUEFS_AVAILABLE_SPACE BLUESTORE_FRAGMENTATION BLUESTORE_FREE_FRAGMENTATION BLUESTORE_BLUEFS_OVERSIZED
		BLUESTORE_LEGACY_STATFS BLUESTORE_NO_PER_POOL_OMAP BLUESTORE_NO_PER_PG_OMAP BLUESTORE_SPURIOUS_READ_ERRORS
		BLUESTORE_SLOW_OP_ALERT BLOCK_DEVICE_STALLED_READ_ALERT WAL_DEVICE_STALLED_READ_ALERT DB_DEVICE_STALLED_READ_ALERT
		OSD_SLOW_PING_TIME_BACK OSD_SLOW_PING_TIME_FRONT RECENT_CRASH RECENT_MGR_MODULE_CRASH
		LARGE_OMAP_OBJECTS TOO_FEW_PGS TOO_MANY_PGS POOL_TOO_FEW_PGS POOL_TOO_MANY_PGS POOL_PG_NUM_NOT_POWER_OF_TWO SMALLER_PGP_NUM
		POOL_TARGET_SIZE_BYTES_OVERCOMMITTED POOL_HAS_TARGET_SIZE_BYTES_AND_RATIO MANY_OBJECTS_PER_PG POOL_APP_NOT_ENABLED
		POOL_NEAR_FULL POOL_NO_REDUNDANCY POOL_SCRUB_FLAGS PG_NOT_SCRUBBED PG_NOT_DEEP_SCRUBBED PG_SLOW_SNAP_TRIMMING
		UNEVEN_WEIGHTS_STRETCH_MODE STRETCH_MODE_BUCKET_WEIGHT_IMBALANCE NVMEOF_SINGLE_GATEWAY NVMEOF_GATEWAY_DELETING
		DEPRECATED_EC_PLUGIN FS_INLINE_DATA_DEPRECATED MDS_INSUFFICIENT_STANDBY MDS_CLIENTS_LAGGY
		MDS_CLIENT_RECALL MDS_CLIENT_RECALL_MANY MDS_CLIENT_LATE_RELEASE MDS_CLIENT_LATE_RELEASE_MANY
		MDS_CLIENT_OLDEST_TID MDS_CLIENT_OLDEST_TID_MANY`
)

func (b *bed) raise(codes string) {
	for _, code := range strings.Fields(codes) {
		b.ceph.checks[code] = object{"summary": object{"message": "text"}}
	}
}

func TestOfAllCephsChecksOnlyThoseThatBearOnSafetyAreAlarms(t *testing.T) {
	const unknown = " AUTH_INSECURE_IN_A_NEW_WAY BLUESTORE_ON_FIRE"
	b := newBed(t, hostDisk)
	b.raise(blockingChecks + otherChecks + unknown)
	var got []string
	for _, alarm := range b.read().Alarms {
		got = append(got, alarm.Code)
	}
	if diff := cmp.Diff(slices.Sorted(strings.FieldsSeq(blockingChecks+unknown)), got); diff != "" {
		t.Errorf("alarms (-want +got):\n%s", diff)
	}
}

func TestWarningsOfRooksDefaultChartTakeOneLine(t *testing.T) {
	b := newBed(t, hostDisk)
	b.raise("AUTH_INSECURE_CLIENT_KEY_TYPE AUTH_INSECURE_KEYS_ALLOWED AUTH_INSECURE_KEYS_CREATABLE BLUESTORE_SLOW_OP_ALERT")
	if r := b.read(); len(r.Alarms) > 0 || len(r.Findings) != 1 || !strings.Contains(r.Findings[0].Message, "BLUESTORE_SLOW_OP_ALERT") {
		t.Errorf("alarms %v and findings %v, want one warning that names the checks", r.Alarms, r.Findings)
	}
}

func TestFailedManagerModuleIsAnAlarmOnlyIfVolumesNeedIt(t *testing.T) {
	details := func(messages ...string) (list []object) {
		for _, message := range messages {
			list = append(list, object{"message": message})
		}
		return list
	}
	for name, test := range map[string]struct {
		detail []object
		alarm  bool
	}{
		"the dashboard":      {detail: details("Module 'dashboard' has failed: no socket", "Module 'restful' has failed dependency: x")},
		"CephFS's volumes":   {detail: details("Module 'dashboard' has failed: no socket", "Module 'volumes' has failed: x"), alarm: true},
		"no module is named": {detail: details("something else"), alarm: true},
		"no detail":          {alarm: true},
	} {
		b := newBed(t, hostDisk)
		b.ceph.checks["MGR_MODULE_ERROR"] = object{"summary": object{"message": "2 mgr modules have failed"}, "detail": test.detail}
		if alarms := b.read().Alarms; (len(alarms) > 0) != test.alarm {
			t.Errorf("%s: alarms %v, want one: %t", name, alarms, test.alarm)
		}
	}
}

func TestOnlyStatesThatPassByThemselvesAreTransient(t *testing.T) {
	for states, want := range map[string]bool{
		"peering": true, "remapped+peering": true, "activating+degraded": true, "unknown": true, "clean+premerge+peered": true,
		"down": false, "incomplete": false, "undersized+degraded+peered": false, "active+clean+inconsistent": false,
		"active+clean+molten": false, "peering down": false,
	} {
		b := newBed(t, hostDisk)
		for i, state := range strings.Fields(states) {
			b.ceph.pgs[i].state = state
		}
		if alarms := b.read().Alarms; len(alarms) != 1 || alarms[0].Transient != want {
			t.Errorf("groups that are %s give %+v, want one alarm that is transient: %t", states, alarms, want)
		}
	}
	for code, want := range map[string]bool{"MGR_DOWN": true, "FS_DEGRADED": true, "SLOW_OPS": true, "OSD_FULL": false, "A_NEW_CHECK": false} {
		b := newBed(t, hostDisk)
		b.raise(code)
		if alarms := b.read().Alarms; len(alarms) != 1 || alarms[0].Transient != want {
			t.Errorf("%s gives %+v, want one alarm that is transient: %t", code, alarms, want)
		}
	}
}

func TestRestartOfADaemonThatWeAskIsATransientError(t *testing.T) {
	answer := func(stdout string, code int) func(*bed) {
		return func(b *bed) { b.ceph.answers["pg dump"] = kubeapi.Result{Stdout: []byte(stdout), ExitCode: code} }
	}
	for name, test := range map[string]struct {
		change func(*bed)
		want   bool
	}{
		"a new manager": {answer(`{"pg_ready":false,"osd_stats":[]}`, 0), true},
		"no manager":    {answer("", 110), true},
		"the CLI's pod": {func(b *bed) { b.evict("tools") }, true},
		"a new operator": {func(b *bed) {
			b.ceph.answers["report"] = kubeapi.Result{ExitCode: 1, Stderr: []byte("RADOS object not found (error calling conf_read_file)")}
		}, true},
		"access denied":   {answer("", 13), false},
		"a strange shape": {answer("[]", 0), false},
	} {
		b := newBed(t, hostDisk)
		test.change(b)
		if _, err := b.driver().Read(t.Context(), nil); err == nil || errors.Is(err, storage.ErrTransient) != test.want {
			t.Errorf("%s: the error is %v, want one that is transient: %t", name, err, test.want)
		}
	}
}
