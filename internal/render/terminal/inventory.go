package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/replank/replank/internal/client/inventory"
	"github.com/replank/replank/internal/roll/phrase"
)

// maxProblems caps the problems shown for one storage system, which has many after losing a
// node.
const maxProblems = 5

// Inventory returns the page of an inventory. The caller prints inv.Failures, as errors.
func Inventory(inv inventory.Inventory, style Style) string {
	p := &inventoryPage{Style: style, failures: inv.Failures, short: style.Shortener(nodeNames(inv)), stopped: map[inventory.Stop][]string{}}
	joined, unjoined := partition(inv.Machines, func(m inventory.Machine) bool { return m.Node != "" })
	managed, unpooled := partition(inv.NodesWithoutMachine, func(n inventory.Node) bool { return n.ManagedBy != "" })
	p.pools(inv)
	if inv.Provider == "" && !p.failedToRead("cloud") {
		p.nodes("Nodes (no cloud that replank knows)", unpooled)
	} else {
		p.machines("Machines", joined, "cloud", "pool")
		if len(unjoined) > 0 {
			p.machines("Machines without a Node", unjoined)
		}
		p.nodes("Nodes without a machine", unpooled)
		p.nodes("Nodes whose machines could not be read", inv.UnmatchedNodes)
	}
	p.managedNodes(managed)
	p.obstacles()
	p.storage(inv.Storage)
	p.forcedDrains(inv.ForcedDrains)
	p.addons(inv.Addons)
	p.ingress(inv.Ingress)
	p.cleanups(inv.Cleanups)
	return page(p.lines[1:])
}

func partition[T any](all []T, matches func(T) bool) (matching, others []T) {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !matches(item) }), slices.DeleteFunc(slices.Clone(all), matches)
}

type inventoryPage struct {
	Style
	failures []inventory.Failure
	lines    []string
	// short shortens a node's name if the terminal is narrow.
	short func(string) string
	// stopped holds the nodes that cannot stop, by the reason. reasons has those reasons in the order of the tables.
	stopped map[inventory.Stop][]string
	reasons []inventory.Stop
}

func nodeNames(inv inventory.Inventory) []string {
	var names []string
	for _, m := range inv.Machines {
		names = append(names, m.Node)
	}
	for _, n := range slices.Concat(inv.NodesWithoutMachine, inv.UnmatchedNodes) {
		names = append(names, n.Name)
	}
	return names
}

func (p *inventoryPage) failedToRead(sources ...string) bool {
	return slices.ContainsFunc(p.failures, func(f inventory.Failure) bool {
		source, _, _ := strings.Cut(f.Source, "/")
		return slices.Contains(sources, source)
	})
}

// section adds a heading. If one of its sources could not be read, it says so and never says
// "none".
func (p *inventoryPage) section(title string, empty bool, sources ...string) {
	title = p.paint(bold, Clean(title))
	switch failedToRead := p.failedToRead(sources...); {
	case failedToRead && empty:
		title += ": " + p.paint(warning, "not known")
	case failedToRead:
		title += ": " + p.paint(warning, "incomplete")
	case empty:
		title += ": none"
	}
	p.lines = append(p.lines, "", title)
}

// addTable adds a table, and leaves out the columns that are empty in every row.
func (p *inventoryPage) addTable(headings string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	head := strings.Split(headings, ",")
	for i := range head {
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[i] != "" }) {
			head[i] = ""
		} else if i < len(head)-1 {
			for _, row := range rows {
				row[i] = cmp.Or(row[i], "-")
			}
		}
	}
	p.lines = append(p.lines, p.headedTable(append([][]string{head}, rows...), "  ")...)
}

func (p *inventoryPage) note(t tone, message, remedy string) {
	p.lines = append(p.lines, p.bullet(t, message, remedy)...)
}

