package ceph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/replank/replank/internal/storage/kubeapi"
)

type object = map[string]any

// A fakeCeph answers the CLI in the shapes and with the exit codes of Ceph 16 and 18. Its
// pools keep one copy in each zone.
type fakeCeph struct {
	mu sync.Mutex
	// hosts holds each CRUSH host's zone.
	hosts map[string]string
	// ids holds each CRUSH host's bucket id, from when it is first listed.
	ids    map[string]int
	osds   map[int]*fakeOSD
	pools  []object
	pgs    []*fakePG
	mons   map[string]bool // whether in quorum
	checks object
	flags  []string
	// config holds the monitors' settings. A purge leaves them.
	config []setting
	// answers replaces the answer to the commands that begin with a key.
	answers      map[string]kubeapi.Result
	calls        []kubeapi.Command
	disconnected bool
}

type fakeOSD struct {
	UUID, Host, Pod string
	Address         string
	Up, Out, Noout  bool
	UpFrom          int
	Weight          int64
	UsedKB          int64
}

type fakePG struct {
	id, state string
	acting    []int
	// up is nil if it equals acting.
	up []int
	// complete is nil if all of acting is.
	complete []string
}

func (g *fakePG) upSet() []int {
	if g.up == nil {
		return g.acting
	}
	return g.up
}

const fakeWeight = 0x1d1ce // 1.8195..., which five decimals do not give back

func (f *fakeCeph) exec(_ context.Context, cmd kubeapi.Command) (kubeapi.Result, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.disconnected {
		return kubeapi.Result{}, errors.New("connection refused")
	}
	f.calls = append(f.calls, cmd)
	words := wordsOf(cmd)
	for prefix, answer := range f.answers {
		if strings.HasPrefix(strings.Join(words, " "), prefix) {
			return answer, nil
		}
	}
	answer, code := f.answer(words)
	result := kubeapi.Result{ExitCode: code}
	if code != 0 {
		result.Stderr = []byte("Error EBUSY: unsafe\n")
	}
	if answer != nil {
		result.Stdout, _ = json.Marshal(answer)
	}
	return result, nil
}

func wordsOf(cmd kubeapi.Command) []string {
	return slices.DeleteFunc(slices.Clone(cmd.Args[1:]), func(arg string) bool { return strings.HasPrefix(arg, "--") })
}

func (f *fakeCeph) answer(words []string) (answer any, code int) {
	is := func(prefix string) bool { return strings.HasPrefix(strings.Join(words, " "), prefix) }
	switch {
	case is("report"):
		return f.report(), 0
	case is("pg dump"):
		return f.dump(words[2] == "pgs"), 0
	case is("osd safe-to-destroy"):
		return f.safeToDestroy(numbers(words[2:])), 0
	case is("osd ok-to-stop"):
		return f.okToStop(numbers(words[2:]))
	case is("mon ok-to-stop"):
		if left := slices.DeleteFunc(slices.Collect(maps.Keys(f.mons)), func(m string) bool { return !f.mons[m] || slices.Contains(words[2:], m) }); len(left) <= len(f.mons)/2 {
			return nil, exitBusy
		}
	case is("osd crush reweight"):
		weight, _ := strconv.ParseFloat(words[4], 32)
		f.osds[numbers(words[3:4])[0]].Weight = int64(float32(weight) * 0x10000)
	case is("osd crush swap-bucket"):
		a, b := words[3], words[4]
		f.ids[a], f.ids[b], f.hosts[a], f.hosts[b] = f.ids[b], f.ids[a], f.hosts[b], f.hosts[a]
	case is("osd out"), is("osd in"):
		f.osds[numbers(words[2:])[0]].Out = words[1] == "out"
	case is("osd set-group noout"), is("osd unset-group noout"):
		for _, id := range numbers(words[3:]) {
			f.osds[id].Noout = words[1] == "set-group"
		}
	case is("osd purge"):
		id := numbers(words[2:])[0]
		if f.osds[id] != nil && f.osds[id].Up {
			return nil, exitBusy
		}
		delete(f.osds, id)
	case is("config dump"):
		return append([]setting{}, f.config...), 0
	case is("config rm"), is("config set"):
		f.config = slices.DeleteFunc(f.config, func(s setting) bool { return s.Section == words[2] && s.Name == words[3] })
		if words[1] == "set" {
			number, _ := strconv.ParseFloat(words[4], 64)
			f.config = append(f.config, setting{Section: words[2], Name: words[3], Value: fmt.Sprintf("%f", number)})
		}
	case is("osd crush rm"):
		if len(f.under(words[3])) > 0 {
			return nil, 39
		}
		delete(f.hosts, words[3])
	default:
		return nil, 22
	}
	return nil, 0
}

