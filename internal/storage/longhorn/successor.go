package longhorn

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// Disks and tags that were set on a Longhorn node go with it. A new node gets
// only what Longhorn's settings, and its Node's label and annotations, give it.
const (
	labelledOnlySetting = "create-default-disk-labeled-nodes"
	diskLabel           = "node.longhorn.io/create-default-disk"
	disksAnnotation     = "node.longhorn.io/default-disks-config"
	tagsAnnotation      = "node.longhorn.io/default-node-tags"

	declareDisks = "set " + labelledOnlySetting + " to true in Longhorn, and have new Nodes come with the label " + diskLabel +
		"=config and the annotation " + disksAnnotation
)

// loadHosts reads the Kubernetes Nodes, if anything on them matters.
func (c *cluster) loadHosts(ctx context.Context, api *kubeapi.API) error {
	tagged := func(v *replicaSet) bool { return len(v.class().nodeTags) > 0 }
	if c.settings[labelledOnlySetting] != "true" && !slices.ContainsFunc(c.volumes, tagged) {
		return nil
	}
	hosts, err := kubeapi.List[metav1.PartialObjectMetadata](ctx, api, corev1.SchemeGroupVersion.WithKind("Node"))
	c.hosts = map[string]metav1.ObjectMeta{}
	for _, host := range hosts {
		c.hosts[host.Name] = host.ObjectMeta
	}
	return err
}

// A newNode is what Longhorn makes of a Node that has just joined.
type newNode struct {
	tags  []string
	disks []diskSpec
	// byDefault means that its one disk is Longhorn's default.
	byDefault bool
}

// successorOf takes a new Node to have the labels and annotations of the old one.
// Like Longhorn, it passes over an annotation that it cannot read.
func (c *cluster) successorOf(name string) newNode {
	var next newNode
	host := c.hosts[name]
	if json.Unmarshal([]byte(host.Annotations[tagsAnnotation]), &next.tags) != nil {
		next.tags = nil
	}
	switch label := strings.ToLower(host.Labels[diskLabel]); {
	case c.settings[labelledOnlySetting] != "true" || label == "true":
		disk := diskSpec{Type: filesystemDisk, Path: path.Clean(cmp.Or(c.settings["default-data-path"], "/var/lib/longhorn")), AllowScheduling: true}
		if strings.HasPrefix(disk.Path, "/dev/") {
			disk.Type = blockDisk
		}
		next.disks, next.byDefault = []diskSpec{disk}, true
	case label == "config":
		if json.Unmarshal([]byte(host.Annotations[disksAnnotation]), &next.disks) != nil {
			next.disks = nil
		}
	}
	return next
}

// successorWarnings says where the replicas of a node will find no disk on its
// successor, or another kind of disk. The messages name no node or volume, so
// that a pool of like nodes gives each once.
func (c *cluster) successorWarnings(n *node, volumes []*replicaSet) []finding.Finding {
	next := c.successorOf(n.Name)
	var warnings []finding.Finding
	warn := func(reason, message, remedy string) {
		if f := (finding.Finding{Severity: finding.Warning, Reason: reason, Message: message, Remedy: remedy}); !slices.Contains(warnings, f) {
			warnings = append(warnings, f)
		}
	}
	for _, v := range volumes {
		replicas, k := v.on(n.Name), v.class()
		if len(replicas) == 0 || v.pinned() {
			continue
		}
		switch from := n.pathOf(replicas[0].Spec.Disk); {
		case !slices.ContainsFunc(next.disks, func(disk diskSpec) bool { return c.admits(disk, next.tags, k) }):
			remedy := "Add that in Longhorn to each new node as it joins, or " + declareDisks
			if len(k.nodeTags) > 0 {
				remedy += ", and " + tagsAnnotation
			}
			warn("LonghornDiskMissing", fmt.Sprintf("some Longhorn replicas need %s, and a new node does not get one by itself, so the roll may wait for room", k), remedy+".")
		case next.byDefault && k.diskType == filesystemDisk && from != "" && from != next.disks[0].Path:
			warn("LonghornDefaultDisk",
				fmt.Sprintf("Longhorn replicas on the disk %s will move to %s, the only disk that a new node gets. That is its boot disk, unless the machine mounts another there", from, next.disks[0].Path),
				"To keep them on disks of their own, "+declareDisks+".")
		}
	}
	return warnings
}

// pathOf returns the path of the disk with a UUID, or "" if the node has none.
func (n *node) pathOf(uuid string) string {
	for name, disk := range n.Spec.Disks {
		if n.Status.Disks[name].UUID == uuid {
			return path.Clean(disk.Path)
		}
	}
	return ""
}