func (p *inventoryPage) pools(inv inventory.Inventory) {
	providers := []string{inv.Provider}
	for _, pool := range inv.Pools {
		if inv.Provider != "" && pool.Provider != "" && !slices.Contains(providers, pool.Provider) {
			providers = append(providers, pool.Provider)
		}
	}
	p.section(join(" on ", "Pools", join(" and ", providers...)), len(inv.Pools) == 0, "cloud", "pool", "workerpools")
	var rows [][]string
	for _, pool := range inv.Pools {
		declared := "undeclared"
		switch d := pool.Declaration; {
		case d == nil && p.failedToRead("workerpools"):
			declared = "not known"
		case d != nil && d.Name == pool.Name:
			declared = "declared, " + readiness(*d)
		case d != nil:
			declared = "declared as " + d.Name + ", " + readiness(*d)
		}
		var size, nodes, outdated string
		if pool.Live != nil {
			size, outdated = fmt.Sprint(pool.Size), fmt.Sprint(pool.Outdated)
		}
		if pool.Live != nil || pool.State == inventory.Selected {
			nodes = fmt.Sprint(pool.Nodes)
		}
		if pool.Autoscaled {
			size += " (autoscaled)"
		}
		if len(providers) == 1 {
			pool.Provider = ""
		}
		rows = append(rows, []string{
			pool.Name, pool.Provider, declared, pool.State, size, nodes, outdated, pool.MachineType, pool.Capacity, join(", ", pool.Version, lastPart(pool.Image), lastPart(pool.Template)),
		})
	}
	p.addTable("NAME,PROVIDER,DECLARATION,STATE,SIZE,NODES,OUTDATED,TYPE,CAPACITY,NEW MACHINES RUN", rows)
	for _, pool := range inv.Pools {
		p.poolNotes(pool)
	}
}

func (p *inventoryPage) poolNotes(pool inventory.Pool) {
	if d := pool.Declaration; d != nil && !d.Ready {
		p.note(warning, d.Name+": "+d.Message, "")
	}
	if pool.Message != "" {
		p.note(warning, pool.Name+": "+pool.Message, "")
	}
	if pool.Offer != nil {
		p.note(warning, pool.Offer.Message+". Only a new pool can have it.", "Run `"+pool.Offer.Command+"`.")
	}
	if pool.OfferUnknown != "" {
		p.note(warning, pool.Name+": it is not known whether a newer image is on offer: "+pool.OfferUnknown, "")
	}
}

// lastPart shortens the path by which a cloud names an image or a template.
func lastPart(path string) string {
	if parts := strings.Split(path, "/"); len(parts) > 3 {
		return "…/" + strings.Join(parts[len(parts)-3:], "/")
	}
	return path
}

func readiness(d inventory.Declaration) string {
	if d.Ready {
		return "Ready"
	}
	return d.Reason
}

func (p *inventoryPage) machines(title string, machines []inventory.Machine, sources ...string) {
	p.section(title, len(machines) == 0, sources...)
	var rows [][]string
	for _, m := range machines {
		var notes []string
		if m.NodeStatus == "NotReady" {
			notes = append(notes, "Node not Ready")
		}
		if m.Outdated != "" {
			notes = append(notes, "outdated")
		}
		if !m.Healthy {
			notes = append(notes, m.Message)
		}
		rows = append(rows, []string{m.Pool, p.short(m.Node), m.IP, m.Zone, m.State, p.canStop(m.Node, m.CanStop), m.Version, m.ID, join("; ", notes...)})
	}
	p.addTable("POOL,NODE,PRIVATE IP,ZONE,STATE,CAN STOP,VERSION,MACHINE,NOTE", rows)
}

func (p *inventoryPage) nodes(title string, nodes []inventory.Node) {
	if len(nodes) == 0 {
		return
	}
	p.section(title, false)
	var rows [][]string
	for _, n := range nodes {
		rows = append(rows, []string{n.Pool, p.short(n.Name), n.IP, n.Zone, n.Status, p.canStop(n.Name, n.CanStop), n.Version, n.ProviderID})
	}
	p.addTable("POOL,NODE,PRIVATE IP,ZONE,STATUS,CAN STOP,VERSION,PROVIDER ID", rows)
}

func (p *inventoryPage) managedNodes(nodes []inventory.Node) {
	if len(nodes) == 0 {
		return
	}
	p.section("Nodes in no pool, which replank does not roll", false)
	var rows [][]string
	for _, n := range nodes {
		rows = append(rows, []string{p.short(n.Name), n.ManagedBy, n.NodePool, n.IP, n.Zone, n.Status, p.canStop(n.Name, n.CanStop), n.Version, n.Pool})
	}
	p.addTable("NODE,MANAGED BY,NODEPOOL,PRIVATE IP,ZONE,STATUS,CAN STOP,VERSION,SELECTED BY", rows)
}

// canStop returns a node's cell in the column CAN STOP, and keeps the reason of a no for obstacles.
func (p *inventoryPage) canStop(node string, stop *inventory.Stop) string {
	switch {
	case stop == nil:
		return ""
	case stop.Allowed:
		return "yes"
	case p.stopped[*stop] == nil:
		p.reasons = append(p.reasons, *stop)
	}
	p.stopped[*stop] = append(p.stopped[*stop], p.short(node))
	return "no"
}