func numbers(words []string) []int {
	ids := make([]int, len(words))
	for i, word := range words {
		ids[i], _ = strconv.Atoi(strings.TrimPrefix(word, "osd."))
	}
	return ids
}

func (f *fakeCeph) under(host string) []object {
	items := []object{}
	for _, id := range slices.Sorted(maps.Keys(f.osds)) {
		if f.osds[id].Host == host {
			items = append(items, object{"id": id, "weight": f.osds[id].Weight})
		}
	}
	return items
}

func (f *fakeCeph) crush() object {
	var buckets, zones []object
	inZone := map[string][]object{}
	for _, host := range slices.Sorted(maps.Keys(f.hosts)) {
		if f.ids[host] == 0 {
			f.ids[host] = -100 - len(f.ids)
		}
		buckets = append(buckets, object{"id": f.ids[host], "name": host, "type_name": "host", "items": f.under(host)})
		inZone[f.hosts[host]] = append(inZone[f.hosts[host]], object{"id": f.ids[host]})
	}
	for i, zone := range slices.Sorted(maps.Keys(inZone)) {
		buckets = append(buckets, object{"id": -10 - i, "name": zone, "type_name": "zone", "items": inZone[zone]})
		zones = append(zones, object{"id": -10 - i})
	}
	rule := func(id int, domain string) object {
		return object{"rule_id": id, "steps": []object{{"op": "take", "item": -1}, {"op": "chooseleaf_firstn", "num": 0, "type": domain}, {"op": "emit"}}}
	}
	return object{
		"types":   []object{{"name": "osd"}, {"name": "host"}, {"name": "zone"}, {"name": "root"}},
		"buckets": append(buckets, object{"id": -1, "name": "default", "type_name": "root", "items": zones}),
		"rules":   []object{rule(0, "zone"), rule(1, "host")},
	}
}

func (f *fakeCeph) report() object {
	var mons, metadata []object
	var quorum []int
	for rank, name := range slices.Sorted(maps.Keys(f.mons)) {
		if mons = append(mons, object{"rank": rank, "name": name}); f.mons[name] {
			quorum = append(quorum, rank)
		}
	}
	osds := []object{}
	for id, o := range f.osds {
		up := 0
		if o.Up {
			up = 1
		}
		in := 1
		if o.Out {
			in = 0
		}
		state := []string{"exists"}
		if o.Noout {
			state = append(state, "noout")
		}
		osds = append(osds, object{"osd": id, "uuid": o.UUID, "up": up, "in": in, "state": state, "up_from": o.UpFrom, "public_addr": o.Address})
		metadata = append(metadata, object{"id": id, "pod_name": o.Pod})
	}
	return object{
		"health": object{"status": "HEALTH_OK", "checks": f.checks}, "quorum": quorum, "monmap": object{"mons": mons},
		"osdmap": object{
			"nearfull_ratio": 0.85, "pools": f.pools, "osds": osds, "flags_set": f.flags,
			"erasure_code_profiles": object{"ec": object{"k": "2", "m": "1"}},
		},
		"crushmap": f.crush(), "osd_metadata": metadata,
		"pool_stats": []object{{"poolid": 1, "stat_sum": object{"num_bytes": 4000}}, {"poolid": 2, "stat_sum": object{"num_bytes": 4000}}},
	}
}