func (p *inventoryPage) obstacles() {
	if len(p.reasons) == 0 {
		return
	}
	p.section("Nodes that cannot stop now", false)
	for _, stop := range p.reasons[:min(len(p.reasons), maxProblems)] {
		p.note(warning, phrase.Some(p.stopped[stop])+": "+stop.Message, stop.Remedy)
	}
	if more := len(p.reasons) - maxProblems; more > 0 {
		p.lines = append(p.lines, "  "+p.paint(faint, fmt.Sprintf("… and %d more, which -o yaml shows", more)))
	}
}

func (p *inventoryPage) storage(systems []inventory.Storage) {
	p.section("Storage", len(systems) == 0, "storage", "zfspools")
	var rows [][]string
	for _, s := range systems {
		row := []string{s.Name, string(s.Health), "", ""}
		if s.Members > 0 {
			row[2] = fmt.Sprintf("%d of %d", s.ReadyMembers, s.Members)
		}
		if s.Volumes > 0 {
			row[3] = fmt.Sprintf("%d of %d", s.Volumes-s.DegradedVolumes, s.Volumes)
		}
		rows = append(rows, row)
	}
	p.addTable("NAME,HEALTH,MEMBERS READY,VOLUMES WHOLE", rows)
	for _, s := range systems {
		for _, problem := range s.Problems[:min(len(s.Problems), maxProblems)] {
			p.note(warning, s.Name+": "+problem, "")
		}
		if more := len(s.Problems) - maxProblems; more > 0 {
			p.lines = append(p.lines, "  "+p.paint(faint, fmt.Sprintf("… and %d more, which -o yaml shows", more)))
		}
	}
}

func (p *inventoryPage) forcedDrains(all []inventory.ForcedDrain) {
	if len(all) == 0 {
		return
	}
	p.section("Drains that do not wait for storage", false, "storage", "nodepools", "nodeclaims", "machines", "daemonsets", "plans")
	for _, d := range all {
		nodes := "node " + p.short(d.Nodes[0])
		if len(d.Nodes) > 1 {
			nodes = fmt.Sprint(len(d.Nodes), " nodes")
		}
		p.note(warning, fmt.Sprintf("%s has %s: %s, for %s with replicas", d.Object, d.Setting, d.Value, nodes), d.Drainer+" "+d.Effect+".")
	}
}

func (p *inventoryPage) addons(addons []inventory.Addon) {
	p.section("Add-ons", len(addons) == 0, "clusteraddons")
	var rows [][]string
	for _, addon := range addons {
		rows = append(rows, []string{addon.Name, readiness(addon.Declaration), fmt.Sprint(addon.Objects), fmt.Sprint(len(addon.Drifted)), addon.ServiceAccount})
	}
	p.addTable("NAME,STATUS,OBJECTS,DRIFTED,SERVICE ACCOUNT", rows)
	for _, addon := range addons {
		if !addon.Ready {
			p.note(warning, addon.Name+": "+addon.Message, "")
		}
	}
}

func (p *inventoryPage) ingress(all []inventory.Ingress) {
	p.section("Ingress", len(all) == 0, "services", "ingresses")
	var rows [][]string
	for _, in := range all {
		who := []string{in.Kind, in.Namespace + "/" + in.Name, cmp.Or(strings.Join(in.Addresses, ", "), "(pending)")}
		if len(in.Ports) == 0 {
			rows = append(rows, append(who, "", "", "", ""))
		}
		for _, port := range in.Ports {
			var back string
			if port.Back != 0 {
				back = fmt.Sprint(port.Back)
			}
			rows = append(rows, slices.Concat(who, []string{fmt.Sprintf("%d/%s", port.Front, port.Protocol), back, port.Target, port.Route}))
		}
	}
	p.addTable("KIND,NAME,ADDRESS,FRONT,BACK,TARGET,ROUTE", rows)
}

func (p *inventoryPage) cleanups(all []inventory.Cleanup) {
	p.section("Clean-ups", len(all) == 0, "nodes", "noderolls", "nodereplacements", "workerpools", "clusteraddons", "zfspools")
	for _, c := range all {
		t := warning
		if c.State == inventory.Failed {
			t = bad
		}
		p.note(t, fmt.Sprintf("%s: %s %s: %s", c.State, c.Kind, c.Name, c.Message), c.Remedy)
	}
}