func (f *fakeCeph) dump(full bool) object {
	var pgs []object
	for _, g := range f.pgs {
		entry := object{"pgid": g.id, "state": g.state, "acting": g.acting, "up": g.upSet()}
		if complete := g.complete; full {
			for _, id := range g.acting {
				if g.complete == nil && g.state != "active+clean" {
					complete = append(complete, fmt.Sprint(id))
				}
			}
			entry["avail_no_missing"] = complete
		}
		pgs = append(pgs, entry)
	}
	osds := []object{}
	for id, o := range f.osds {
		stats := object{"osd": id, "kb": 1 << 20, "kb_used": o.UsedKB}
		if o.Out {
			stats["kb"], stats["kb_used"] = 0, 0
		}
		osds = append(osds, stats)
	}
	return object{"pg_ready": true, "pg_stats": pgs, "osd_stats": osds}
}

func (f *fakeCeph) safeToDestroy(ids []int) object {
	lists := map[string][]int{"safe_to_destroy": {}, "active": {}, "missing_stats": {}}
	for _, id := range ids {
		list := "safe_to_destroy"
		switch {
		case slices.ContainsFunc(f.pgs, func(g *fakePG) bool { return slices.Contains(slices.Concat(g.acting, g.up), id) }):
			list = "active"
		case f.osds[id] != nil && !f.osds[id].Up && slices.ContainsFunc(f.pgs, func(g *fakePG) bool { return g.state != "active+clean" }):
			list = "missing_stats"
		}
		lists[list] = append(lists[list], id)
	}
	return object{"safe_to_destroy": lists["safe_to_destroy"], "active": lists["active"], "missing_stats": lists["missing_stats"], "stored_pgs": []int{}}
}

// okToStop looks only at the groups that one of the OSDs serves. In a degraded group, an OSD that is
// missing objects does not count.
func (f *fakeCeph) okToStop(ids []int) (object, int) {
	stopping := func(id int) bool { return slices.Contains(ids, id) }
	for _, g := range f.pgs {
		serving := slices.DeleteFunc(slices.Clone(g.acting), func(id int) bool {
			listed := slices.ContainsFunc(g.complete, func(shard string) bool { return strings.Split(shard, "(")[0] == fmt.Sprint(id) })
			return f.osds[id] == nil || (strings.Contains(g.state, "degraded") && g.complete != nil && !listed)
		})
		if slices.ContainsFunc(serving, stopping) && len(slices.DeleteFunc(serving, stopping)) < 2 {
			return object{"ok_to_stop": false}, exitBusy
		}
	}
	return object{"ok_to_stop": true}, 0
}

// stop takes an OSD down, and so out of every acting set.
func (f *fakeCeph) stop(id int) {
	f.osds[id].Up = false
	for _, g := range f.pgs {
		if at := slices.Index(g.acting, id); at >= 0 {
			g.acting, g.state = slices.Delete(g.acting, at, at+1), "active+undersized+degraded"
		}
	}
}

// resetWeights is Rook's reconcile under allowOsdCrushWeightUpdate. It passes over an
// OSD that Ceph reports with no size.
func (f *fakeCeph) resetWeights() {
	for _, o := range f.osds {
		if o.Up && !o.Out {
			o.Weight = max(o.Weight, fakeWeight)
		}
	}
}

// backfill moves copies off OSDs without weight, and fills every gap.
func (f *fakeCeph) backfill() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, g := range f.pgs {
		g.acting = slices.DeleteFunc(g.acting, func(id int) bool { return f.osds[id].Weight == 0 || f.osds[id].Out })
		for _, id := range slices.Sorted(maps.Keys(f.osds)) {
			o := f.osds[id]
			if o.Weight > 0 && o.Up && !o.Out && !slices.ContainsFunc(g.acting, func(other int) bool { return f.hosts[f.osds[other].Host] == f.hosts[o.Host] }) {
				g.acting = append(g.acting, id)
			}
		}
		g.state, g.up = "active+clean", nil
	}
}
